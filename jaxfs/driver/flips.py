"""The scores of a subset's neighbours, by the evaluator's shortcut where that pays."""

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.utils import gen_batches

from jaxfs.driver.host_loop import Scorer
from jaxfs.driver.job import Job

_BATCH = 256
# The shortcut has a fixed cost and scores all columns, so it pays only for this many, and for one in so many.
_SHORTCUT_FEWEST, _SHORTCUT_SHARE = 96, 8


def score_flips(
    job: Job, mask: Bool[np.ndarray, " u"], units: Int[np.ndarray, " p"]
) -> Float[np.ndarray, "p 2"]:
    """The error and fitness of the mask with each of these units added or removed."""
    if not len(units):
        return np.empty((0, 2))
    shortcuts, row = getattr(job.evaluator, "shortcuts", None), np.arange(len(mask))
    pays = len(units) >= max(_SHORTCUT_FEWEST, len(row) / _SHORTCUT_SHARE)
    if shortcuts and pays and len(row) == len(job.names):
        return shortcuts.flips(mask)[units]
    batches = (mask ^ (row == units[some, None]) for some in gen_batches(len(units), _BATCH))
    return np.concatenate([Scorer(job.evaluator).scores(job.constraints.columns(masks)) for masks in batches])
