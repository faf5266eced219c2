"""PyCCEA's files, against scikit-learn on the same rows."""

import json
import re
import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import classes, quantity
from sklearn import linear_model, metrics, model_selection, naive_bayes, neighbors, preprocessing, svm
from sklearn.pipeline import make_pipeline

from jaxfs import Result, run_pyccea
from jaxfs.cli import main
from jaxfs.pyccea.objective import _MODELS
from jaxfs.pyccea.run import Experiment

# The settings of the two examples in PyCCEA's user guide.
DATA = {
    "general": {"splitter_type": "k_fold", "verbose": True, "seed": 42},
    "splitter": {"preset": False, "kfolds": 10, "stratified": True, "test_ratio": 0.2},
    "normalization": {"normalize": True, "method": "min_max"},
}
ALGORITHM = {
    "coevolution": {"subpop_sizes": [30], "n_subcomps": 4, "max_gen": 10, "max_gen_without_improvement": 5},
    "wrapper": {"task": "classification", "model_type": "k_nearest_neighbors"},
    "evaluation": {
        "fitness_function": "penalty",
        "eval_function": "balanced_accuracy",
        "eval_mode": "k_fold",
        "weights": [0.8, 0.2],
    },
    "optimizer": {
        "selection_method": "generational",
        "mutation_rate": 0.05,
        "crossover_rate": 1.0,
        "tournament_sample_size": 1,
        "elite_size": 1,
    },
}
BRIEF = {
    "coevolution.subpop_sizes": [2],
    "coevolution.n_subcomps": 2,
    "coevolution.max_gen": 0,
    "splitter.kfolds": 3,
}


def table(make=classes):
    X, y = make()
    return pd.DataFrame(X, columns=list("lkjihgfedcba")).assign(label=y)


def configs(changes):
    """A value of None removes its key."""
    data, algorithm = deepcopy(DATA), deepcopy(ALGORITHM)
    for key, value in changes.items():
        section, name = key.split(".")
        (data if section in {*DATA, "preprocessing"} else algorithm).setdefault(section, {})[name] = value
    return data, algorithm


def run(changes, frame=None, name="cceafs"):
    return run_pyccea(
        *configs(changes), name, table() if frame is None else frame, random_state=0, verbose=False
    )


def files(folder, changes=()):
    paths = folder / "data.toml", folder / "search.toml"
    for path, config in zip(paths, configs(dict(changes)), strict=True):
        lines = [
            line
            for section, values in config.items()
            for line in (
                f"[{section}]",
                *(f"{k} = {json.dumps(v)}" for k, v in values.items() if v is not None),
            )
        ]
        path.write_text("\n".join(lines) + "\n")
    table().to_csv(folder / "table.csv", index=False)
    return ["pyccea", *map(str, paths), "--algorithm", "CCFSRFG-1", "--table", str(folder / "table.csv")]


def test_the_guides_files_from_the_command(tmp_path, capsys):
    assert main([*files(tmp_path), "--json", "--out", str(tmp_path / "out")]) == 0
    found = json.loads(capsys.readouterr().out)
    train, test = model_selection.train_test_split(table(), test_size=0.2, random_state=42)
    model = make_pipeline(preprocessing.MinMaxScaler(), neighbors.KNeighborsClassifier(1))
    folds, selected = model_selection.StratifiedKFold(10, shuffle=True, random_state=42), found["selected"]
    score = model_selection.cross_val_score(
        model, train[selected], train.label, cv=folds, scoring="balanced_accuracy"
    ).mean()
    assert found["search_score"] == pytest.approx(score)
    assert (
        found["fitness"]
        == pytest.approx(0.8 * score - 0.2 * len(selected) / 12)
        == found["convergence_curve"][-1]
    )
    for key, columns in (("test_score", selected), ("all_features_score", table().columns[:-1])):
        guess = model.fit(train[columns], train.label).predict(test[columns])
        assert found[key] == pytest.approx(metrics.balanced_accuracy_score(test.label, guess))
    assert selected == sorted(selected, reverse=True)
    assert found["n_evaluations"] == 120 * len(found["convergence_curve"]) <= 120 * 11
    assert found["ignored_keys"] == []
    assert Result.load(tmp_path / "out" / "result.json").selected == selected


