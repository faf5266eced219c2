"""What a regression's score would lose to the largest errors, which a sample of a long tail mostly lacks.

The sample's own variance cannot show that: it is small in just those samples whose score is too good. So the
worst row, or the worst group, is counted several times. The further it stands out from the others, the longer
the tail, and the more often it is counted.
"""

import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, RegressorMixin

from jaxfs.data.aliases import Rows
from jaxfs.data.features import spread
from jaxfs.objectives.model_scorer import ModelScorer, Trial

ROWS_OF_A_TAIL = 5000  # so many hold enough of a long tail for their own variance to show it

_OF_SQUARES = ("r2", "explained_variance", "neg_mean_squared_error", "neg_root_mean_squared_error")
_MOST_COPIES, _MOST_OF_OTHER_SCORES = 10, 3  # set by simulation, with lognormal and Student's errors


class _Predicted(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given as X."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def tail_loss(scorer: ModelScorer, trials: list[Trial], tested: Rows, units: Rows) -> float:
    """How far that takes the score below that of the `tested` rows. The trials may cover further rows."""
    y, predicted = scorer.dataset.target.values, np.full(scorer.dataset.target.values.shape, np.nan)
    for model, X, rows in trials:
        predicted[rows] = np.reshape(model.predict(X), y[rows].shape)
    rows = np.unique(np.concatenate([trial.rows for trial in trials]))
    squares = (((y - predicted) / spread(y, "standard")) ** 2).reshape(len(y), -1).sum(axis=1)
    most = _MOST_COPIES if scorer.scoring in _OF_SQUARES else _MOST_OF_OTHER_SCORES
    copies = (_copies(rows, squares[rows], each, most) for each in (rows, units[rows]))
    own, *with_tails = (
        scorer.score(Trial(_Predicted(), predicted[each], each))
        for each in (tested, *(np.r_[rows, more] for more in copies))
    )
    return max(0.0, own - min(with_tails))


def _copies(rows: Rows, squares: Float[np.ndarray, " n"], units: Rows, most: int) -> Rows:
    """Of the rows of the worst unit."""
    losses = np.bincount(units, squares)
    prominence = losses.max() / losses[losses > 0].mean() if losses.any() else 0
    return np.repeat(rows[units == losses.argmax()], round(min(most, prominence)))
