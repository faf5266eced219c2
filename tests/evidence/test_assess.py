import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, quantity
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from jaxfs import KNN, Assessment, FeatureSelector, Model, Wrapper, assess

X, Y = classes()
FOLDS = KFold(5, shuffle=True, random_state=0)


def quick(objective=None):
    return FeatureSelector("ga", objective, max_evaluations=150, random_state=0)


def with_masks(masks, test=(0.8, 0.9), everything=(0.8, 0.9)):
    names = tuple("abcde")
    return Assessment(np.array(test), np.array(everything), None, np.array(masks, bool), names, "", "")


def test_scores_are_those_of_a_pipeline_that_learns_everything_inside_each_fold():
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    gaps[0, :3] = 50  # it would squash the scale if it were seen while in a test fold
    plain = KNN(clip_outliers=False)
    report = assess(quick(plain), gaps, Y, cv=FOLDS)
    model = [SimpleImputer(strategy="median"), MinMaxScaler(), KNeighborsClassifier()]
    assert report.test_scores == pytest.approx(
        cross_val_score(make_pipeline(quick(plain), *model), gaps, Y, cv=FOLDS)
    )
    assert report.all_features_scores == pytest.approx(
        cross_val_score(make_pipeline(*model), gaps, Y, cv=FOLDS)
    )
    fits = [quick(plain).fit(gaps[train], Y[train]) for train, _ in FOLDS.split(X)]
    assert report.search_score == pytest.approx(np.mean([fit.search_score_ for fit in fits]))
    np.testing.assert_allclose(report.selection_frequency, np.mean([fit.support_ for fit in fits], axis=0))


def test_uses_the_objectives_model_and_score():
    X, y = quantity()
    report = assess(quick(KNN(3, scoring="mae")), X, y, cv=FOLDS)
    model = make_pipeline(MinMaxScaler(), KNeighborsRegressor(3))
    expected = cross_val_score(model, X, y, cv=FOLDS, scoring="neg_mean_absolute_error")
    assert report.all_features_scores == pytest.approx(expected)
    assert report.test_score > report.all_features_score


def test_any_selector_model_and_score():
    report = assess(SelectKBest(k=3), X, Y, cv=FOLDS, final_estimator=LogisticRegression(), scoring="roc_auc")
    pipeline = make_pipeline(SelectKBest(k=3), LogisticRegression())
    assert report.test_scores == pytest.approx(cross_val_score(pipeline, X, Y, cv=FOLDS, scoring="roc_auc"))
    assert (report.search_score, report.stability) == (None, 1)


def test_leave_one_out_pools_predictions():
    pipeline = make_pipeline(SelectKBest(k=2), MinMaxScaler(), KNeighborsClassifier())
    chances = cross_val_predict(pipeline, X[:30], Y[:30], cv=LeaveOneOut(), method="predict_proba")
    report = assess(SelectKBest(k=2), X[:30], Y[:30], cv="loo", scoring="auroc")
    assert report.test_score == pytest.approx(roc_auc_score(Y[:30], chances[:, 1]))


@pytest.mark.parametrize("selector", [quick(), make_pipeline(MinMaxScaler(), quick())])
def test_groups_are_whole_in_outer_and_inner_splits(selector):
    patient = np.arange(N_ROWS) // 6
    noise, labels = np.random.default_rng(0).normal(size=(20, 12))[patient], patient % 2
    assert assess(selector, noise, labels, safeguards=False).test_score > 0.85
    report = assess(selector, noise, labels, groups=patient)
    assert report.test_score < 0.7
    assert report.search_score < 0.95


def test_stability_is_nogueiras_index():
    # Frequencies 1, 2/3, 1/3, 0, 0: 1 - (3/2)(4/9)/5 / (0.4 * 0.6)
    assert with_masks([[1, 1, 0, 0, 0], [1, 1, 0, 0, 0], [1, 0, 1, 0, 0]]).stability == pytest.approx(4 / 9)


def test_the_stability_of_noise_is_what_a_filter_gets_on_it():
    noise = np.random.default_rng(0).normal(size=(N_ROWS, 2000))
    for cv in 2, 10, TimeSeriesSplit(3):
        report = assess(SelectKBest(k=200), noise, Y, cv=cv, final_estimator=GaussianNB())
        assert report.chance_stability == pytest.approx(report.stability, abs=0.05)
    assert f"noise: about {report.chance_stability:.2f}" in repr(report)


def test_the_text_names_the_positive_class_and_holds_every_notice():
    labels, table = np.where(X[:, 0] > 1.3, "ill", "well"), pd.DataFrame(X[:, 1:]).add_prefix("x")
    with pytest.warns(UserWarning, match="positive class|taken as an ID") as caught:
        report = assess(SelectKBest(k=2), table.assign(id=range(N_ROWS)), labels, scoring="recall")
    assert "recall of 5-NN (positive class 'ill')" in repr(report)
    assert report.warnings == tuple(str(each.message) for each in caught)
    assert assess(SelectKBest(k=2), table, labels, scoring="roc_auc").pos_label is None