def test_the_test_rows_have_no_part_in_the_search():
    frame = table()
    result = run({}, frame, "ccfsrfg1")
    frame.iloc[result.test_rows, :-1] *= -50
    spoilt = run({}, frame, "ccfsrfg1")
    np.testing.assert_array_equal(result.convergence_curve, spoilt.convergence_curve)
    assert spoilt.test_score < result.test_score


def test_preset_rows_and_folds_with_missing_values_and_a_named_parquet_table(tmp_path, monkeypatch):
    frame = table().assign(subset=np.where(np.arange(120) < 90, "train", "test"), fold=np.arange(120) % 3)
    frame["label"] += 1  # PyCCEA's positive class is 1, even if it is the smaller
    saved = frame.assign(a=["?", *map(str, frame.a[1:])])
    for folder in ("datasets", "parameters"):
        (tmp_path / "pyccea" / folder).mkdir(parents=True)
    (tmp_path / "pyccea" / "__init__.py").write_text("raise SystemExit")
    (tmp_path / "pyccea" / "parameters" / "datasets.toml").write_text(
        '[mine]\nfile = "own.parquet"\ntask = "classification"'
    )
    saved.to_parquet(tmp_path / "pyccea" / "datasets" / "own.parquet")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    changes = BRIEF | {"splitter.preset": True, "splitter.prefold": True, "preprocessing.drop_na": True}
    changes |= {"splitter.test_ratio": None, "splitter.stratified": None, "normalization.method": "standard"}
    result = run(changes | {"evaluation.eval_function": "f1_score"}, "mine")
    train = frame[1:90]
    model = make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier(1))
    folds = model_selection.PredefinedSplit(train.fold)
    score = model_selection.cross_val_score(
        model, train[result.selected], train.label, cv=folds, scoring="f1"
    )
    assert (len(result.mask), len(result.test_rows)) == (12, 30)
    assert result.search_score == pytest.approx(score.mean())
    with pytest.warns(UserWarning, match="mine is a table for classification"):
        Experiment(
            *configs(changes | {"wrapper.task": "regression", "evaluation.eval_function": "mae"}),
            "cceafs",
            "mine",
        )
    with pytest.raises(ValueError, match="Did you mean 'mine'"):
        run(changes, "mines")


@pytest.mark.parametrize(
    ("model_type", "model", "metric", "scorer", "unit"),
    [
        ("ridge", linear_model.Ridge(), "mape", "neg_mean_absolute_percentage_error", 100),
        ("support_vector_machine", svm.SVR(), "rmse", "neg_root_mean_squared_error", 1),
        ("multinomial_naive_bayes", naive_bayes.MultinomialNB(), "precision", "precision", 1),
    ],
)
def test_other_models_and_regression(model_type, model, metric, scorer, unit):
    is_loss = scorer.startswith("neg_")
    frame, changes = table(quantity if is_loss else classes), {"wrapper.model_type": model_type}
    changes |= {
        "evaluation.eval_function": metric,
        "wrapper.task": "regression" if is_loss else "classification",
    }
    result = run(BRIEF | changes | {"splitter.stratified": None}, frame)
    train, folds = frame.iloc[result.train_rows], model_selection.KFold(3, shuffle=True, random_state=42)
    model = make_pipeline(preprocessing.MinMaxScaler(), model)
    score = (
        unit
        * model_selection.cross_val_score(
            model, train[result.selected], train.label, cv=folds, scoring=scorer
        ).mean()
    )
    assert result.search_score == pytest.approx(abs(score))
    assert result.fitness == pytest.approx(0.8 * score - 0.2 * result.mask.mean())


