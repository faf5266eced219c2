"""What an algorithm is: `init`, and phases that each propose a population and accept its scores.

Only the core calls the evaluator. It also bounds, binarises, repairs and counts, so an algorithm is a
few pure functions of one run.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from types import NoneType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxfs.core.checks import check_count, check_name, check_number
from jaxfs.core.transfer import FOR_POSITIONS, Transfer

AnyArray = Array | np.ndarray  # for code that runs on the host in NumPy, and under jit in JAX
Tree = TypeVar("Tree")  # any pytree
Key = PRNGKeyArray
Scalar = Float[Array, ""]
Probability = Annotated[float, 0, 1]  # a setting's annotation gives its limits
NonNegative = Annotated[float, 0]


class Progress(NamedTuple):
    """The clock that an algorithm's schedules read.

    Parameters
    ----------
    iteration : float
        From 1 to `n_iterations`.
    n_iterations : float
        The iterations that the budget is expected to pay for, at the mean cost of those so far.
    spent : float
        The share of the budget used so far.
    n_real : int, optional
        The columns of a mask that are not padding. Only jaxfs's own algorithms are padded.

    Examples
    --------
    >>> from jaxfs.algorithms import Progress
    >>> Progress(iteration=25, n_iterations=100, spent=0.25).elapsed
    0.25
    """

    iteration: Scalar
    n_iterations: Scalar
    spent: Scalar
    n_real: Int[ArrayLike, ""] | None = None

    @property
    def elapsed(self) -> Scalar:
        """The papers' k/K."""
        return self.iteration / self.n_iterations


class Scored(NamedTuple):
    """A population. A fitness always travels with the mask that earned it.

    Parameters
    ----------
    position : float[N, D] or bool[N, D]
        Within the box. For a binary algorithm, the same as `mask`.
    mask : bool[N, D]
        Repaired to obey the constraints.
    fitness : float[N]
        Lower is better. It is never NaN, and is infinite where undefined.
    error : float[N], optional
        Only for an algorithm that `sees_error`.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxfs.algorithms import Scored
    >>> masks = np.array([[True, False], [True, True]])
    >>> scored = Scored(masks, masks, fitness=np.array([0.3, 0.1]))
    >>> scored.mask[scored.fitness.argmin()].tolist()
    [True, True]
    """

    position: Shaped[Array, "n d"]
    mask: Bool[Array, "n d"]
    fitness: Float[Array, " n"]
    error: Float[Array, " n"] | None = None


class Proposal(NamedTuple):
    """What a phase wants scored.

    Parameters
    ----------
    position : bool[N, D] or float[N, D]
        Masks, or real positions for the core to bound and binarise.
    previous : Scored, optional
        The members that move, row for row, for transfers that flip or cross their bits. By default the
        bits are those of the best mask so far.
    active : bool[N], optional
        The rows to score. The others cost no evaluation, and get an infinite fitness.
    mask : bool[N, D], optional
        Bits to score, in place of those of the real positions.
    groups : int[D], optional
        Groups of features within which the rows often agree, which may save the evaluator work.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> from jaxfs.algorithms import Proposal
    >>> def move_the_worse_half(key, population, params, progress):
    ...     worse = population.fitness > jnp.median(population.fitness)
    ...     return Proposal(-population.position, previous=population, active=worse), population
    """

    position: Shaped[Array, "n d"]
    previous: Scored | None = None
    active: Bool[Array, " n"] | None = None
    mask: Bool[Array, "n d"] | None = None
    groups: Int[Array, " d"] | None = None


class Phase(NamedTuple):
    """One batch of evaluations within an iteration.

    Parameters
    ----------
    propose : function
        `(key, state, params, progress) -> (proposal, state)`.
    accept : function
        `(key, state, params, scored) -> state`.
    share : float, default=1.0
        The share of its rows that are active on average. It sets the default budget.

    Examples
    --------
    >>> from jaxfs.algorithms import Phase, Proposal
    >>> def propose(key, population, params, progress):
    ...     return Proposal(~population.mask), population
    >>> Phase(propose, accept=lambda key, population, params, scored: scored).share
    1.0
    """

    propose: Callable[..., tuple[Proposal, Any]]
    accept: Callable[..., Any]
    share: float = 1.0


