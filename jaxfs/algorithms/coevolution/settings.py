"""The settings that all co-evolutionary algorithms share. The defaults are those of PyCCEA's own files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from jaxfs.core.algorithm import NonNegative, Probability

Count = Annotated[int, 1]
OptionalCount = Annotated[int | None, 1]


@dataclass(frozen=True)
class Settings:
    """A dataclass that passes for the NamedTuple of other algorithms, which could not be extended."""

    subcomponents: Iterable[Iterable[int | str]] | None = None  # in place of the decomposition
    subpopulation_sizes: Sequence[int] | None = None  # by default, `population_size` for each group
    max_generations: Annotated[int | None, 0] = None
    optimizer: Literal["ga", "steady_state", "de", "de_angle"] = "ga"
    partner: Literal["best", "random", "elite"] = "best"
    partner_pool: Count = 3  # an elite partner is one of this many fittest
    elite_size: int = 1
    tournament_size: Count = 1
    crossover_rate: Probability = 1.0  # for each child
    mutation_rate: Probability = 0.05  # for each bit
    scaling: NonNegative = 0.8  # DE's F
    crossover_probability: Probability = 0.9  # DE's CR

    def _asdict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _replace(self, **settings: Any) -> Self:
        return replace(self, **settings)


@dataclass(frozen=True)
class Cut(Settings):
    """For decompositions that cut a list of the features."""

    n_subcomponents: OptionalCount = 4
    subcomponent_sizes: Sequence[int] | None = None  # in place of `n_subcomponents`


@dataclass(frozen=True)
class Projected(Cut):
    n_subcomponents: OptionalCount = None
    max_subcomponents: Annotated[int, 2] = 9
    grouping: Literal["ward", "k_means", "elitist", "distributed"] = "ward"
    n_components: OptionalCount = None
    max_components: Annotated[int, 2] = 29
    drop: bool = True
    max_removal_quantile: Probability = 0.95
    removal_quantile_step: Annotated[float, 0.01, 1] = 0.05
    allocate: bool = True
