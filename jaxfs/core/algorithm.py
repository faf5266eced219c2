"""What an algorithm is: `init`, and phases that each propose a population and accept its scores.

Only the engine calls the evaluator. It also bounds, binarises, repairs and counts, so an algorithm is a
few pure functions of one run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin, get_type_hints

import jax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxfs.core.checks import check_count, check_name, check_number
from jaxfs.core.transfer import FOR_POSITIONS, Transfer

Key = PRNGKeyArray
Scalar = Float[Array, ""]
Probability = Annotated[float, 0, 1]  # a setting's annotation gives its limits
NonNegative = Annotated[float, 0]


class Progress(NamedTuple):
    """The clock that schedules read."""

    iteration: Scalar  # from 1 to `n_iterations`
    n_iterations: Scalar
    spent: Scalar  # the share of the budget used so far

    @property
    def elapsed(self) -> Scalar:
        """The papers' k/K."""
        return self.iteration / self.n_iterations


class Scored(NamedTuple):
    """A population. A fitness always travels with the mask that earned it."""

    position: Shaped[Array, "n d"]  # within the box; for a binary algorithm, the same as `mask`
    mask: Bool[Array, "n d"]  # repaired to obey the constraints
    fitness: Float[Array, " n"]  # lower is better; never NaN
    error: Float[Array, " n"] | None = None  # only for an algorithm that `sees_error`


class Proposal(NamedTuple):
    position: Shaped[Array, "n d"]  # masks, or real positions for the engine to bound and binarise
    previous: Scored | None = None  # who moves, for transfers that flip or cross bits; else the best so far
    active: Bool[Array, " n"] | None = None  # other rows are not charged, and score infinity
    mask: Bool[Array, "n d"] | None = None  # bits to score, in place of those of the real positions
    groups: Int[Array, " d"] | None = None  # of features within which rows often agree, which may save work


class Phase(NamedTuple):
    """One batch of evaluations."""

    propose: Callable[..., tuple[Proposal, Any]]  # (key, state, params, progress) -> (proposal, state)
    accept: Callable[..., Any]  # (key, state, params, scored) -> state
    share: float = 1.0  # of its rows, how many are active on average; it sets `Progress.n_iterations`


class NoParams(NamedTuple):
    pass


@dataclass(frozen=True, repr=False)
class Method:
    """A way to search, with its settings. Call it to change them: `becsa(beta0=1.5)`."""

    params: Any  # a NamedTuple
    name: str = "custom"

    def __call__(self, **settings: Any) -> Self:
        hints = get_type_hints(type(self.params), include_extras=True)
        for name, value in settings.items():
            check_name(f"setting of {self.name}:", name, self.settings)
            settings[name] = _checked(name, value, getattr(self.params, name), hints.get(name))
        return self.with_params(self.params._replace(**settings))

    def with_params(self, params: Any) -> Self:
        """With no checks."""
        return replace(self, params=params)

    @property
    def settings(self) -> dict[str, Any]:
        values = self.params._asdict().items()
        return {name: value.name if isinstance(value, Transfer) else value for name, value in values}

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """It never changes, and a copy of its functions would compile anew."""
        return self


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["params"],
    meta_fields=["name", "init", "phases", "real_valued", "min_population", "first", "sees_error"],
)
@dataclass(frozen=True, repr=False, kw_only=True)
class Algorithm(Method):
    """A population algorithm. Its settings are traced, so changing a number compiles nothing.

    The settings of a `real_valued` one include its box, `low` and `high`, and its `transfer`.
    """

    init: Callable[..., Any] | Phase  # (key, first population, params) -> state; or a phase that proposes it
    phases: tuple[Phase, ...]
    real_valued: bool = False
    min_population: int = 1
    first: Callable[..., Any] | None = None  # (key, shape) -> the first masks, if not fair bits
    sees_error: bool = False

    def __call__(self, **settings: Any) -> Self:
        """A new transfer brings the box that suits it, unless one is given."""
        changed = Method.__call__(self, **settings)
        transfer = changed.params.transfer if "transfer" in settings else None
        if transfer is None or transfer == self.params.transfer:
            return changed
        if not self.real_valued and transfer.name in FOR_POSITIONS:
            raise ValueError(
                f"The transfer {transfer.name!r} is for real-valued algorithms, unlike {self.name}."
            )
        if not self.real_valued or {"low", "high"} & set(settings):
            return changed
        return Method.__call__(changed, low=transfer.box[0], high=transfer.box[1])


def _checked(name: str, value: Any, default: Any, hint: Any) -> Any:
    """`value` as the type of the setting's default."""
    limits = getattr(hint, "__metadata__", ())
    if isinstance(default, Transfer):
        return value if isinstance(value, Transfer) else Transfer(str(value).lower())
    if get_origin(hint) is Literal:
        check_name(f"value of {name}:", value, get_args(hint))
    if value is None and NoneType in get_args(getattr(hint, "__origin__", None)):
        return None
    if isinstance(default, bool):
        check_name(f"value of {name}:", value, (False, True))
        return bool(value)
    if isinstance(default, int) or (default is None and limits):
        return check_count(name, value, *(limits or [0]))
    return check_number(name, value, *limits) if isinstance(default, float) else value
