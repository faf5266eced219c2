"""The false share and power of IPSS and Boruta, on the linear and bent tables of `fdr.py`."""

import sys
from pathlib import Path
from time import perf_counter

sys.path[0] = str(Path(__file__).parents[1])

import numpy as np
import pandas as pd
from boruta import BorutaPy
from ipss import ipss
from lightgbm import LGBMRegressor

from benchmarks import common, planted


def ipss_with_boosting(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(X.shape[1]), ipss(X, y, selector="gb", target_fdr=0.1)["selected_features"])


def boruta(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Its confirmed features, from LightGBM's forest, which is far quicker than scikit-learn's."""
    bagging = {"boosting_type": "rf", "subsample": 0.63, "subsample_freq": 1, "colsample_bynode": 0.33}
    forest = LGBMRegressor(**bagging, max_depth=5, min_child_samples=5, importance_type="gain", verbose=-1)
    return BorutaPy(forest, n_estimators=100, max_iter=50, random_state=0).fit(X, y).support_


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tables", type=int, default=40)
    arguments, rows = parser.parse_args(), []
    for seed in range(arguments.tables):
        for kind, n_bent in ("linear", 0), ("bent", 5):
            table = planted.simulated(seed, n_bent=n_bent)
            for method, select in ("IPSS with boosting", ipss_with_boosting), ("Boruta", boruta):
                np.random.seed(seed)  # noqa: NPY002  IPSS has no other seed
                started = perf_counter()
                outcome = table.outcome(select(table.X, table.y))
                rows.append({"kind": kind, "method": method, **outcome, "seconds": perf_counter() - started})
                print(seed, rows[-1], file=sys.stderr)
    means = pd.DataFrame(rows).groupby(["kind", "method"], sort=False).mean().assign(tables=arguments.tables)
    common.report(arguments.json, peers=means.reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
