"""How a fitted model's predictions depend on each of its features. Neither measure reads the target."""

import numpy as np
import pandas as pd

from jaxfs._utils.text import recorded_warnings
from jaxfs.data.dataset import Dataset
from jaxfs.deployment.model import Model
from jaxfs.deployment.new_table import dense_columns

_MOST_ROWS, _MOST_CELLS, _N_VALUES, _MOST_CATEGORIES = 200, 2**21, 12, 6


class Effects:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        """`dataset` has the model's features alone."""
        n_rows = np.clip(_MOST_CELLS // len(dataset.names) ** 2, 20, _MOST_ROWS)
        sample = dataset.take(np.random.default_rng(0).permutation(dataset.n_rows)[:n_rows])
        self._rows = dense_columns(sample.X, list(sample.names), range(len(sample.names))).reset_index(
            drop=True
        )
        self._model, self._is_nominal = model, dict(zip(dataset.names, dataset.nominal, strict=True))

    def importances(self) -> pd.Series:
        """Each feature's share of the mean change in the predictions when its values are shuffled."""
        shuffled = [self._with(name, np.roll(self._rows.index, 1)) for name in self._rows]
        outputs = self._outputs([self._rows, *shuffled]).to_numpy()
        first, *others = np.split(outputs, 1 + len(shuffled))
        unit = np.where(first.std(axis=0) > 0, first.std(axis=0), 1)
        changes = pd.Series([np.mean(abs(each - first) / unit) for each in others], self._rows.columns)
        return changes / (changes.sum() or 1)

    def partial_dependence(self, name: str) -> pd.DataFrame:
        """The mean outputs (Friedman, 2001) at the feature's quantiles, or at its commonest categories."""
        known = self._rows[name].dropna()
        if self._is_nominal[name] or known.dtype.kind not in "iuf":
            values = (
                known.drop_duplicates().map(known.value_counts()).astype(int).nlargest(_MOST_CATEGORIES).index
            )
            labels = known[values].astype(str)
        else:
            places = np.linspace(0.03 * len(known), 0.97 * len(known), _N_VALUES * bool(len(known)))
            labels = known.sort_values().iloc[places.astype(int)].drop_duplicates().astype(float)
        if labels.empty:
            return pd.DataFrame()
        outputs = self._outputs([self._with(name, np.full(len(self._rows), row)) for row in labels.index])
        return outputs.groupby(np.repeat(labels.to_numpy(), len(self._rows)), sort=False).mean()

    def _with(self, name: str, rows: np.ndarray) -> pd.DataFrame:
        changed = self._rows.copy()
        changed[name] = self._rows[name].iloc[rows].set_axis(changed.index)
        return changed

    def _outputs(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Probabilities, or else the predictions."""
        with recorded_warnings():  # of rows that are out of range, which here are made up
            found = pd.DataFrame(self._model.predict(pd.concat(tables, ignore_index=True)))
        shares = found.filter(regex="^probability_")
        if not shares.empty:
            return shares
        return pd.get_dummies(found.filter(regex="^prediction"), dtype=float)