def test_says_plainly_when_selection_did_not_help():
    masks = np.eye(2, 5)
    assert "Selection scores 0.1 below" in repr(with_masks(masks, test=(0.7, 0.8)))
    assert "scores the same" in repr(with_masks(masks))
    assert "within the noise" in repr(with_masks(masks, test=(0.9, 0.85)))
    assert with_masks(masks, test=(0.9, 0.998)).verdict == "Selection scores 0.099 above all features."


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (LogisticRegression(), "Expected a selector"),
        (PCA(2), "makes new columns"),
        (quick(KNN(cv=list(FOLDS.split(X)))), "fixed rows"),
    ],
)
def test_refuses_what_it_cannot_score(selector, message):
    with pytest.raises(ValueError, match=message):
        assess(selector, pd.DataFrame(X), Y)


def test_ctrl_c_ends_the_assessment_rather_than_scoring_half_a_search():
    def interrupt(result):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="interrupted"):
        assess(quick().set_params(callback=interrupt), X, Y)


def test_labels_that_scikit_learn_would_not_take_can_be_the_positive_one():
    def recall(y, label):
        selector = FeatureSelector("ga", KNN(scoring="recall", pos_label=label), max_evaluations=30)
        return assess(selector.set_params(random_state=0), X, y).test_score

    assert recall(Y + 0.5, 0.5) == recall(Y, 0) != recall(Y, 1)


def test_a_pipelines_other_steps_serve_the_final_model_with_and_without_selection():
    wild = np.where(np.eye(*X.shape), np.nan, X * np.geomspace(1, 1e4, 12))
    steps = SimpleImputer(), StandardScaler(), SelectKBest(k=3)
    report = assess(make_pipeline(*steps), wild, Y, cv=KFold(3), final_estimator=SVC())
    for scores, used in (report.test_scores, steps), (report.all_features_scores, steps[:2]):
        np.testing.assert_allclose(scores, cross_val_score(make_pipeline(*used, SVC()), wild, Y, cv=KFold(3)))


def test_groups_reach_nested_steps_and_selectors_that_only_have_a_cv():
    def score(model, X, y):
        shared.append(set(X[:, 0]) & model.seen_)
        return 0

    class Remembering(GaussianNB):
        def fit(self, X, y):
            self.seen_ = set(X[:, 0])
            return super().fit(X, y)

    patient, shared = np.arange(len(Y)) % 20, []
    for selector in (
        SequentialFeatureSelector(Remembering(), n_features_to_select=1, scoring=score, cv=3),
        make_pipeline(
            make_pipeline(FeatureSelector("ga", Wrapper(Remembering(), scoring=score), max_evaluations=3))
        ),
    ):
        assess(selector, np.c_[patient, patient], Y, groups=patient, cv=2, scoring="accuracy")
    assert len(shared) > 12
    assert not any(shared)


def test_one_split_is_doubted_and_the_search_score_names_its_metric():
    text = repr(
        assess(FeatureSelector("ga", max_evaluations=30, random_state=0), X, Y, cv=0.2, scoring="brier")
    )
    assert "within the noise between test rows" in text
    assert "(accuracy on rows that guided" in text


def test_a_category_keeps_its_meaning_after_a_pipelines_preprocessing():
    table = pd.DataFrame({"soil": np.random.default_rng(0).choice(list("pqr"), N_ROWS), "noise": X[:, 5]})
    imputer = SimpleImputer(strategy="most_frequent").set_output(transform="pandas")
    report = assess(make_pipeline(imputer, FeatureSelector("forward")), table, table.soil == "p")
    assert report.test_score == 1


def test_a_subclass_gives_its_own_model():
    class Bayes(KNN):
        def model(self, task, names, mask):
            return make_pipeline(StandardScaler(), GaussianNB())

    report = assess(quick(Bayes()), X, Y, cv=FOLDS)
    assert report.all_features_scores == pytest.approx(cross_val_score(GaussianNB(), X, Y, cv=FOLDS))
    assert isinstance(Model.fit(quick(Bayes()).fit(X, Y), X, Y).estimator[-1], GaussianNB)


def test_an_own_objective_is_prepared_with_what_fit_was_given():
    seen = []

    class Own(KNN):
        def prepare(self, X, y, groups=None, random_state=0, sample_weight=None):
            seen.extend([X, y, groups, sample_weight])
            return super().prepare(X, y, groups, random_state, sample_weight)

    given = X.tolist(), Y, [f"g{i // 2}" for i in range(N_ROWS)], np.arange(N_ROWS) % 4
    assert type(quick(Own()).fit(*given).objective_) is Own
    assert list(map(id, seen)) == list(map(id, given))


def test_the_selectors_checkpoint_is_left_alone(tmp_path):
    assess(quick().set_params(checkpoint=tmp_path / "search"), X, Y, cv=FOLDS)
    assert not any(tmp_path.iterdir())
