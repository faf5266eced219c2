"""The evaluator's scores, splits and inputs against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_ROWS, classes, quantity, sklearn_scores, some_masks
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, minmax_scale

from jaxfs import KNN, FeatureSelector, Model, read_table, search
from jaxfs.data.dependence import Dependence
from jaxfs.data.folds import MAX_AUTO_ROWS, Folds
from jaxfs.data.target import encode_target
from jaxfs.objectives.scorers import resolve_scorer
from jaxfs.objectives.scoring import METRICS

FOLDS = ms.KFold(3, shuffle=True, random_state=0)
MASKS = some_masks(4)
GROUPS = np.arange(N_ROWS) // 4


def scores_of(objective, X, y, groups=None):
    evaluator = objective.prepare(X, y, groups)
    return evaluator.perfect_score - np.asarray(evaluator(MASKS).error, dtype=float)


def assert_same_scores(objective, model, X, y, scoring=None, cv=FOLDS):
    expected = sklearn_scores(model, X, y, MASKS, cv, scoring)
    np.testing.assert_allclose(scores_of(objective, X, y), expected, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("scoring", METRICS["classification"])
@pytest.mark.parametrize("k", [5, 4])
def test_two_class_scores(scoring, k):
    scorer = metrics.make_scorer(metrics.recall_score, pos_label=0) if scoring == "specificity" else scoring
    assert_same_scores(KNN(k, cv=FOLDS, scoring=scoring), KNeighborsClassifier(k), *classes(), scorer)


@pytest.mark.parametrize(
    ("scoring", "in_sklearn"),
    [
        ("accuracy", "accuracy"),
        ("balanced_accuracy", "balanced_accuracy"),
        ("precision", "precision_macro"),
        ("sensitivity", "recall_macro"),
        ("f1", "f1_macro"),
        ("mcc", "matthews_corrcoef"),
        ("auroc", "roc_auc_ovr"),
        (
            "average_precision",
            metrics.make_scorer(metrics.average_precision_score, response_method="predict_proba"),
        ),
        ("brier", "neg_brier_score"),
    ],
)
def test_three_class_scores(scoring, in_sklearn):
    assert_same_scores(KNN(cv=FOLDS, scoring=scoring), KNeighborsClassifier(), *classes(3), in_sklearn)


@pytest.mark.parametrize("options", [{"metric": "manhattan"}, {"weights": "distance"}], ids=str)
@pytest.mark.parametrize("name", ["wine", "diabetes"])
def test_other_metrics_and_weights_on_real_tables(name, options):
    X, y = read_table(name)
    kind, scoring = (KNeighborsRegressor, "r2") if name == "diabetes" else (KNeighborsClassifier, "brier")
    objective, masks = (
        KNN(cv=FOLDS, scoring=scoring, clip_outliers=False, **options),
        some_masks(4, X.shape[1]),
    )
    masks[:, [2, 8, 9]] = True  # so that no distances tie
    evaluator = objective.prepare(X, y, safeguards=False)
    expected = sklearn_scores(kind(**options), X, y, masks, FOLDS, evaluator.scoring)
    np.testing.assert_allclose(evaluator.perfect_score - evaluator(masks).error, expected, atol=1e-4)
    model = objective.model(evaluator.task, list(X), np.ones(X.shape[1], bool)).fit(X[::2], y[::2])
    theirs = make_pipeline(MinMaxScaler(), kind(**options)).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) == pytest.approx(theirs.score(X[1::2], y[1::2]), abs=1e-5)


def test_each_mask_takes_its_best_count_of_neighbours_and_the_model_has_it():
    (X, y), counts = classes(), [1, 3, 7]
    each = np.array([sklearn_scores(KNeighborsClassifier(k), X, y, MASKS, FOLDS) for k in counts])
    np.testing.assert_allclose(scores_of(KNN(counts, cv=FOLDS), X, y), each.max(axis=0), atol=1e-6)
    selector = FeatureSelector("ga", KNN(counts, cv=FOLDS), max_evaluations=60, random_state=0).fit(X, y)
    k, mask = selector.result_.tuned["n_neighbors"], selector.get_support()
    scores = {k: sklearn_scores(KNeighborsClassifier(k), X, y, [mask], FOLDS)[0] for k in counts}
    assert scores[k] == pytest.approx(max(scores.values()))
    theirs = make_pipeline(MinMaxScaler(), KNeighborsClassifier(k)).fit(X[:, mask], y)
    np.testing.assert_allclose(
        Model.fit(selector, X, y).predict_proba(X), theirs.predict_proba(X[:, mask]), atol=1e-6
    )


@pytest.mark.parametrize("scoring", METRICS["regression"])
def test_regression_scores(scoring):
    assert_same_scores(KNN(cv=FOLDS, scoring=scoring), KNeighborsRegressor(), *quantity(), scoring)


@pytest.mark.parametrize("scoring", METRICS["classification"])
@pytest.mark.parametrize(("n_classes", "pos_label"), [(2, None), (2, 0), (3, None), (3, 1)])
def test_scorers_for_host_models_agree_with_the_evaluator(scoring, n_classes, pos_label):
    X, y = classes(n_classes)
    _, scorer = resolve_scorer(scoring, pos_label, encode_target(y, N_ROWS))
    assert_same_scores(
        KNN(cv=FOLDS, scoring=scoring, pos_label=pos_label), KNeighborsClassifier(), X, y, scorer
    )


def test_pos_label_names_the_class_that_is_scored():
    X, y = classes()
    y = np.array(["ill", "well"])[y]
    scorer = metrics.make_scorer(metrics.f1_score, pos_label="ill")
    assert_same_scores(KNN(cv=FOLDS, scoring="f1", pos_label="ill"), KNeighborsClassifier(), X, y, scorer)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1_macro", "matthews_corrcoef"])
def test_a_class_missing_from_a_fold(scoring):
    X, y = classes(3)
    _, first_test = next(FOLDS.split(X))
    y[(y == 2) & ~np.isin(np.arange(N_ROWS), first_test)] = 0
    assert_same_scores(KNN(cv=FOLDS, scoring=scoring), KNeighborsClassifier(), X, y, scoring)


@pytest.mark.parametrize("cv", ["loo", ms.LeaveOneOut()])
@pytest.mark.parametrize("groups", [None, GROUPS])
def test_leave_one_out_pools_predictions(cv, groups):
    X, y = classes()
    units = np.arange(N_ROWS) if groups is None else groups
    splits = list(ms.LeaveOneGroupOut().split(X, y, units))
    predictions = [
        ms.cross_val_predict(KNeighborsClassifier(), minmax_scale(X)[:, m], y, cv=splits) for m in MASKS
    ]
    expected = [metrics.f1_score(y, predicted) for predicted in predictions]
    np.testing.assert_allclose(scores_of(KNN(cv=cv, scoring="f1"), X, y, groups), expected, rtol=1e-5)


@pytest.mark.parametrize("cv", [ms.TimeSeriesSplit(3), ms.ShuffleSplit(3, test_size=40, random_state=0)])
def test_splitters_whose_folds_are_uneven_or_overlap(cv):
    assert_same_scores(KNN(cv=cv), KNeighborsClassifier(), *classes(), cv=cv)


def test_a_one_shot_iterator_of_splits_can_be_prepared_twice():
    X, y = classes()
    objective = KNN(cv=FOLDS.split(X))
    for _ in range(2):
        assert_same_scores(objective, KNeighborsClassifier(), X, y)


@pytest.mark.parametrize(("scale", "scaler"), [("minmax", MinMaxScaler()), ("standard", StandardScaler())])
def test_scaling_per_fold(scale, scaler):
    model = make_pipeline(scaler, KNeighborsClassifier())
    assert_same_scores(KNN(cv=FOLDS, scale=scale, scale_per_fold=True), model, *classes())


@pytest.mark.parametrize("cv", [3, 0.25, ms.KFold(3, shuffle=True), ms.StratifiedKFold(3), ms.GroupKFold(3)])
def test_groups_are_never_split(cv):
    groups = np.random.default_rng(0).permutation(GROUPS)
    folds = Folds.draw(cv, encode_target(classes()[1], N_ROWS), Dependence(groups), 0).pairs
    assert folds
    for train, test in folds:
        assert len(train) + len(test) == N_ROWS
        assert not set(groups[train]) & set(groups[test])


def test_auto_samples_a_long_table_in_proportion():
    y = np.repeat([0, 1, 2], [9000, 999, 1])
    splits = Folds.draw("auto", encode_target(y, len(y)), Dependence(), 0)
    counts = np.bincount(y[splits.pairs[0][0]])
    np.testing.assert_allclose(counts, [0.9 * MAX_AUTO_ROWS, 0.1 * MAX_AUTO_ROWS, 1], atol=1)
    assert f"sample of {MAX_AUTO_ROWS}" in splits.description


def test_a_timestamp_column_keeps_its_differences():
    X, y = classes()
    stamped = pd.DataFrame(X + 1.7e9 * (np.arange(N_FEATURES) == 0))
    stamped[1] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(X[:, 1], unit="min")
    expected = sklearn_scores(KNeighborsClassifier(), X, y, MASKS, FOLDS)
    np.testing.assert_allclose(scores_of(KNN(cv=FOLDS), stamped, y), expected, rtol=1e-5)


def test_reordered_columns_score_the_same():
    (X, y), order = classes(), np.random.default_rng(0).permutation(N_FEATURES)
    errors = KNN(cv=FOLDS).prepare(X[:, order], y)(MASKS[:, order]).error
    np.testing.assert_allclose(
        1 - errors, sklearn_scores(KNeighborsClassifier(), X, y, MASKS, FOLDS), rtol=1e-5
    )


def test_text_categories_and_missing_values_score_as_one_hot_columns_and_medians():
    X, y = classes()
    colour = np.array(["red", "green", None])[np.digitize(X[:, 0], [0, 1])]
    X[::7, 2] = np.nan
    frame = pd.DataFrame(X).astype({2: "Float64"})
    frame[0], frame[1] = colour, pd.Categorical(X[:, 1] > 0)
    frame[3] = np.digitize(X[:, 3], [-1, 0, 1])
    numbers = minmax_scale(np.where(np.isnan(X), np.nanmedian(X[:, 2]), X)[:, [2, *range(4, N_FEATURES)]])
    one_hot = pd.get_dummies(frame[[0, 1, 3]].astype(object), columns=[0, 1, 3], dummy_na=True) / np.sqrt(2)
    expected = ms.cross_val_score(KNeighborsClassifier(), np.hstack([numbers, one_hot]), y, cv=FOLDS).mean()
    error = KNN(cv=FOLDS, nominal=[3]).prepare(frame, y)(np.ones(N_FEATURES, bool)).error
    assert 1 - error == pytest.approx(expected)


@pytest.mark.parametrize("as_table", [sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist, pd.DataFrame])
@pytest.mark.parametrize("labels", [["a", "b"], [False, True], [-1.0, 1.0], pd.Categorical(["x", "y"])])
def test_tables_and_labels_of_any_type(as_table, labels):
    X, y = classes()
    named = pd.Series(labels)[y]
    np.testing.assert_array_equal(
        scores_of(KNN(cv=FOLDS), as_table(X), named), scores_of(KNN(cv=FOLDS), X, y)
    )


def test_whole_numbers_can_be_a_regression_target():
    X, y = quantity()
    assert KNN().prepare(X, (10 * y).round().astype(int)).task == "regression"
    assert KNN().prepare(X, y.round().astype(int) % 4).task == "classification"


def test_very_uneven_classes_get_a_score_that_sees_the_rare_one():
    with pytest.warns(UserWarning, match="90% of the rows"):
        assert KNN().prepare(classes()[0], np.arange(N_ROWS) < 12).scoring == "balanced_accuracy"


@pytest.mark.parametrize("scoring", [*METRICS["classification"], *METRICS["regression"]])
def test_every_metric_improves_under_search(scoring):
    X, y = quantity() if scoring in METRICS["regression"] else classes()
    result = search(KNN(cv=FOLDS, scoring=scoring).prepare(X, y), "ga", max_evaluations=300, random_state=0)
    model = KNeighborsRegressor() if result.task == "regression" else KNeighborsClassifier()
    _, scorer = resolve_scorer(scoring, None, encode_target(y, N_ROWS))
    chosen, everything = sklearn_scores(model, X, y, [result.mask, np.ones(N_FEATURES, bool)], FOLDS, scorer)
    assert result.search_score == pytest.approx(chosen, rel=1e-4)
    assert chosen > everything
