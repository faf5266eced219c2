"""`search`: the best mask of an evaluator or a function."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from jaxfs._utils.devices import Devices
from jaxfs._utils.seeds import Seed
from jaxfs.core.algorithm import Method
from jaxfs.core.evaluator import Evaluator
from jaxfs.data.names import Columns
from jaxfs.driver.checkpoint import seed_of
from jaxfs.driver.job import Checkpoint, SearchOptions, make_job
from jaxfs.driver.limits import FeatureCosts, FeatureGroups
from jaxfs.driver.loops import run_job
from jaxfs.driver.result import Result


def search(
    evaluator: Evaluator | Callable[..., Any],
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
    feature_costs: FeatureCosts | None = None,
    max_cost: float | None = None,
    avoid_repeats: bool | None = None,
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
    algorithm : str or algorithm, default="auto"
        One of `jaxfs.algorithms.names()`, or one with settings, such as `algorithms.becsa(beta0=1.5)`.
    n_features : int, optional
        D, for a plain function.
    population_size : int, default=30
        The masks in a generation.
    max_evaluations : int, optional
        The masks that each run proposes. By default the algorithm's own budget, mostly 100 iterations.
    n_runs : int, default=1
        Independent runs on the same splits. The result is the best; `result.runs` has them all.
    random_state : int or jax.random key, optional
        The seed. By default one is drawn, and recorded in `result.seed`.
    max_time : float, optional
        Seconds, compiling included, after which no further iteration starts.
    patience : int, optional
        Stop a run after this many iterations without improvement.
    min_features : int, default=1
        The smallest size of a subset. A feature group counts as one, and kept features count too.
    max_features : int, optional
        The largest size.
    keep : names or positions, optional
        Columns that every subset holds.
    feature_groups : lists of names or positions, optional
        Columns that enter and leave together. The lists may be the values of a dict.
    feature_costs : dict, Series or list of D numbers, optional
        The cost of each column, or of a feature group by its name. A group is paid for once. A tuple of
        columns as a key is a cost that they share, which is paid once if any is chosen. In the fitness,
        a subset's share of the total cost takes the place of its share of the columns.
    max_cost : float, optional
        The most that a subset may cost.
    avoid_repeats : bool, optional
        Move a mask that was proposed before to a near one that is new, and finish once none is left. By
        default only "memetic" and "auto" do. Sequential searches ignore it.
    callback : function, optional
        Gets the `Result` so far after each iteration. The search stops if it returns True.
    verbose : bool, default=False
        Show a progress bar on standard error.
    devices : "all", int or list of `jax.devices()`, optional
        Share the scoring among these, on all hosts of `jax.distributed`. The result is that of one device.
    checkpoint : path, optional
        A file to keep the scores in. The same call resumes from it, and ends as an unbroken search would.

    Returns
    -------
    Result
        The best run. Its scores come from the rows that guided the search, so they are too high.

    Examples
    --------
    >>> import jaxfs
    >>> evaluator = jaxfs.KNN().prepare(*jaxfs.read_table("iris"))
    >>> jaxfs.search(evaluator, "exhaustive", max_features=1).selected
    ['petal width (cm)']
    >>> fewest = jaxfs.search(lambda masks: masks.sum(axis=1), "forward", n_features=5, keep=[3])
    >>> fewest.selected
    ['x3']
    """
    given = locals()
    options = SearchOptions(**{option.name: given[option.name] for option in fields(SearchOptions)})
    return run_job(make_job(evaluator, algorithm, options, seed_of(options), n_features)).result
