import re
import warnings
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from helpers import quantity
from sklearn import datasets, metrics
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Bunch
from small_study import KEYS, numbers, run, table

import jaxfs
from jaxfs import algorithms, studies
from jaxfs.cli import main
from jaxfs.studies.design import read_study
from jaxfs.studies.duplicates import find_duplicates
from jaxfs.studies.plan import cells_of
from jaxfs.studies.tables import load_table


def design(**keys):
    return read_study(KEYS | {"tables": [table()]} | keys, False, {})


def datasets_of(study):
    return [load_table(listed, study.home, study.objective.objective, True) for listed in study.tables]


def folds(**keys):
    study = design(**keys)
    return {cell.split: cell.fold for cell in cells_of(study, *datasets_of(study), {})}


def test_a_row_is_what_search_and_scikit_learn_give(tmp_path):
    runs = run(tmp_path, models=["knn", "svm"]).runs
    X, y = table()["X"], table()["y"]
    for row in runs.itertuples():
        train, test = folds()[row.split]
        model = KNeighborsClassifier() if row.model == "knn" else SVC(kernel="linear")
        model = make_pipeline(MinMaxScaler(), model).fit(X.iloc[train, row.selected], y[train])
        unseen = X.iloc[test, row.selected], y[test]
        for name, scoring in {"score": "accuracy", "sensitivity": "recall", "auroc": "roc_auc"}.items():
            assert getattr(row, f"test_{name}") == pytest.approx(metrics.get_scorer(scoring)(model, *unseen))
        assert row.test_fisher_score == pytest.approx(f_classif(*unseen)[0].mean() / (len(test) - 2))
    ga, (train, _) = runs.query("algorithm == 'ga' and split == 1 and model == 'knn'"), folds()[1]
    evaluator = jaxfs.KNN(cv=0.25).prepare(X.iloc[train], y[train], random_state=ga.seed.iloc[0])
    alone = jaxfs.search(evaluator, "ga", max_evaluations=90, n_runs=2, random_state=ga.seed.iloc[0])
    assert ga.fitness.tolist() == [each.fitness for each in alone.runs]
    assert set(runs.algorithm) == {"ga", "random", "all features"}
    assert set(runs.n_evaluations.dropna()) == {90}


def test_unseen_rows_have_no_say_in_the_choice(tmp_path):
    changed, (_, test) = table(), folds(outer_cv=0.5)[0]
    changed["X"].iloc[test] *= -100
    keys = {"outer_cv": 0.5, "algorithms": ["ga", SelectKBest(k=2)]}
    one, other = run(tmp_path / "a", **keys).runs, run(tmp_path / "b", tables=[changed], **keys).runs
    assert one.selected.tolist() == other.selected.tolist()
    assert one.test_score.mean() > other.test_score.mean() + 0.1


def test_splits_keep_groups_whole_and_a_tables_own_split():
    groups = np.arange(120) // 4
    for train, test in folds(tables=[table(groups=groups)], max_rows=100, n_repeats=2).values():
        assert len(train) + len(test) == 100
        assert not set(groups[train]) & set(groups[test])
    [(train, test)] = folds(tables=[table(train_rows=80)], n_repeats=3).values()
    assert (train.tolist(), test.tolist()) == (list(range(80)), list(range(80, 120)))


def test_one_transfer_serves_all_real_valued_algorithms_unless_the_study_says_otherwise():
    listed = [
        "mfo",
        "becsa",
        algorithms.pso(transfer="v2"),
        {"name": "de", "settings": {"transfer": "u"}},
        "bat",
    ]

    def transfers(**keys):
        return [
            each.algorithm.settings.get("transfer") for each in design(algorithms=listed, **keys).methods[:5]
        ]

    of_bat = algorithms.bat.settings.get("transfer")
    assert transfers() == ["s2", "s2", "v2", "u", of_bat]
    assert transfers(transfer="s1") == ["s1", "s1", "v2", "u", of_bat]
    assert transfers(transfer="own") == ["threshold", "s2", "v2", "u", of_bat]


def test_a_grid_and_other_objectives_make_methods_of_their_own():
    listed = [{"name": "becsa", "grid": {"beta0": [1, 2]}}, {"name": "forward", "objective": "cfs"}]
    assert [each.label for each in design(algorithms=listed).methods] == [
        "becsa(beta0=1)",
        "becsa(beta0=2)",
        "forward / cfs",
        "random",
        "random / cfs",
        "all features",
    ]


