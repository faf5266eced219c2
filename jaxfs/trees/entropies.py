"""The five entropies that Reddy and Chittineni (2021) compare, of a class distribution p, in bits.

    shannon           -Σ p log p
    quadratic         Σ p (1 - p), which is Gini's impurity
    havrda_charvat    (Σ p^a - 1) / (2^(1-a) - 1)
    renyi             log(Σ p^a) / (1 - a)
    taneja            Σ (p^a - p^b) / (2^(1-a) - 2^(1-b))

The paper defines only the quadratic one. The other forms are the standard ones, and the default orders ours.
"""

from collections.abc import Callable
from functools import partial
from numbers import Real

import numpy as np
from jaxtyping import Float
from scipy.special import entr

from jaxfs.core.checks import check_name

Shares = Float[np.ndarray, "classes *sets"]
Entropies = Float[np.ndarray, "*sets"]
Entropy = Callable[[Shares], Entropies]
Order = float | tuple[float, float] | None

MAX_ORDER = 50  # beyond which powers of small shares underflow


def shannon(p: Shares) -> Entropies:
    return entr(p).sum(axis=0) / np.log(2)


def quadratic(p: Shares) -> Entropies:
    return 1 - (p * p).sum(axis=0)


def havrda_charvat(a: float, p: Shares) -> Entropies:
    return taneja(a, 1, p) if a != 1 else shannon(p)


def renyi(a: float, p: Shares) -> Entropies:
    return np.log2((p**a).sum(axis=0)) / (1 - a) if a != 1 else shannon(p)


def taneja(a: float, b: float, p: Shares) -> Entropies:
    return (p**a - p**b).sum(axis=0) / (2 ** (1 - a) - 2 ** (1 - b))


_WITH_DEFAULT_ORDERS: dict[str, tuple[Callable[..., Entropies], tuple[float, ...]]] = {
    "shannon": (shannon, ()),
    "quadratic": (quadratic, ()),
    "havrda_charvat": (havrda_charvat, (0.5,)),
    "renyi": (renyi, (2,)),
    "taneja": (taneja, (0.5, 2)),
}


def resolve_entropy(name: str, order: Order = None) -> Entropy:
    check_name("entropy", name, _WITH_DEFAULT_ORDERS)
    function, default = _WITH_DEFAULT_ORDERS[name]
    if order is None:
        return partial(function, *default)
    if not default:
        raise ValueError(f"The {name} entropy has no order, so entropy_order must be None, not {order!r}.")
    orders = list(order) if isinstance(order, list | tuple | np.ndarray) else [order]
    in_range = all(isinstance(each, Real) and 0 < float(each) <= MAX_ORDER for each in orders)
    if not in_range or not len(set(orders)) == len(orders) == len(default):
        wanted = "a number" if len(default) == 1 else "two different numbers"
        raise ValueError(
            f"For {name}, entropy_order must be {wanted} above 0 and at most {MAX_ORDER}, not {order!r}."
        )
    return partial(function, *map(float, orders))
