"""`Dependence`: how a table's rows belong together, which its splits must respect."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxfs.data.aliases import Rows
from jaxfs.data.target import Target

_N_BLOCKS = 10


class Dependence(NamedTuple):
    groups: Rows | None = None  # numbered from 0
    time: Rows | None = None  # the rank of each row's time, by which the rows are sorted
    is_serial: bool = False  # whether rows resemble their neighbours, though they have no time

    def take(self, rows: Rows) -> "Dependence":
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return Dependence(groups, None if self.time is None else self.time[rows], self.is_serial)

    def units(self, target: Target) -> Rows | None:
        """Sets of rows that can be held out from the others in any order. None if each row can."""
        if self.is_serial or (self.time is not None and self.groups is None):
            return self.blocks(target, _N_BLOCKS)
        return self.groups

    def blocks(self, target: Target, count: int) -> Rows:
        """Contiguous, and of whole groups or times. If one would lack a class, each class is cut apart."""
        whole = self.time if self.groups is None else self.groups
        unit = np.arange(len(target.values)) if whole is None else pd.factorize(whole)[0]
        strata = per_unit(target.strata, unit)
        block = np.arange(len(strata)) * count // len(strata)
        if len(np.unique(strata * count + block)) < count * len(np.unique(strata)):
            of_class = pd.Series(strata).groupby(strata)
            block = (of_class.cumcount() * count // of_class.transform("size")).to_numpy()
        return np.unique(block, return_inverse=True)[1][unit]


def per_unit(values: np.ndarray, unit_of_row: Rows) -> np.ndarray:
    """The value in each unit's first row."""
    return values[np.unique(unit_of_row, return_index=True)[1]]