@pytest.mark.filterwarnings("ignore:.*no effect")
@pytest.mark.parametrize(("task", "model_type"), [(task, name) for task in _MODELS for name in _MODELS[task]])
def test_every_model_takes_text_missing_values_and_clipping(task, model_type):
    frame = table(quantity if task == "regression" else classes)
    frame = frame.assign(a=np.where(frame.a > 0, "high", "low"), b=frame.b.mask(frame.b > 1))
    changes = {"wrapper.task": task, "wrapper.model_type": model_type, "general.splitter_type": "hold_out"}
    changes |= {"evaluation.eval_function": "mae" if task == "regression" else "accuracy"}
    changes |= {"preprocessing.winsorization": True, "preprocessing.quantiles": [0.01, 0.99]}
    experiment = Experiment(*configs(changes), "cceafs", frame)
    evaluator = experiment.goal.objective.prepare(*experiment.data[:2])
    assert np.isfinite(evaluator(np.ones((1, 12), bool)).error).all()


def test_with_any_model_a_decomposition_sees_the_files_scaling():
    changes = {"wrapper.model_type": "gaussian_naive_bayes", "normalization.method": "standard"}
    changes |= {"preprocessing.winsorization": True, "preprocessing.quantiles": [0.1, 0.9]}
    experiment = Experiment(*configs(changes), "ccfc", table())
    X = table().to_numpy()[experiment.data.train, :-1]
    expected = preprocessing.scale(np.clip(X, *np.quantile(X, [0.1, 0.9], axis=0)))
    seen = experiment.goal.prepare(experiment.data, 0).table.values
    np.testing.assert_allclose(seen - seen.mean(axis=0), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*no effect")
def test_a_frames_question_marks_are_missing_and_its_test_rows_need_no_fold():
    is_train = np.arange(120) < 90
    frame = table().assign(Subset=np.where(is_train, "train", "test"), fold=np.where(is_train, 1, np.nan))
    frame = frame.assign(a=["?", *map(str, frame.a[1:])], Fold=frame.b)
    data = Experiment(
        *configs({"splitter.preset": True, "preprocessing.drop_na": True}), "cceafs", frame
    ).data
    assert (len(data.train), len(data.test)) == (89, 30)
    assert list(data.X.select_dtypes("number")) == [*"lkjihgfedcba", "Fold"]
    assert frame.a[0] == "?"


@pytest.mark.filterwarnings("ignore:.*no effect")
def test_sizes_for_a_number_of_groups_that_the_algorithm_decides():
    changes = {"coevolution.subpop_sizes": [9] * 4}
    assert Experiment(*configs(changes), "ccilfg", table()).method.settings["subpopulation_sizes"] == [9]
    changes = {"decomposition.method": "clustering", "decomposition.clustering_model_type": "k_means"}
    changes |= {"coevolution.subpop_sizes": [9, 7], "coevolution.n_subcomps": None}
    with pytest.warns(UserWarning, match="all take the first"):
        assert Experiment(*configs(changes), "ccpstfg", table()).method.settings["subpopulation_sizes"] == [9]


def test_the_keys_that_pyccea_never_reads_are_honoured():
    changes = {
        "optimizer.method": "DE",
        "optimizer.scaling_factor": 0.5,
        "optimizer.crossover_probability": 0.7,
    }
    changes |= {
        "optimizer.encoding": "angle_modulation",
        "collaboration.method": "elite",
        "collaboration.sample_size": 2,
    }
    changes |= {"evaluation.fitness_function": "distance", "evaluation.weights": [0.7, 0.2, 0.1]}
    with pytest.warns(
        UserWarning, match="no effect here: optimizer.selection_method, optimizer.mutation_rate"
    ):
        experiment = Experiment(*configs(changes), "cceafs", table())
    expected = {
        "optimizer": "de_angle",
        "scaling": 0.5,
        "crossover_probability": 0.7,
        "partner": "elite",
        "partner_pool": 2,
    }
    assert expected.items() <= experiment.method.settings.items()
    assert experiment.goal.objective.distance_weights == (0.7, 0.2, 0.1)
    assert experiment.goal.fitness(0.25) == 0.75


def test_keys_without_effect_are_reported():
    changes = {"general.splitter_type": "leave_one_out", "wrapper.cache_size": 9, "wrapper.author": "me"}
    with pytest.warns(UserWarning, match="no effect"):
        experiment = Experiment(*configs(changes | {"decomposition.drop": True}), "cceafs", table())
    assert set(experiment.ignored_keys) == {
        *("splitter.kfolds", "splitter.stratified", "evaluation.eval_mode"),
        *("wrapper.cache_size", "wrapper.author", "decomposition.drop"),
    }


def test_the_exclusive_bounds_of_ccpstfg():
    changes = {"decomposition.method": "clustering", "decomposition.clustering_model_type": "k_means"}
    changes |= {"decomposition.max_n_clusters": 5, "decomposition.drop": True, "coevolution.n_subcomps": None}
    settings = Experiment(*configs(changes), "ccpstfg", table()).method.settings
    expected = {"max_subcomponents": 4, "max_components": 29, "max_removal_quantile": 0.5, "allocate": False}
    assert expected.items() <= settings.items()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"optimizer.mutaton_rate": 0.1},
            r"search.toml: .*optimizer.mutaton_rate. Did you mean optimizer.mutation_rate",
        ),
        ({"general.kfolds": 5}, r"data.toml: .*general.kfolds. Did you mean splitter.kfolds"),
        ({"colaboration.method": "best"}, r"Did you mean collaboration.method"),
        ({"splitter.kfolds": "10"}, r"data.toml: splitter.kfolds must be a whole number"),
        ({"splitter.preset": 0}, r"data.toml: splitter.preset must be one of true, false"),
        ({"splitter.preset": True}, r"data.toml: splitter.preset is true, but .* 'subset'"),
        ({"splitter.kfolds": 90}, r"data.toml: splitter.kfolds is 90 and splitter.stratified"),
        (
            {"wrapper.model_type": "multinomial_naive_bayes", "normalization.method": "standard"},
            r"search.toml: wrapper.model_type .* normalization.method .*data.toml",
        ),
        ({"splitter.test_ratio": 1}, r"data.toml: splitter.test_ratio"),
        ({"coevolution.subpop_sizes": 30}, r"search.toml: coevolution.subpop_sizes must be a list"),
        (
            {"coevolution.subpop_sizes": [9, 9]},
            r"search.toml: coevolution.subpop_sizes has 2 entries, but there are 4",
        ),
        ({"coevolution.subcomp_sizes": [6, 6]}, r"search.toml: .*not both"),
        (
            {"coevolution.subcomp_sizes": [6, 5], "coevolution.n_subcomps": None},
            r"search.toml: coevolution.subcomp_sizes add up to 11, but 12",
        ),
        ({"coevolution.max_gen": None}, r"search.toml: the key coevolution.max_gen is missing"),
        ({"optimizer.tournament_sample_size": 31}, r"search.toml: For optimizer.tournament_sample_size"),
        (
            {"evaluation.weights": [0.8, 0.3]},
            r"search.toml: evaluation.weights must be 2 numbers that add up to 1",
        ),
        ({"evaluation.eval_function": "mae"}, r"search.toml: for classification, evaluation.eval_function"),
    ],
)
def test_a_fault_is_named_with_its_file_and_key(changes, message, tmp_path, capsys):
    assert main(files(tmp_path, changes)) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert re.search(message, line)


def test_broken_and_swapped_files(tmp_path, capsys):
    command = files(tmp_path)
    assert main([command[0], command[2], command[1], *command[3:]]) == 2
    assert "The data file comes first" in capsys.readouterr().err
    (tmp_path / "data.toml").write_text("[general]\nverbose = True\nseed = 1\n", encoding="utf-8-sig")
    assert main(command) == 2
    assert re.search(r"data.toml: it is not valid TOML.*line 2.*verbose = True", capsys.readouterr().err)
