"""The core's loop body for many runs at once. Seeds, a sweep's settings and folds are all one batch axis."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, UInt32

from jaxfs.core import steps
from jaxfs.core.algorithm import Tree
from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Evaluation
from jaxfs.core.keys import run_key
from jaxfs.core.programs import jit, quick_to_compile
from jaxfs.core.state import Plan, State

MOST_RUNS, _LARGEST_POPULATION, _MOST_MEMBERS, _MOST_CELLS = 10_000, 100_000, 10**6, 10**9
_FEW_CELLS = 8192  # whose steps take less time in all than optimising them would
# All runs are in the same phase, so the program takes one branch rather than computing all.
_AXES = State(**{each.name: 0 for each in fields(State) if not each.metadata} | {"phase": None})  # type: ignore[arg-type]


def check_batch(n_runs: object, population_size: object, n_features: int = 1) -> tuple[int, int]:
    """The first two as numbers, if all the runs' populations can be held at once."""
    n_runs = check_count("n_runs", n_runs, limit=MOST_RUNS)
    size = check_count("population_size", population_size, limit=_LARGEST_POPULATION)
    check_count("The number of runs times population_size", n_runs * size, limit=_MOST_MEMBERS)
    check_count("Runs times population_size times features", n_runs * size * n_features, limit=_MOST_CELLS)
    return n_runs, size


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Runs:
    """Each run's plan and seed. What all the plans share is held once."""

    plans: Plan
    seeds: UInt32[ArrayLike, "runs 2"]  # the search's seed, and the run's number in it
    axes: tuple[int | None, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, plans: list[Plan], seeds: list[int], n_runs: int) -> "Runs":
        """`n_runs` for each plan and its seed."""
        leaves = list(zip(*map(jax.tree.leaves, plans), strict=True))
        axes = tuple(None if all(each is leaf[0] for each in leaf) else 0 for leaf in leaves)
        joined = [
            leaf[0] if axis is None else np.repeat(np.stack(leaf), n_runs, axis=0)
            for leaf, axis in zip(leaves, axes, strict=True)
        ]
        pairs = np.array([(seed, number) for seed in seeds for number in range(n_runs)], np.uint32)
        return jax.device_put(cls(jax.tree.unflatten(jax.tree.structure(plans[0]), joined), pairs, axes))

    def each(self, function: Any, axes: tuple[Any, ...], *arguments: Any) -> State:
        plan_axes = jax.tree.unflatten(jax.tree.structure(self.plans), self.axes)
        if np.shape(self.seeds)[0] > 1:
            return jax.vmap(function, (plan_axes, *axes), _AXES)(self.plans, *arguments)
        # A batch of one takes longer to compile, and a CPU runs its matrix products several times slower.
        state = function(self.plans, *_along(partial(jnp.squeeze, axis=0), axes, arguments))
        return _along(partial(jnp.expand_dims, axis=0), _AXES, state)


def _along(function: Callable[[jax.Array], jax.Array], axes: object, tree: Tree) -> Tree:
    """Apply the function to the arrays that have an axis of runs."""

    def apply(axis: int | None, part: object) -> object:
        return part if axis is None else jax.tree.map(function, part)

    return jax.tree.map(apply, axes, tree, is_leaf=lambda axis: axis is None)


def _options(runs: Runs, *state: object) -> dict[str, object]:
    """Real positions are always optimised, since another rounding would soon lead them elsewhere."""
    plans = runs.plans
    n_cells = np.shape(runs.seeds)[0] * plans.shapes.population_size * plans.shapes.n_coordinates
    return quick_to_compile(plans.algorithm.real_valued or (bool(state) and n_cells > _FEW_CELLS))


@partial(jit, compiler_options=_options)
def begin(runs: Runs) -> State:
    """With the first populations asked for."""

    def begin_run(plan: Plan, seed: UInt32[jax.Array, " 2"]) -> State:
        return steps.ask(plan, steps.init(plan, run_key(*seed)), started=False)

    return runs.each(begin_run, (0,), runs.seeds)


def tell_and_ask(runs: Runs, state: State, scores: Float[ArrayLike, "runs n 3"]) -> State:
    """The scores are each mask's error, fitness and surrogate score."""

    def advance_run(plan: Plan, state: State, scores: jax.Array) -> State:
        error, fitness, surrogate = scores.T
        state = steps.tell(plan, state, Evaluation(error, error, fitness, surrogate))
        return steps.ask(plan, state, started=True)

    return runs.each(advance_run, (_AXES, 0), state, scores)


advance = jit(tell_and_ask, _options)


def compile_steps(runs: Runs) -> State:
    state = begin(runs)
    return advance(runs, state, np.zeros((*state.active.shape, 3), np.float32))
