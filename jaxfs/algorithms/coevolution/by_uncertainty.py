"""Decompositions by symmetric uncertainty, SU(a, b) = 2 (H(a) + H(b) - H(a, b)) / (H(a) + H(b)).

CCSUFG drops features whose SU with the target is under a tenth of the best, and cuts the ranking of the rest.
It departs from PyCCEA by putting numbers in ten bins: on raw values, SU measures little but repeated values.

CCILFG drops those under a twentieth. Features down to the knee of the ranking are promising, and a feature's
neighbours are the three others of highest SU with it. Its groups are the promising features with promising
neighbours alone, the unpromising with none, and the rest.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import stats
from sklearn.utils import gen_batches

from jaxfs.algorithms.coevolution import decomposition
from jaxfs.algorithms.coevolution.decomposition import Decomposition, Merit, Units, table_of
from jaxfs.algorithms.coevolution.settings import Cut, OptionalCount, Settings
from jaxfs.algorithms.problem import Problem
from jaxfs.data.table import Table, column_blocks, target_columns
from jaxfs.filters.discretisation import Symbols
from jaxfs.filters.information import Indicators, entropies

_N_BINS, _N_NEIGHBOURS = 10, 3
_MOST_SYMBOLS = 32  # between features, later categories are lumped together: the cost grows as the square
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Ranked(Cut):
    n_subcomponents: OptionalCount = 8
    binned: bool = True  # False takes every distinct number as a symbol, as PyCCEA does


def ranked(settings: Ranked, problem: Problem) -> Decomposition:
    _, merit, units = _relevant(problem, 0.1, settings.binned)
    return Decomposition(decomposition.cut(decomposition.by_falling(merit, units), settings))


def interacting(settings: Settings, problem: Problem) -> Decomposition:
    columns, merit, units = _relevant(problem, 0.05, binned=True)
    promising = merit[units] >= knee(merit[units])
    around = promising[nearest_features(symbols_of(table_of(problem), columns[units]))]
    high, low = promising & around.all(axis=1), ~promising & ~around.any(axis=1)
    return Decomposition([units[high], units[low], units[~high & ~low]])


def knee(merit: Merit) -> float:
    """The merit that lies farthest from the chord of the ranking."""
    falling = np.sort(merit)[::-1]
    return falling[np.abs(falling - np.linspace(falling[0], falling[-1], len(falling))).argmax()]


def _relevant(problem: Problem, share: float, binned: bool) -> tuple[Int[np.ndarray, " u"], Merit, Units]:
    """Each unit's best column and its merit, and the units with at least this share of the best merit."""
    of_columns = relevance(table_of(problem), binned)
    columns = decomposition.best_of_each(problem.space.units, of_columns)
    merit = of_columns[columns]
    return columns, merit, decomposition.filtered(merit >= share * merit.max(), merit, problem.space)


def relevance(table: Table, binned: bool = True) -> Float[np.ndarray, " d"]:
    """Each column's SU with the target, or its mean over several."""
    target = target_columns(table.target)
    if not table.target.classes:
        target = _symbols(target, np.array([binned]))
    blocks = column_blocks(*table.values.shape)
    columns = (Indicators(_symbols(table.values[:, some], binned & ~table.nominal[some])) for some in blocks)
    return np.hstack([entropies(Indicators(target), some).symmetric_uncertainty for some in columns]).mean(
        axis=0
    )


def symbols_of(table: Table, columns: Int[np.ndarray, " c"]) -> Int[np.ndarray, "n c"]:
    parts = (columns[block] for block in column_blocks(len(table.values), len(columns)))
    blocks = (_symbols(table.values[:, some], ~table.nominal[some]) for some in parts)
    return np.hstack([np.minimum(symbols, _MOST_SYMBOLS - 1).astype(np.int8) for symbols in blocks])


def nearest_features(symbols: Symbols) -> Int[np.ndarray, "d neighbours"]:
    """For each feature, the others of highest SU with it, and the earlier among equals."""
    (n_rows, n_features), everything, found = symbols.shape, Indicators(symbols), []
    cells_of_pair = min(n_rows, everything.widths.max() ** 2 + 1)
    for block in gen_batches(n_features, max(1, _BLOCK_CELLS // (n_features * cells_of_pair))):
        shared = entropies(Indicators(symbols[:, block]), everything).symmetric_uncertainty.round(12)
        np.fill_diagonal(shared[:, block], -1)
        found.append(np.argsort(-shared, kind="stable")[:, : min(_N_NEIGHBOURS, n_features - 1)].copy())
    return np.concatenate(found)


def _symbols(values: Float[np.ndarray, "n d"], binned: Bool[np.ndarray, " d"]) -> Symbols:
    """Each column's distinct values or equal bins, counted from 0. A value on an edge goes up."""
    values = values.astype(np.float64)
    share = (values - values.min(axis=0)) / np.maximum(np.ptp(values, axis=0), np.finfo(float).tiny)
    bins = np.minimum(np.floor(_N_BINS * share + 1e-6), _N_BINS - 1)
    return stats.rankdata(np.where(binned, bins, values), "dense", axis=0).astype(int) - 1
