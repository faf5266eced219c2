"""scikit-learn's histogram boosting for a table as it was read, with native categories and missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline

from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import encoded
from jaxfs.data.features import Schema
from jaxfs.data.target import Target
from jaxfs.migrations import Stored

_MOST_CATEGORIES = 255


def boosting_model(target: Target) -> Pipeline:
    # These are slow to import.
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.multioutput import MultiOutputRegressor

    target.check_uncensored("Boosting")
    model = HistGradientBoostingClassifier() if target.classes else HistGradientBoostingRegressor()
    return make_pipeline(Categories(), MultiOutputRegressor(model) if target.values.ndim > 1 else model)


@dataclass(eq=False, repr=False)
class Categories(Stored, TransformerMixin, BaseEstimator):
    """Numbers and categorical columns. A category that is unknown, or not among the commonest, is missing."""

    def fit(self, X: TableLike | Dataset, y: TargetLike = None) -> Self:
        self.schema_ = X.schema if isinstance(X, Dataset) else Schema(X)
        values = pd.DataFrame(encoded(self.schema_, X))
        self.kept_ = {
            j: values[j].value_counts().index.to_numpy()[:_MOST_CATEGORIES] for j in self.schema_.categories
        }
        self.is_empty_ = values.isna().all().to_numpy()  # which boosting cannot bin
        return self

    def transform(self, X: TableLike | Dataset) -> pd.DataFrame:
        values = pd.DataFrame(np.where(self.is_empty_, 0, encoded(self.schema_, X)))
        for j, kept in self.kept_.items():
            if len(kept):
                values[j] = pd.Categorical.from_codes(pd.Index(kept).get_indexer(values[j]), range(len(kept)))
        return values.rename(columns=str)
