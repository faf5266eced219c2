"""`Optimizer`: an algorithm's step functions, for users' own loops and JAX code."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.algorithms import memetic
from jaxfs.algorithms.problem import Prepared, SequentialSearch
from jaxfs.core import keys, steps
from jaxfs.core.algorithm import Method
from jaxfs.core.evaluator import Evaluation, Evaluator, Scores, is_traced
from jaxfs.core.function import as_evaluation, as_evaluator
from jaxfs.core.programs import jit
from jaxfs.core.state import Plan, State
from jaxfs.data.names import Columns
from jaxfs.driver.job import SearchOptions, make_job, plan_of, prepare
from jaxfs.driver.limits import FeatureCosts, FeatureGroups


class Optimizer:
    """An algorithm as pure step functions, which work under `jax.jit`, `jax.vmap` and `lax.scan`.

    Any set-up, such as a decomposition, a heuristic or a ranking, runs here, once, on the evaluator's table.

    Parameters
    ----------
    algorithm : str or algorithm
        Any but the sequential searches: "forward", "backward", "floating", "best_first" and "exhaustive".
    evaluator : evaluator or function, optional
        From an objective's `prepare`. It gives the number and names of the features, and serves the set-up.
    n_features : int, optional
        D, in place of an evaluator or beside a plain function.
    population_size : int, default=30
        The masks in a generation.
    max_evaluations : int, optional
        The masks that a run proposes. By default the algorithm's own budget, mostly 100 iterations.
    min_features : int, default=1
        The smallest size of a subset. A feature group counts as one, and kept features count too.
    max_features : int, optional
        The largest size.
    keep : names or positions, optional
        Columns that every subset holds.
    feature_groups : lists of names or positions, optional
        Columns that enter and leave together.
    feature_costs : dict, Series or list of D numbers, optional
        The cost of each column, or of a feature group by its name. A group is paid for once. A tuple of
        columns as a key is a cost that they share, which is paid once if any is chosen. In the fitness,
        a subset's share of the total cost takes the place of its share of the columns. `tell` does that
        to an evaluator's scores, and takes plain fitness values as they are.
    max_cost : float, optional
        The most that a subset may cost.
    avoid_repeats : bool, optional
        Move a mask that was proposed before to a near one that is new, and finish once none is left. By
        default only "memetic" and "auto" do.
    random_state : int, default=0
        Seeds the set-up. A run's own draws come from its key.

    Attributes
    ----------
    fallback : str or None
        "memetic" where "auto" has no validation rows to rank on, as with a function or a filter.

    Notes
    -----
    - `ask` gives just the masks that count, so the last batch may be short, and a phase may have none. Under
      `jit` or `vmap` shapes cannot vary: it then gives a fixed number of rows, and `state.active` marks those
      whose fitness is read.
    - A second `ask` before `tell` is an error, and so is fitness of another shape. NaN ranks last.
    - Algorithms compare in float32. Outside `jit`, `tell` keeps float64 values such as 1e9 + 1 and 1e9 + 2 in
      their order, though `best_fitness` is rounded.
    - A state can be pickled between `ask` and `tell`, for the same version of jaxfs. For a file that later
      releases open, use `checkpoint=`.
    - `feature_costs` change the fitness in an evaluator's scores; plain fitness values are taken as they are.
    - `memetic` and `nsga2` read the error apart from the fitness, so tell them the evaluator's scores. `step`
      also gives `auto` the Brier score, and any algorithm on `Consistency` a small penalty on size; with
      `tell` they go by the fitness.

    `auto`, `gates`, `ant_system` and the co-evolutionary algorithms first look at the table: for a ranking, a
    heuristic or a decomposition. That happens once, when the `Optimizer` is made, seeded by its
    `random_state`, and every run starts from it. So give `step` and `run` an evaluator of the same rows. To
    score a selection on other rows, use `assess`, which redoes the set-up in each fold.

    `search` drives the same functions from the host. It adds the history and the front, time limits,
    callbacks, checkpoints, and `CFS`'s locally predictive features. On a CPU it is also faster, as it looks
    repeated masks up and uses every core. With no validation rows to rank on, `Optimizer("auto")` runs
    `memetic`, and `optimizer.fallback` says so.

    Examples
    --------
    >>> import jax, jaxfs
    >>> evaluator = jaxfs.KNN().prepare(*jaxfs.read_table("iris"))
    >>> optimizer = jaxfs.Optimizer("ga", evaluator, max_evaluations=90, max_features=2)
    >>> keys = jax.random.split(jax.random.key(0), 4)
    >>> states = jax.jit(jax.vmap(optimizer.run, (0, None)))(keys, evaluator)
    >>> states.best_mask.shape, states.n_evaluations.tolist()
    ((4, 4), [90, 90, 90, 90])
    """

    def __init__(
        self,
        algorithm: str | Method,
        evaluator: Evaluator | Callable[..., Any] | None = None,
        *,
        n_features: int | None = None,
        population_size: int = 30,
        max_evaluations: int | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        keep: Columns | None = None,
        feature_groups: FeatureGroups | None = None,
        feature_costs: FeatureCosts | None = None,
        max_cost: float | None = None,
        avoid_repeats: bool | None = None,
        random_state: Seed = 0,
    ) -> None:
        if evaluator is None and n_features is None:
            raise ValueError("Optimizer needs an evaluator, or n_features: the length of the masks.")
        if is_traced(evaluator):
            raise ValueError("Make the Optimizer outside jit and vmap, since its set-up runs on the host.")
        given = locals()
        options = SearchOptions(**{name: given[name] for name in given.keys() & vars(SearchOptions())})
        scorer = _no_evaluator if evaluator is None else evaluator
        job = make_job(scorer, algorithm, options, resolve_seed(random_state), n_features)
        if isinstance(job.method, SequentialSearch):
            raise ValueError(f"{job.method.name} is a sequential search, with no step functions. Use search.")
        prepared = prepare(job.method, job.problem)
        if isinstance(prepared.algorithm, SequentialSearch):
            prepared = Prepared(memetic, job.problem, fallback=memetic.name)
        self.fallback, self._method, self._problem = prepared.fallback, job.method, prepared.problem
        self._plan = jax.device_put(plan_of(prepared))

    def __repr__(self) -> str:
        fallback = f", running {self.fallback}" if self.fallback else ""
        return f"<Optimizer of {len(self._problem.names)} features: {self._method}{fallback}>"

    def init(self, key: Array) -> State:
        """Start a run. Nothing is scored yet.

        Parameters
        ----------
        key : jax.random key
            Decides all the run's draws.

        Returns
        -------
        State
            A pytree, with `best_mask`, `best_fitness`, `n_evaluations` and `done`.
        """
        return self._public(_init(self._plan, keys.check_key(key)))

    def ask(self, state: State) -> tuple[Bool[Array, "p d"], State]:
        """Propose the next masks, which obey the constraints. The first call gives the first population.

        Parameters
        ----------
        state : State
            From `init`, `tell` or `step`.

        Returns
        -------
        masks : bool[P, D]
            Just those to score, which may be none. Under `jit` or `vmap` shapes cannot vary, so P is fixed,
            and `state.active` marks the rows that count.
        state : State
            For `tell`.
        """
        state = self._public(_ask(self._plan, self._inner(state, "ask")))
        if is_traced(state):
            masks = state.batch.columns[:, : state.n_features]
        else:
            columns, active = jax.device_get((state.batch.columns, state.active))
            masks = jax.device_put(columns[active, : state.n_features])
        return masks, replace(state, n_asked=len(masks))

    def tell(self, state: State, fitness: ArrayLike | Scores) -> State:
        """Hand back the fitness of the masks that `ask` gave.

        Parameters
        ----------
        state : State
            From `ask`.
        fitness : float[P], or an evaluator's scores
            Lower is better, and NaN ranks last. With scores, an algorithm also gets the error.

        Returns
        -------
        State
        """
        if not isinstance(state, State) or state.n_asked is None:
            raise ValueError("tell takes the state that ask returned: masks, state = optimizer.ask(state).")
        self._check_owner(state)
        xp = jnp if is_traced((state, fitness)) else np
        evaluation = as_evaluation(fitness, xp.asarray)
        if evaluation.fitness.shape != (state.n_asked,):
            raise ValueError(
                f"tell takes one fitness for each of the {state.n_asked} masks that ask gave, "
                f"but its shape is {evaluation.fitness.shape}."
            )
        if state.n_asked < len(state.active):
            row = xp.cumsum(xp.asarray(state.active))
            evaluation = Evaluation(*(xp.append(xp.inf, field)[row] for field in evaluation))
        if isinstance(fitness, Scores) and self._problem.space.costs is not None:
            evaluation = self._problem.fitness.with_costs(
                evaluation, state.batch.columns[:, : state.n_features]
            )
        if xp is np and self._plan.fitness.initial is None:  # `auto` adds penalties in the score's own unit
            magnifier = jax.device_get(state.magnifier).after(np.asarray(evaluation.surrogate, float))
            error, surrogate = (
                magnifier(np.asarray(each)) for each in (evaluation.error, evaluation.surrogate)
            )
            evaluation = evaluation._replace(error=error, surrogate=surrogate)
            state = replace(state, magnifier=magnifier)
        return self._public(_tell(self._plan, replace(state, n_features=None, n_asked=None), evaluation))

    def step(self, state: State, evaluator: Evaluator | Callable[..., Any]) -> State:
        """One iteration: `ask`, score and `tell`, for each of its phases.

        Parameters
        ----------
        state : State
            The first step scores the first population. Once `state.done`, a step changes nothing.
        evaluator : evaluator or function
            Written in JAX.

        Returns
        -------
        State
        """
        return self._public(_step(self._plan, self._inner(state, "step"), self._traceable(evaluator)))

    def run(self, key: Array, evaluator: Evaluator | Callable[..., Any]) -> State:
        """`init`, and then `step` until the run is done.

        Parameters
        ----------
        key : jax.random key
            Decides all the run's draws.
        evaluator : evaluator or function
            Written in JAX.

        Returns
        -------
        State
        """
        return self._public(_run(self._plan, keys.check_key(key), self._traceable(evaluator)))

    def _public(self, state: State) -> State:
        return replace(state, n_features=len(self._problem.names))

    def _inner(self, state: State, caller: str) -> State:
        if not isinstance(state, State):
            raise ValueError(f"{caller} takes a state from init, tell or step, not {type(state).__name__}.")
        self._check_owner(state)
        if state.n_asked is not None:
            raise ValueError(f"The masks of the last ask have no fitness yet. Call tell before {caller}.")
        if state.done.shape:
            raise ValueError(f"{caller} takes one run's state. For many, use jax.vmap(optimizer.{caller}).")
        return replace(state, n_features=None)

    def _check_owner(self, state: State) -> None:
        n_masks = state.active.shape[-1]
        if (state.n_features, n_masks) != (len(self._problem.names), max(self._plan.shapes.n_rows)):
            raise ValueError(
                f"The state is of another Optimizer, with {state.n_features} features and {n_masks} masks "
                "in a batch."
            )

    def _traceable(self, given: Evaluator | Callable[..., Any]) -> Evaluator:
        evaluator = as_evaluator(given, len(self._problem.names), max(self._plan.shapes.n_rows))
        if not evaluator.traceable:
            raise ValueError(
                "step and run need an evaluator or function written in JAX, such as KNN's. "
                "With any other, use ask and tell, or search."
            )
        return self._problem.guiding(evaluator.for_batches_of(self._problem.population_size))


def _no_evaluator(masks: Bool[ArrayLike, "p d"]) -> None:
    raise ValueError(
        "This algorithm scores masks in its set-up, so give Optimizer an evaluator or a function."
    )


@jit
def _init(plan: Plan, key: Array) -> State:
    return steps.init(plan, keys.from_any(key))


@jit
def _run(plan: Plan, key: Array, evaluator: Evaluator) -> State:
    return steps.run(plan, keys.from_any(key), evaluator)


_ask, _tell, _step = jit(steps.ask), jit(steps.tell), jit(steps.step)
