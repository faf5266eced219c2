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

    Notes
    -----
    A search takes at most 10,000 runs and a `population_size` of 100,000, or 5,000 where repeats are avoided.
    All runs together may have a million members.

    A proposal that breaks a limit gains or loses as few features as possible, at random. Features of the
    run's best subset tend to be dropped last, since blind trimming under a tight cap makes any search a
    random one.

    A feature group is paid for once, at the highest cost given for any of its columns, or for its name if
    `feature_groups` is a dict. A function's fitness, one with `distance_weights`, and a filter's at `alpha=1`
    have no term for the size, so there costs only set the limit and the front. Sums are exact for decimal
    costs, down to about a hundred-millionth of their total. `backward` weighs costs poorly under a tight
    limit.

    By default a population algorithm gets its first population and 100 iterations, and at least 101 N
    evaluations; `auto` gets at most 20 iterations. `exhaustive` refuses more than 2²⁴ subsets unless
    `max_evaluations` allows them. A stepwise search that is stopped before it reaches an allowed size
    completes its subset from its last step's scores. It sums distances in its own order, so rounding may
    break a tie between neighbours the other way; the result and its front are scored again by the evaluator,
    but `history` is not. `exhaustive` takes such a shortcut only if a sample of subsets shows that the table
    has next to no such ties.

    With `avoid_repeats`, a repeated mask moves to a new neighbour, or else along a random walk. A run that
    has seen every allowed mask stops as "finished". The memory takes 17 bytes for each evaluation, for up to
    262,144 masks, and a longer run slowly forgets its oldest.

    With `checkpoint=`, a search that was stopped or killed goes on where it was, and ends exactly as an
    unbroken one. The file keeps every score, saved about once a second, at 12 bytes or more a mask. Resuming
    replays the algorithm's steps with those scores looked up, so it saves the time of scoring alone, and a
    callback sees the early iterations again. `max_time` counts from the first new score, and a drawn seed is
    taken from the file.

    The file of another table, objective, algorithm, seed or budget is refused. An objective is known by its
    scores of five subsets and of the best so far, so a change to a noisy one goes unnoticed. `assess` and
    `ConsensusSelector` use no checkpoint. On a GPU the host drives the loop, which is slower on small tables,
    and each host of a cluster keeps its own file. The format is SQLite: a `header` with `"format":
    "jaxfs.checkpoint"` and `"version": 2`, and `scores`. Later releases open it, keep the default objective
    that it began with, and score afresh if their draws differ.

    A damaged file is refused, and left as it is. The scores that can still be read are copied to
    `NAME.recovered-1`: put that in its place to go on from them.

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
