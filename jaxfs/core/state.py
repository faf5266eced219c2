"""What a search carries from step to step, and what stays fixed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
from jax.tree_util import PyTreeDef
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped, UInt32

from jaxfs.core.algorithm import Algorithm
from jaxfs.core.fitness import Fitness
from jaxfs.core.magnifier import Magnifier
from jaxfs.core.memory import Memory
from jaxfs.core.space import Space

MAX_BUDGET = 2**31 - 1
_STATIC = {"static": True}


@jax.tree_util.register_static
@dataclass(frozen=True)
class Shapes:
    """Of an algorithm's proposals and state. Phase 0 is the first population, and the others follow."""

    population_size: int
    n_rows: tuple[int, ...]  # of each phase's proposal
    n_coordinates: int  # of a position
    structures: tuple[tuple[PyTreeDef, tuple[jax.ShapeDtypeStruct, ...]], ...]  # that its state takes
    proposed: tuple[int, ...]  # which of those, after each phase has proposed
    accepted: tuple[int, ...]  # and after it has accepted
    n_finalists: int
    capacity: int = 0  # of the memory of masks; 0 if repeats are not avoided


class Plan(NamedTuple):
    """All that a run needs beside its key and its evaluator."""

    algorithm: Algorithm
    space: Space
    fitness: Fitness
    budget: Int[ArrayLike, ""]
    n_iterations: Int[ArrayLike, ""]
    n_allowed: Int[ArrayLike, ""]  # subsets, if the memory could hold them all
    shapes: Shapes


class Batch(NamedTuple):
    """The latest proposal, padded to the rows of the longest phase."""

    position: Float[Array, "n coordinates"] | None  # of a real-valued algorithm
    mask: Bool[Array, "n u"]
    columns: Bool[Array, "n d"]
    active: Bool[Array, " n"]  # the rows that count: wanted by the algorithm, and within the budget
    penalty: Float[Array, " n"]
    groups: Int[Array, " u"]


class Best(NamedTuple):
    mask: Bool[Array, " u"]
    columns: Bool[Array, " d"]
    fitness: Float[Array, ""]
    score: Float[Array, ""]  # what the algorithm minimises: the surrogate score, with any penalty


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """One run of an `Optimizer`, as a pytree whose shapes and types never change.

    Attributes
    ----------
    best_mask : bool[D]
        The subset that the run would return now.
    best_fitness : float
        Its fitness. Infinite until the first population is scored.
    n_evaluations : int
        The masks proposed so far, repeats too.
    done : bool
        Whether the budget is spent, or the algorithm has finished.
    active : bool[P]
        Of the masks that `ask` gave under `jit` or `vmap`, those whose fitness will be read.
    """

    key: UInt32[Array, " 2"]
    phase: Int[Array, ""]
    iteration: Int[Array, ""]
    n_iterations: Float[Array, ""]  # that are now expected
    n_evaluations: Int[Array, ""]
    n_before_iteration: Int[Array, ""]
    iteration_ended: Bool[Array, ""]
    done: Bool[Array, ""]
    best: Best
    finalists: Bool[Array, "finalists d"]
    batch: Batch
    inner: tuple[Any, ...]  # the algorithm's own state, in each of `Shapes.structures`
    memory: Memory | None = None
    magnifier: Magnifier = field(default_factory=Magnifier)  # of the values that `Optimizer.tell` is given
    n_features: int | None = field(default=None, metadata=_STATIC)  # the columns before padding
    n_asked: int | None = field(default=None, metadata=_STATIC)  # masks that await `Optimizer.tell`

    @property
    def best_mask(self) -> Bool[Array, "*runs d"]:
        return self.best.columns[..., : self.n_features]

    @property
    def best_fitness(self) -> Float[Array, "*runs"]:
        return self.best.fitness

    @property
    def active(self) -> Shaped[Array, "*runs n"]:
        return self.batch.active