def test_the_gap_is_to_the_best_of_all_subsets(tmp_path):
    runs = run(tmp_path, max_features=2, outer_cv=0.5).runs.query("algorithm != 'all features'")
    train, singles = folds(outer_cv=0.5)[0][0], np.eye(12, dtype=bool)
    evaluator = jaxfs.KNN(cv=0.25).prepare(table()["X"].iloc[train], table()["y"][train], None, runs.seed[0])
    best = evaluator((singles[:, None] | singles).reshape(-1, 12)).fitness.min()
    np.testing.assert_allclose(runs.gap, runs.fitness - float(best))


def test_trees_are_their_own_models_and_a_tuned_one_gets_the_budget(tmp_path):
    results = run(
        tmp_path, algorithms=["c45", {"name": "tuned_c45", "settings": {"algorithm": "pso"}}], models=["c45"]
    )
    scores, tuned = results.table(), results.runs[results.runs.algorithm.str.startswith("tuned")]
    assert scores.c45.item() == scores["all features"].item()
    assert set(tuned.n_evaluations) == {90}
    assert [history[-1] for history in tuned.history] == tuned.fitness.tolist()


@pytest.mark.parametrize(
    "nest",
    [
        lambda spy: make_pipeline(MinMaxScaler(), make_pipeline(spy, SVC())),
        lambda spy: jaxfs.ConsensusSelector(spy, n_resamples=1),
        lambda spy: make_pipeline(jaxfs.ConsensusSelector(n_resamples=1), SVC()),
        lambda spy: GridSearchCV(Pipeline([("pick", None), ("svm", SVC())]), {"pick": [spy]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fitted without feature names")
def test_the_budget_and_constraints_reach_a_nested_selector(tmp_path, monkeypatch, nest):
    options, seen = ["max_evaluations", "population_size", "n_runs", "patience", "max_features"], set()

    def fit(self, X, y, groups=None, **params):
        seen.add(tuple(getattr(getattr(self, "selector", self), name) for name in options))
        self.support_, self.n_features_in_ = np.arange(X.shape[1]) == 0, X.shape[1]
        return self

    monkeypatch.setattr(jaxfs.FeatureSelector, "fit", fit)
    monkeypatch.setattr(jaxfs.ConsensusSelector, "fit", fit)
    spy = jaxfs.FeatureSelector(max_evaluations=7, population_size=5, n_runs=3)
    run(
        tmp_path,
        algorithms=[{"name": nest(spy), "label": "nested"}],
        outer_cv=0.5,
        max_features=1,
        patience=1,
    )
    assert seen == {(90, 30, 1, 1, 1)}
    assert spy.max_evaluations == 7


def test_a_constraint_of_one_holds_and_an_unset_one_is_the_selectors_own(tmp_path):
    def sizes(out, own, **keys):
        alone = jaxfs.FeatureSelector("best_first", jaxfs.CFS(), **own)
        both = {"alone": alone, "voted": jaxfs.ConsensusSelector(alone, n_resamples=2)}
        listed = [{"name": each, "label": label} for label, each in both.items()]
        results = run(tmp_path / out, algorithms=listed, outer_cv=0.5, n_runs=1, **keys)
        return results.table("n_selected")[list(both)].to_numpy()

    assert (sizes("a", {}, max_features=1) == 1).all()
    assert (sizes("b", {"min_features": 9}) >= 9).all()
    assert (sizes("c", {"min_features": 9}, min_features=1) < 9).all()
    consensus = jaxfs.ConsensusSelector(jaxfs.FeatureSelector())
    with pytest.raises(ValueError, match="sets selector__max_evaluations, but that is the study's"):
        design(algorithms=[{"name": consensus, "settings": {"selector__max_evaluations": 9}}])


def test_an_estimator_keeps_its_own_settings(tmp_path):
    selector = SelectFromModel(DecisionTreeClassifier(), threshold=-np.inf)
    listed = [{"name": selector, "label": "tree", "grid": {"max_features": [2, 5]}}, make_pipeline(SVC())]
    sizes = run(tmp_path, algorithms=listed).table("n_selected").iloc[0]
    assert sizes.drop("random").to_dict() == {
        "tree(max_features=2)": 2,
        "tree(max_features=5)": 5,
        "all features": 12,
    }


def test_functions_as_objectives_need_labels_of_their_own(tmp_path):
    def of_size(size):
        return lambda masks: np.abs(np.asarray(masks).sum(axis=1) - size)

    with pytest.raises(ValueError, match="2 objectives called"):
        design(objective=of_size(4), algorithms=[{"name": "ga", "objective": of_size(8)}])
    listed = ["ga", {"name": "ga", "objective": {"name": of_size(8), "label": "eight"}}]
    sizes = run(tmp_path, objective=of_size(4), algorithms=listed).table("n_selected").iloc[0]
    assert sizes[["ga", "ga / eight", "all features"]].tolist() == [4, 8, 12]


def test_the_summary_averages_no_unlike_scores(tmp_path):
    X, y = quantity()
    tables = [table(), table("second", 1), table("third", X=X, y=y)]
    results = run(
        tmp_path, tables=tables, algorithms=[{"name": "best_first", "objective": "cfs"}], outer_cv=0.5
    )
    summary = results.summary()
    assert summary["on unseen rows"].to_dict() == pytest.approx(results.table()[:2].mean().to_dict())
    assert list(summary["on guiding rows"].dropna().index) == ["all features"]


def test_a_regression_target_and_a_model_as_the_objective(tmp_path):
    X, y = quantity()
    objective = {"name": "sklearn.linear_model:LinearRegression", "cv": 0.25}
    keys = {"objective": objective, "algorithms": ["forward"], "max_evaluations": 13, "outer_cv": 0.5}
    results = run(tmp_path, tables=[table(X=X, y=y)], **keys)
    assert set(results.runs.test_scoring) == {"r2"}
    assert results.runs.query("algorithm == 'forward'").selected.tolist() == [[0, 1], [0, 1]]
    assert results.table("test_accuracy").empty


def test_a_table_that_is_there_twice_is_warned_of(tmp_path):
    X, y = table()["X"], table()["y"]
    others = {
        "shuffled": table(X=X.iloc[::-1, ::-1].add_suffix("!"), y=np.where(y, "a", "b")[::-1]),
        "part": table(X=X[:50], y=y[:50]),
        "scaled": table(X=3 * X + 1),
        "other target": table(y=np.arange(120) % 2),
        "other rows": table(seed=1),
    }
    study = design(tables=[table(), *(each | {"name": name} for name, each in others.items())])
    found = re.findall(r"first and (.*?) hold", " ".join(find_duplicates(datasets_of(study))))
    assert found == ["shuffled", "part", "scaled"]
    with pytest.warns(UserWarning, match="first and again hold the same data"):
        run(tmp_path, tables=[table(), table("again")])


def test_duplicates_among_the_public_tables(public_table):
    names = (
        "wdbc breast_ew heart_statlog heart_ew prostate_ge prostate_tumor_1 exactly exactly2 monks1 monks3"
    )
    with warnings.catch_warnings(action="ignore"):
        tables = datasets_of(design(tables=[{"name": n, "file": public_table(n)} for n in names.split()]))
    assert [notice.split()[:3:2] for notice in find_duplicates(tables)] == [
        ["wdbc", "breast_ew"],
        ["heart_statlog", "heart_ew"],
        ["prostate_ge", "prostate_tumor_1"],
    ]


def test_tables_come_from_the_folder_or_openml_and_the_rest_are_listed(tmp_path, monkeypatch):
    frame = table()["X"].assign(label=table()["y"])

    def fetch(data_id, as_frame):
        if data_id != 7:
            raise URLError("offline")
        return Bunch(
            data=table(seed=1)["X"], frame=table(seed=1)["X"].assign(c=table(seed=1)["y"]), target_names=["c"]
        )

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    (tmp_path / "data" / "tables").mkdir(parents=True)
    frame.to_parquet(tmp_path / "data" / "tables" / "first.parquet")
    tables = [
        {"name": "first", "openml": 9},
        {"name": "fetched", "openml": 7},
        {"name": "offline", "openml": 8},
        {"name": "absent", "source": "the archive"},
    ]
    with pytest.warns(UserWarning, match="(offline|absent): Missing"):
        results = run(tmp_path / "out", data=tmp_path / "data", tables=tables)
    assert list(results.table().index) == ["first", "fetched"]
    assert "OpenML did not answer" in results.missing["offline"]
    assert "Get it from the archive" in results.missing["absent"]
    from_python = numbers(run(tmp_path / "python"))
    pd.testing.assert_frame_equal(numbers(results).query("table == 'first'"), from_python)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize(
    ("name", "n_tables", "n_methods"),
    [
        ("capuchin", 24, 14),
        ("capuchin_beta", 3, 50),
        ("bat_pso", 19, 10),
        ("ant", 12, 11),
        ("tree", 10, 14),
        ("coevolution", 30, 11),
    ],
)
def test_the_presets_are_whole(name, n_tables, n_methods, quick):
    study = read_study(name, quick, {})
    assert len(study.tables) <= 3 if quick else len(study.tables) == n_tables
    assert len(study.methods) == n_methods
    assert all("source" in listed.options for listed in study.tables)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_run = 3", "Did you mean 'n_runs'"),
        ("n_runs = 0", "n_runs must be a whole number"),
        ("n_runs = 1000000000", "limit of 10,000"),
        ("n_repeats = 1000000000", "limit of 100,000"),
        pytest.param(
            f'algorithms = [{{ name = "ga", grid = {{ a = {[0] * 10001} }} }}]', "10,000", id="grid"
        ),
        ("n_runs = ", "cannot be read as TOML"),
        ("outer_cv = 1.5", "outer_cv must be"),
        ('outer_cv = "loo"', "outer_cv is a number"),
        ('transfer = "s9"', "Unknown transfer"),
        ('algorithms = "ga"', "algorithms must be a list"),
        ('algorithms = ["becas"]', "Did you mean 'becsa'"),
        ('algorithms = ["ga", "ga"]', "2 algorithms called 'ga'"),
        ('algorithms = [{ name = "becsa", beta0 = 1 }]', "Unknown key of algorithms: 'beta0'"),
        ('algorithms = [{ name = "becsa", grid = { beta = [1] } }]', "Unknown setting of becsa"),
        ('algorithms = ["nowhere:mine"]', "cannot be imported"),
        ('algorithms = ["math:pi"]', "is not a jaxfs.algorithms.Algorithm"),
        ('objective = { name = "knn", k = 3 }', "Unknown setting of KNN"),
        ('objective = { name = "knn", scoring = "acuracy" }', "suits no table"),
        ('algorithms = [{ name = "tuned_c45", settings = { max_evaluations = 9 } }]', "the same for all"),
        ('tables = [{ name = "wine", drop = 3 }]', "drop takes text"),
        ('models = ["c4.5"]', "Did you mean 'c45'"),
        ("tables = [{ openml = 3 }]", "has no name"),
        ('tables = [{ name = "wine", target = "taste" }]', "The table 'wine': Unknown target"),
        ('tables = [{ name = "wine", pos_label = "red" }]', "the classes are"),
        ('tables = ["absent"]', "None of the study's tables"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(tmp_path, capsys, text, message):
    lines = {"tables": 'tables = ["wine"]', "algorithms": 'algorithms = ["ga"]'} | {text.split()[0]: text}
    (tmp_path / "study.toml").write_text("\r\n".join(lines.values()), encoding="utf-8-sig")
    assert main(["study", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_the_command_runs_the_demo(tmp_path, capsys):
    assert main(["study", "demo", "--quick", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert re.search(r"12 of 12 cells, in \d", printed.err)
    assert f"{studies.load(tmp_path).table()['all features'].item():.3f}" in printed.out
    page = (tmp_path / "report.html").read_bytes()
    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_bytes() == page


@pytest.mark.parametrize("entry", [{"name": "pso", "objective": "knn"}, {"name": jaxfs.FeatureSelector()}])
def test_a_table_gets_the_notices_of_every_objective_that_searches_it(entry):
    uneven = table() | {"y": np.arange(len(table()["y"])) % 15 == 0}
    with pytest.warns(UserWarning, match="classes are very uneven"):
        folds(tables=[uneven], objective="cfs", algorithms=[entry])
