"""Decompositions by symmetric uncertainty, SU(a, b) = 2 (H(a) + H(b) - H(a, b)) / (H(a) + H(b)).

CCSUFG drops features whose SU with the target is under a tenth of the best, and cuts the ranking of the rest.
It departs from PyCCEA by putting numbers in ten bins: on raw values, SU measures little but repeated values.

CCILFG drops those under a twentieth. Features down to the knee of the ranking are promising, and a feature's
neighbours are the three others of highest SU with it. Its groups are the promising features with promising
neighbours alone, the unpromising with none, and the rest.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import entr
from jaxtyping import Array, Bool, Float, Int
from scipy import special, stats

from jaxfs._utils.sizes import ceil_div
from jaxfs.algorithms.coevolution.decomposition import (
    Decomposition,
    Units,
    best_of_each,
    by_falling,
    cut,
    filtered,
    table_of,
    unit_of_column,
)
from jaxfs.algorithms.coevolution.settings import Cut, OptionalCount, Settings
from jaxfs.algorithms.problem import Problem
from jaxfs.data.table import Table, column_blocks

Symbols = Int[np.ndarray, "n d"]

_N_BINS, _N_NEIGHBOURS = 10, 3
_MOST_SYMBOLS = 32  # between features, later categories are lumped together: the cost grows as the square
_BLOCK_CELLS = 2**24


@dataclass(frozen=True)
class Ranked(Cut):
    n_subcomponents: OptionalCount = 8
    binned: bool = True  # False takes every distinct number as a symbol, as PyCCEA does


def ranked(settings: Ranked, problem: Problem) -> Decomposition:
    _, merit, units = _relevant(problem, 0.1, settings.binned)
    return Decomposition(cut(by_falling(merit, units), settings))


def interacting(settings: Settings, problem: Problem) -> Decomposition:
    columns, merit, units = _relevant(problem, 0.05, binned=True)
    promising = merit[units] >= knee(merit[units])
    around = promising[nearest_features(symbols_of(table_of(problem), columns[units]))]
    high, low = promising & around.all(axis=1), ~promising & ~around.any(axis=1)
    return Decomposition([units[high], units[low], units[~high & ~low]])


def knee(merit: Float[np.ndarray, " u"]) -> float:
    """The merit that lies farthest from the chord of the ranking."""
    falling = np.sort(merit)[::-1]
    return falling[np.abs(falling - np.linspace(falling[0], falling[-1], len(falling))).argmax()]


def _relevant(
    problem: Problem, share: float, binned: bool
) -> tuple[Int[np.ndarray, " u"], Float[np.ndarray, " u"], Units]:
    """Each unit's best column and its merit, and the units with at least this share of the best merit."""
    of_columns = relevance(table_of(problem), binned)
    columns = best_of_each(unit_of_column(problem.constraints), of_columns)
    merit = of_columns[columns]
    return columns, merit, filtered(merit >= share * merit.max(), merit, problem.constraints)


def relevance(table: Table, binned: bool = True) -> Float[np.ndarray, " d"]:
    """Each column's SU with the target."""
    target = table.target.values[:, None]
    if not table.target.classes:
        target = _symbols(target, np.array([binned]))
    blocks = []
    for block in column_blocks(*table.values.shape):
        symbols = _symbols(table.values[:, block], binned & ~table.nominal[block])
        apart = _entropy(symbols) + _entropy(target)
        together = _entropy(symbols * (target.max() + 1) + target)
        blocks.append(2 * np.maximum(apart - together, 0) / apart)
    return np.concatenate(blocks)


def symbols_of(table: Table, columns: Int[np.ndarray, " c"]) -> Int[np.ndarray, "n c"]:
    parts = (columns[block] for block in column_blocks(len(table.values), len(columns)))
    blocks = (_symbols(table.values[:, some], ~table.nominal[some]) for some in parts)
    return np.hstack([np.minimum(symbols, _MOST_SYMBOLS - 1).astype(np.int8) for symbols in blocks])


def nearest_features(symbols: Symbols) -> Int[np.ndarray, "d neighbours"]:
    n_features, n_symbols = symbols.shape[1], int(symbols.max()) + 1
    width = int(np.clip(_BLOCK_CELLS // (n_features * n_symbols**2), 1, n_features))
    members = jax.device_put(symbols.T[None] == np.arange(n_symbols)[:, None, None])
    blocks = np.resize(np.arange(n_features), (ceil_div(n_features, width), width))
    found = [_nearest_of_block(members, block) for block in blocks]
    return np.concatenate(found)[:n_features]


def uncertainties(members: Bool[Array, "symbols d n"], block: Int[Array, " b"]) -> Float[Array, "b d"]:
    """The SU of some features with all."""
    ones, n_rows = members.astype(jnp.float32), members.shape[-1]
    alone = entr(ones.mean(axis=-1)).sum(axis=0)
    together = entr(jnp.einsum("sbn,tdn->stbd", ones[:, block], ones) / n_rows).sum(axis=(0, 1))
    apart = alone[block][:, None] + alone[None]
    return jnp.where(apart > 0, 2 * (apart - together) / apart, 0)


@jax.jit
def _nearest_of_block(
    members: Bool[Array, "symbols d n"], block: Int[Array, " b"]
) -> Int[Array, "b neighbours"]:
    n_features = members.shape[1]
    others = jnp.where(block[:, None] == jnp.arange(n_features)[None], -1, uncertainties(members, block))
    return lax.top_k(others, min(_N_NEIGHBOURS, n_features - 1))[1]


def _symbols(values: Float[np.ndarray, "n d"], binned: Bool[np.ndarray, " d"]) -> Symbols:
    """Each column's distinct values or equal bins, counted from 0. A value on an edge goes up."""
    values = values.astype(np.float64)
    share = (values - values.min(axis=0)) / np.maximum(np.ptp(values, axis=0), np.finfo(float).tiny)
    bins = np.minimum(np.floor(_N_BINS * share + 1e-6), _N_BINS - 1)
    return stats.rankdata(np.where(binned, bins, values), "dense", axis=0).astype(int) - 1


def _entropy(symbols: Symbols) -> Float[np.ndarray, " d"]:
    n_rows, n_columns = symbols.shape
    cells, counts = np.unique(symbols * n_columns + np.arange(n_columns), return_counts=True)
    return np.bincount(cells % n_columns, special.entr(counts / n_rows))
