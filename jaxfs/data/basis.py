"""Each feature as a few orthonormal columns, whose span holds any smooth function of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy import special, stats
from scipy.interpolate import CubicSpline

from jaxfs.data.features import spread
from jaxfs.data.table import Table, column_blocks

_KNOTS = np.array([-2, -0.8, 0, 0.8, 2])
_MOST_CATEGORIES, _MOST_CELLS = 256, 2**26  # of one feature
_LEAST_NEW = 0.01  # the share of a column's variance that the columns before it must leave


@dataclass(frozen=True, eq=False)
class Basis:
    """A feature's columns are side by side, with a mean of 0 and a norm of 1. A constant feature has none."""

    columns: Float[np.ndarray, "e n"]  # float32
    feature: Int[np.ndarray, " e"]
    n_features: int

    @classmethod
    def of(cls, table: Table, splines: bool = True) -> "Basis":
        """A number gives its normal scores. With `splines`, it also gives three natural cubic splines of
        those, its own value, and whether it is missing. A category gives an indicator, if it is common.
        """
        parts, numeric = [], np.flatnonzero(~table.nominal)
        for block in column_blocks(len(table.values), len(numeric)):
            some = numeric[block]
            values = table.values[:, some].astype(float)
            functions = [scores := _normal_scores(values)]
            if splines:
                functions += [*_splines(scores), values, table.missing[:, some]]
            parts.append(_orthonormal(np.array([each.T for each in functions]), some))
        for j in np.flatnonzero(table.nominal):
            codes = table.values[:, j].astype(int)
            commonest = np.argsort(-np.bincount(codes), kind="stable")[: most_categories(len(codes))]
            parts.append(_orthonormal((codes == commonest[:, None, None]).astype(float), np.array([j])))
        columns, feature = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(feature, kind="stable")
        return cls(columns[order], feature[order], len(table.names))

    @cached_property
    def widths(self) -> Int[np.ndarray, " d"]:
        return np.bincount(self.feature, minlength=self.n_features)

    def of_feature(self, j: int) -> Float[np.ndarray, "w n"]:
        return self.columns[slice(*np.searchsorted(self.feature, [j, j + 1]))]

    def per_feature(self, by_column: Float[np.ndarray, " e"]) -> Float[np.ndarray, " d"]:
        return np.bincount(self.feature, by_column, self.n_features)


def most_categories(n_rows: int) -> int:
    return int(np.clip(min(n_rows // 4, _MOST_CELLS // n_rows), 8, _MOST_CATEGORIES))


def _normal_scores(values: Float[np.ndarray, "n d"]) -> Float[np.ndarray, "n d"]:
    scores = special.ndtri(stats.rankdata(values, axis=0) / (len(values) + 1))
    return (scores - scores.mean(axis=0)) / spread(scores, "standard")


def _splines(scores: Float[np.ndarray, "n d"]) -> list[Float[np.ndarray, "n d"]]:
    """They meet the powers 2, 3 and 4 at the knots, so they come in order of roughness."""
    inside = scores.clip(_KNOTS[0], _KNOTS[-1])
    splines = (CubicSpline(_KNOTS, _KNOTS**power, bc_type="natural") for power in (2, 3, 4))
    return [spline(inside) + spline(inside, 1) * (scores - inside) for spline in splines]


def _orthonormal(
    functions: Float[np.ndarray, "w d n"], features: Int[np.ndarray, " d"]
) -> tuple[Float[np.ndarray, "e n"], Int[np.ndarray, " e"]]:
    """By Gram-Schmidt within each feature."""
    functions = functions - functions.mean(axis=2, keepdims=True)
    for i, own in enumerate(functions):
        before = (own**2).sum(axis=1)
        own -= np.einsum("wd,wdn->dn", np.einsum("wdn,dn->wd", functions[:i], own), functions[:i])
        left = (own**2).sum(axis=1)
        own /= np.sqrt(np.where(left > _LEAST_NEW * before + 1e-12, left, np.inf))[:, None]
    is_kept = functions.any(axis=2)
    return functions[is_kept].astype(np.float32), np.broadcast_to(features, is_kept.shape)[is_kept]
