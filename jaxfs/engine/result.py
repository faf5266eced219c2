"""What a search found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8


class Subset(NamedTuple):
    mask: Bool[np.ndarray, " d"]
    error: float
    fitness: float


class PackedSubset(NamedTuple):
    """With eight columns to a byte, since a wide table's front holds thousands of masks."""

    bits: UInt8[np.ndarray, " bytes"]
    error: float
    fitness: float


class Front(Mapping[int, Subset]):
    """The best subset seen of each size, by its number of columns: `result.front[5].mask`."""

    def __init__(self, subsets: Mapping[int, PackedSubset], names: tuple[str, ...]) -> None:
        self._subsets = dict(sorted(subsets.items()))
        self._names = names

    def __getitem__(self, size: int) -> Subset:
        bits, error, fitness = self._subsets[size]
        return Subset(np.unpackbits(bits, count=len(self._names)).astype(bool), error, fitness)

    def __iter__(self) -> Iterator[int]:
        return iter(self._subsets)

    def __len__(self) -> int:
        return len(self._subsets)

    def __repr__(self) -> str:
        return f"<Front of {len(self)} sizes, from {min(self)} to {max(self)} columns>"

    @property
    def best(self) -> Subset:
        """The fittest subset, and the smallest among equals."""
        return self[min(self, key=lambda size: self._subsets[size].fitness)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """The best run of a search. `runs` holds one such result for each run.

    `fitness`, `error` and `search_score` come from the rows that guided the search, so they flatter the
    subset. They are no estimate of accuracy on new rows.
    """

    mask: Bool[np.ndarray, " d"]
    fitness: float
    error: float
    search_score: float | None  # `error` as the score named by `scoring`
    history: Float[np.ndarray, " steps"]  # the best steering score so far, from the first population on
    history_evaluations: Int[np.ndarray, " steps"]  # the evaluations spent at each entry of `history`
    n_evaluations: int  # masks proposed, repeats too
    n_computed: int  # those that were scored rather than looked up
    n_extra_evaluations: int  # masks scored outside the budget, for rankings and rescoring
    stop_reason: str  # max_evaluations, max_time, patience, callback, interrupted, finished or running
    front: Front
    feature_names: tuple[str, ...]
    algorithm: str
    settings: dict[str, Any]
    seed: int
    task: str | None
    scoring: str | None
    validation: str | None
    seconds: float  # of the whole search, compiling included
    _runs: tuple["Result", ...] = field(default=())

    @property
    def runs(self) -> tuple["Result", ...]:
        return self._runs or (self,)

    @property
    def selected(self) -> list[str]:
        """The names of the chosen columns, in the table's order."""
        return [self.feature_names[j] for j in np.flatnonzero(self.mask)]

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.selected[:8])) + (", ..." if self.mask.sum() > 8 else "")
        score = (
            "" if self.search_score is None else f", search score {self.search_score:.4g} ({self.scoring})"
        )
        return (
            f"<Result of {self.algorithm}: {self.mask.sum()} of {len(self.mask)} features [{shown}], "
            f"fitness {self.fitness:.4g}{score}, {self.n_evaluations} evaluations>"
        )
