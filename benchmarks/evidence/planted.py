"""Tables whose useful columns are known, and how well a choice finds those."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter


class Planted(NamedTuple):
    X: Any
    y: np.ndarray
    useful: np.ndarray

    def outcome(self, mask: np.ndarray) -> dict[str, float]:
        return {
            "false_share": (mask & ~self.useful).sum() / max(1, mask.sum()),
            "power": (mask & self.useful).sum() / self.useful.sum(),
            "selected": mask.sum(),
        }


def correlated(rng: np.random.Generator, n_rows: int, n_columns: int) -> np.ndarray:
    """Standard normal columns, each correlated with its neighbours by 0.5."""
    steps = rng.normal(size=(n_rows, n_columns))
    steps[:, 1:] *= 0.75**0.5
    return lfilter([1], [1, -0.5], steps, axis=1)


def simulated(
    seed: int,
    n_rows: int = 400,
    n_columns: int = 300,
    n_useful: int = 10,
    n_bent: int = 0,
    noise: float = 2.0,
    classes: bool = False,
) -> Planted:
    """Coefficients are 1 or -1. A bent column acts only through its absolute value."""
    rng = np.random.default_rng(seed)
    X, useful = correlated(rng, n_rows, n_columns), rng.choice(n_columns, n_useful, replace=False)
    effects = np.where(np.arange(n_useful) < n_bent, abs(X[:, useful]), X[:, useful])
    y = effects @ rng.choice([-1, 1], n_useful) + noise * rng.normal(size=n_rows)
    return Planted(X, y > np.median(y) if classes else y, np.isin(np.arange(n_columns), useful))


def on_real_columns(seed: int, X: pd.DataFrame, classes: bool, n_useful: int = 5) -> Planted:
    """A number acts through its value, its rank or a step, and a category through a random level.

    Each effect has a deviation of 1, and the noise one of 1.5. Nearly constant columns get none.
    """
    rng = np.random.default_rng(seed)
    varies = [column.value_counts(dropna=False).iloc[0] < 0.9 * len(X) for _, column in X.items()]
    useful, y = rng.choice(np.flatnonzero(varies), n_useful, replace=False), 1.5 * rng.normal(size=len(X))
    for j in useful:
        if (column := X.iloc[:, j]).dtype.kind in "iuf":
            column = column.fillna(column.median())
            step = column.rank() > len(X) / 2
            effect = [column, column.rank(), step if step.nunique() > 1 else column][rng.integers(3)]
        else:
            codes, categories = pd.factorize(column, use_na_sentinel=False)
            effect = rng.normal(size=len(categories))[codes]
        effect = np.asarray(effect, float)
        y += rng.choice([-1, 1]) * (effect - effect.mean()) / effect.std()
    return Planted(X, y > np.median(y) if classes else y, np.isin(np.arange(X.shape[1]), useful))
