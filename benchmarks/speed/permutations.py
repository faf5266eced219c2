"""200 permutations of a whole `Linear` selection on wdbc, beside scikit-learn's forward selection."""

from argparse import Namespace

from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from benchmarks import common, timing

N_FEATURES, N_PERMUTATIONS, N_TIMED = 5, 200, 2


def run(arguments: Namespace) -> common.Tables:
    """Both have five outer and five inner folds, and one process. jaxfs's time includes compiling."""
    X, y = jaxfs.read_table("breast_cancer")
    sizes = {"min_features": N_FEATURES, "max_features": N_FEATURES}
    selector = jaxfs.FeatureSelector(objective=jaxfs.Linear(1.0), **sizes, random_state=0)
    forward = SequentialFeatureSelector(LogisticRegression(), n_features_to_select=N_FEATURES)
    pipeline = make_pipeline(StandardScaler(), forward, LogisticRegression())

    def theirs() -> float:
        """Scaled up. The true target is one more selection, which takes a little longer than the others."""
        timed = timing.seconds(lambda: permutation_test_score(pipeline, X, y, n_permutations=N_TIMED))
        return timed * (1 + N_PERMUTATIONS) / (1 + N_TIMED)

    before = theirs()
    ours = timing.seconds(lambda: jaxfs.assess(selector, X, y, n_permutations=N_PERMUTATIONS).p_value)
    baseline = (before + theirs()) / 2
    return {"speed": [{"jaxfs": ours, "scikit-learn": baseline, "ratio": baseline / ours}]}
