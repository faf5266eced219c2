"""`search`: resolve names and options, and call the engine."""

from collections.abc import Callable
from typing import Any

from jaxfs import algorithms
from jaxfs._utils.devices import Devices, resolve_devices, shared_seed
from jaxfs._utils.seeds import Seed
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count, check_number
from jaxfs.core.constraints import FeatureGroups, resolve_constraints
from jaxfs.data.names import Columns
from jaxfs.driver.checkpoint import Checkpoint, checkpointed, seed_to_resume
from jaxfs.driver.evaluators import as_evaluator, on_devices
from jaxfs.driver.job import MAX_BUDGET, Job, Recipe
from jaxfs.driver.population import evolve
from jaxfs.driver.post_step import with_post_step
from jaxfs.driver.result import Result


def search(
    evaluator: Any,
    algorithm: str | Method = "auto",
    *,
    n_features: int | None = None,
    population_size: int = 30,
    max_evaluations: int | None = None,
    n_runs: int = 1,
    random_state: Seed = None,
    max_time: float | None = None,
    patience: int | None = None,
    min_features: int = 1,
    max_features: int | None = None,
    keep: Columns | None = None,
    feature_groups: FeatureGroups | None = None,
    callback: Callable[[Result], Any] | None = None,
    verbose: bool = False,
    devices: Devices = None,
    checkpoint: Checkpoint = None,
) -> Result:
    """Search for the mask of lowest fitness. Ctrl-C ends the search and keeps the best so far.

    Parameters
    ----------
    evaluator : evaluator or function
        From an objective's `prepare`, or a function from bool[P, D] masks to P fitness values.
    algorithm : str or algorithm
        One of `jaxfs.algorithms.names()`, or one with settings, such as `algorithms.becsa(beta0=1.5)`.
    n_features : int, optional
        D, for a plain function.
    population_size : int
    max_evaluations : int, optional
        The masks that each run proposes. By default the algorithm's own budget, mostly 100 iterations.
    n_runs : int
        Independent runs on the same splits. The result is the best; `result.runs` has them all.
    random_state : int, optional
        The seed. By default one is drawn, and recorded in `result.seed`.
    max_time : float, optional
        Seconds, compiling included, after which no further iteration starts.
    patience : int, optional
        Stop a run after this many iterations without improvement.
    min_features, max_features : int, optional
        Limits on a subset's size. A feature group counts as one, and kept features count too.
    keep : names or positions, optional
        Columns that every subset holds.
    feature_groups : lists of names or positions, optional
        Columns that enter and leave together. The lists may be the values of a dict.
    callback : function, optional
        Gets the `Result` so far after each iteration. The search stops if it returns True.
    verbose : bool
        Show a progress bar on standard error.
    devices : "all", int or list of `jax.devices()`, optional
        Share the scoring among these, on all hosts of `jax.distributed`. The result is that of one device.
    checkpoint : path, optional
        A file to keep the scores in. The same call resumes from it, and ends as an unbroken search would.
    """
    method = algorithms.get(algorithm)
    population_size = check_count("population_size", population_size)
    mesh = resolve_devices(devices)
    evaluator = on_devices(as_evaluator(evaluator, n_features, population_size), mesh)
    names = getattr(evaluator, "names", None) or tuple(f"x{j}" for j in range(evaluator.n_features))
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of the result so far, not {callback!r}.")
    if max_evaluations is not None:
        max_evaluations = min(check_count("max_evaluations", max_evaluations), MAX_BUDGET)
    job = Job(
        evaluator,
        names,
        resolve_constraints(names, min_features, max_features, keep, feature_groups),
        population_size,
        max_evaluations,
        check_count("n_runs", n_runs),
        shared_seed(seed_to_resume(checkpoint, random_state, mesh), mesh),
        None if max_time is None else check_number("max_time", max_time, 0),
        None if patience is None else check_count("patience", patience),
        callback,
        bool(verbose),
        mesh,
    )
    with checkpointed(job, method, checkpoint) as job:
        if isinstance(method, Recipe):
            return with_post_step(method.run(method, job), job)
        assert isinstance(method, Algorithm)
        return with_post_step(evolve(job, with_x_shape(method)).result(), job)