class Status(NamedTuple):
    """What an algorithm says of its state after each batch."""

    ends_iteration: Bool[ArrayLike, ""] = True  # if the batch was that of the last phase
    finished: Bool[ArrayLike, ""] = False
    # Masks and their fitness, of which the `commonest` is the result in place of the fittest of all.
    finalists: tuple[Bool[Array, "k u"], Float[Array, " k"]] | None = None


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
            settings[name] = _checked(name, value, self.params._asdict()[name], hints.get(name))
        return self.with_params(self.params._replace(**settings))

    def with_params(self, params: Any) -> Self:
        """The same algorithm with other settings, unchecked.

        Parameters
        ----------
        params : NamedTuple
            All the settings.
        """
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


@dataclass(frozen=True, repr=False, kw_only=True)
class Algorithm(Method):
    """A population algorithm. Call it to change its settings, which are traced and so compile nothing.

    Parameters
    ----------
    params : NamedTuple
        The settings. Those of a `real_valued` algorithm include its box, `low` and `high`, and its
        `transfer`.
    name : str, default="custom"
        For results and messages.
    init : function or Phase
        `(key, scored, params) -> state`, from the first population; or a phase that also proposes it.
    phases : tuple of Phase
        One iteration.
    real_valued : bool, default=False
        Whether it proposes real positions rather than masks.
    min_population : int, default=1
        A smaller `population_size` is refused.
    first : function, optional
        `(key, shape) -> masks`: the first population, if that is not to be fair bits.
    sees_error : bool, default=False
        Whether `Scored.error` is filled in.

    Examples
    --------
    >>> from typing import NamedTuple
    >>> import jax.random as jr
    >>> from jaxfs.algorithms import Algorithm, Phase, Proposal
    >>> class Params(NamedTuple):
    ...     rate: float = 0.1
    >>> def mutate(key, masks, params, progress):
    ...     return Proposal(masks ^ jr.bernoulli(key, params.rate, masks.shape)), masks
    >>> phase = Phase(mutate, lambda key, masks, params, scored: scored.mask)
    >>> walk = Algorithm(Params(), "walk", init=lambda key, scored, params: scored.mask, phases=(phase,))
    >>> walk(rate=0.2)
    walk(rate=0.2)
    """

    init: Callable[..., Any] | Phase
    phases: tuple[Phase, ...]
    real_valued: bool = False
    min_population: int = 1
    first: Callable[..., Array] | None = None
    sees_error: bool = False

    avoids_repeats: ClassVar[bool] = False  # unless the search says otherwise

    def __init_subclass__(cls) -> None:
        _as_pytree(cls)

    def status(self, state: Any) -> Status:
        """For an algorithm whose iterations have no fixed length, or that ends of itself.

        Parameters
        ----------
        state : pytree
            The algorithm's own, after a batch.
        """
        return Status()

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


def _as_pytree(cls: type[Algorithm]) -> None:
    jax.tree_util.register_dataclass(cls, ["params"], [each.name for each in fields(cls)[1:]])


_as_pytree(Algorithm)


@jax.custom_batching.custom_vmap
def any_run(holds: Bool[Array, ""]) -> Bool[Array, ""]:
    """Under vmap, whether it holds in any run. A loop or branch on that stays a single one for all runs."""
    return holds


any_run.def_vmap(lambda size, batched, holds: (any_run(holds.any()), False))


def commonest(masks: Bool[AnyArray, "k u"], fitness: Float[AnyArray, " k"]) -> Int[Array | np.integer, ""]:
    """The row of the commonest mask that is not empty; then of the fittest, the smallest and the first."""
    xp, left = masks.__array_namespace__(), masks.any(axis=1)
    votes = (masks[:, None] == masks[None]).all(axis=2).sum(axis=1)
    for cost in (-votes, fitness, masks.sum(axis=1)):
        left &= cost == xp.where(left, cost, xp.inf).min()
    return left.argmax()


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
