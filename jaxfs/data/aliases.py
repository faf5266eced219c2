"""Names of types. Those of users' objects are checked at run time, as no one type covers them."""

from typing import Any

import numpy as np
from jaxtyping import Int

Rows = Int[np.ndarray, " rows"]  # positions

TableLike = Any  # an array, a list of rows, a sparse matrix, or a pandas, Polars or Arrow frame
TargetLike = Any  # one value for each row, in a list, an array or a series: y, groups or sample weights
Label = Any  # the name of a class
CV = Any  # a number of folds, a hold-out share, "auto", "loo", a splitter, or (train, test) pairs
Estimator = Any  # anything with scikit-learn's interface
