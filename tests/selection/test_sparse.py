"""Large sparse tables: screening, the models of `assess`, and files. The limits are lowered, to be quick."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.naive_bayes import BernoulliNB

from jaxfs import KNN, FeatureSelector, Linear, Result, Wrapper, assess, read_table
from jaxfs.cli import main
from jaxfs.core.function import as_evaluator
from jaxfs.data import sparse as limits
from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse import SparseTable, as_sparse_frame, is_sparse, with_dense
from jaxfs.data.target import encode_target
from jaxfs.driver.limits import resolve_space
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.selection.procedure import Procedure
from jaxfs.selection.screening import Screen

N_ROWS, N_COLUMNS, PLANTED = 120, 300, [7, 250]
NAMES = [f"x{j}" for j in range(N_COLUMNS)]
RNG = np.random.default_rng(0)
CELLS = RNG.uniform(1, 2, (N_ROWS, N_COLUMNS)).round(3) * (RNG.random((N_ROWS, N_COLUMNS)) < 0.08)
CELLS[:, PLANTED] = RNG.random((N_ROWS, 2)) < 0.3
X, Y = sparse.csr_matrix(CELLS), CELLS[:, PLANTED].any(axis=1).astype(int)
FRAME = as_sparse_frame(X.tocsc(), pd.RangeIndex(N_ROWS), NAMES)
TRAIN, TEST = np.arange(90), np.arange(90, N_ROWS)


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_CELLS", 1000)
    monkeypatch.setattr(limits, "_FEWEST_SURVIVORS", 12)
    monkeypatch.setattr(limits, "_MOST_SURVIVORS", 12)


@pytest.mark.parametrize("y", [Y, np.arange(N_ROWS) % 3, 1e9 + CELLS[:, :2] @ [1, 2]])
def test_relevance_is_the_weighted_squared_correlation(y):
    weights, target = np.linspace(1, 3, len(TRAIN)), encode_target(y[TRAIN], len(TRAIN))
    columns = np.eye(len(target.classes))[target.values].T if target.classes else target.values[None]
    covariance = np.cov(CELLS[TRAIN].T, columns, aweights=weights)
    with np.errstate(invalid="ignore"):
        correlations = covariance**2 / np.outer(covariance.diagonal(), covariance.diagonal())
    expected = np.nan_to_num(correlations[:N_COLUMNS, N_COLUMNS:]).sum(axis=1)
    for table in X, FRAME:
        np.testing.assert_allclose(
            SparseTable.if_large(table).relevance(TRAIN, target, weights), expected, atol=1e-6
        )


@pytest.mark.parametrize("table", [X, FRAME, FRAME.assign(x0=np.where(np.arange(N_ROWS) % 2, "a", "b"))])
@pytest.mark.parametrize("objective", [None, Wrapper(BernoulliNB(), cv=2)])
def test_the_result_is_over_all_columns(table, objective, tmp_path):
    if objective and hasattr(table, "x0") and not is_sparse(table).all():
        table = table.assign(x0=np.arange(N_ROWS) % 2)
    seen = []
    selector = FeatureSelector(
        "exhaustive", objective, max_features=2, random_state=0, callback=seen.append
    ).fit(table, Y)
    selector.result_.save(tmp_path / "result.json")
    for result in selector.result_, Result.load(tmp_path / "result.json"), seen[-1]:
        assert result.selected == result.front[2].selected == ["x7", "x250"]
        assert N_COLUMNS - 13 <= result.n_screened_out <= N_COLUMNS - 12
        assert sorted(result.ranking) == [1, *range(1, N_COLUMNS)]
    assert selector.transform(table).shape == (N_ROWS, 2)


def test_kept_columns_feature_groups_and_costs_survive():
    costs = np.where(np.arange(N_COLUMNS) == 250, 50.0, 1.0)
    options = {"keep": ["x3"], "feature_groups": {"pair": [7, 299]}, "feature_costs": costs, "max_cost": 2}
    result = (
        FeatureSelector("exhaustive", KNN(25, scoring="brier", nominal=[7, 100]), random_state=0, **options)
        .fit(X, Y)
        .result_
    )
    assert (result.selected, result.cost) == (["x3", "x7", "x299"], 2)


def test_a_nominal_column_is_screened_by_its_best_category():
    codes = np.where(Y, 1, np.arange(N_ROWS) % 2 * 2)  # as a number, it is not correlated with Y
    dataset = Dataset.of(sparse.csr_matrix(np.column_stack([CELLS, codes])), Y, nominal=[N_COLUMNS])
    screen = Screen.of(dataset, resolve_space(dataset.names))
    assert screen.relevance[-1] == pytest.approx(2)  # a correlation of 1 with each class
    assert screen.survives[-1]


def test_survivors_may_all_be_free():
    selector = FeatureSelector(
        "exhaustive", max_features=2, feature_costs=np.eye(N_COLUMNS)[100], max_cost=0.5, random_state=0
    )
    result = selector.fit(X, Y).result_
    assert (result.selected, result.cost, result.pareto_front.knee().error) == (["x7", "x250"], 0, 0)


def test_a_users_own_objective_gets_the_table_as_it_is():
    class Own:
        def prepare(self, X, y, groups, random_state):
            return as_evaluator(
                lambda masks: 1.0 * np.asarray(masks) @ -np.ravel(X.getnnz(axis=0)), N_COLUMNS, 30
            )

    result = FeatureSelector("exhaustive", Own(), max_features=1).fit(X, Y).result_
    assert (result.mask.argmax(), result.n_screened_out) == (X.getnnz(axis=0).argmax(), 0)


def test_any_name_can_be_made_dense():
    frame = FRAME.iloc[:, :3].set_axis(["self", 1, "other"], axis=1)
    assert is_sparse(with_dense(frame, ["self", 1])).tolist() == [False, False, True]
    assert is_sparse(frame).all()


def test_screening_learns_nothing_from_held_out_rows():
    noise, changed = np.arange(N_ROWS) % 2, CELLS.copy()
    changed[TEST, :40] = 9 * noise[TEST, None]
    selector = FeatureSelector("exhaustive", max_features=2, random_state=0)
    first, second = (
        next(each.select([each.dataset.take(TRAIN)])).search
        for each in (Procedure.of(selector, sparse.csr_matrix(cells), noise) for cells in (CELLS, changed))
    )
    np.testing.assert_array_equal(first.ranking, second.ranking)
    weighted = selector.fit(sparse.csr_matrix(changed), noise, sample_weight=np.arange(N_ROWS) < 90)
    np.testing.assert_array_equal(weighted.ranking_, first.ranking)


@pytest.mark.parametrize("objective", [KNN(scoring="brier", clip_outliers=False), Linear(scoring="brier")])
def test_all_features_score_in_sparse_form_as_in_dense(objective):
    kinds = np.where(np.arange(N_ROWS) % 3, "a", "b")
    dense, mask = pd.DataFrame(CELLS, columns=NAMES).assign(x0=kinds), np.ones(N_COLUMNS, bool)
    scorer, other = (
        ModelScorer(Dataset.of(each, Y), objective, "brier", None) for each in (FRAME.assign(x0=kinds), dense)
    )
    model, tested, _ = scorer.trial(scorer.dataset.take(TRAIN), TEST, mask)
    assert sparse.issparse(model[0].transform(tested))
    np.testing.assert_allclose(model.predict_proba(tested.X), model.predict_proba(tested))
    found, expected = (each.fold_scores([(TRAIN, TEST)], mask, False) for each in (scorer, other))
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_assess_finds_the_planted_columns_in_every_fold():
    report = assess(FeatureSelector("exhaustive", max_features=2, random_state=0), X, Y, cv=4)
    assert report.masks[:, PLANTED].all()
    assert report.test_score == 1 > report.all_features_score


def test_a_checkpoint_resumes_with_screening_or_without_as_it_was_made(tmp_path):
    for name, first in {"unscreened": CELLS, "screened": X}.items():
        selector = FeatureSelector("exhaustive", max_features=1, random_state=0, checkpoint=tmp_path / name)
        before, after = selector.fit(first, Y).result_, selector.fit(X, Y).result_
        assert (after.selected, after.n_screened_out) == (before.selected, before.n_screened_out)
        assert bool(after.n_screened_out) == (name == "screened")


def test_what_cannot_be_made_dense_is_refused_with_its_size():
    huge, y = sparse.eye(40_000, 100_000, format="csr"), np.arange(40_000) % 2
    with pytest.raises(ValueError, match=r"32 GB.*FeatureSelector screens"):
        KNN().prepare(huge, y)
    with pytest.raises(ValueError, match=r"16 GB.*keep"):
        FeatureSelector(keep=range(50_000)).fit(huge, y)


def test_infinity_is_refused_by_its_column():
    with pytest.raises(ValueError, match="'x9' holds infinity"):
        FeatureSelector().fit(sparse.csr_matrix(np.where(np.arange(N_COLUMNS) == 9, np.inf, CELLS)), Y)


def write_arff(path):
    lines = ["@relation r", *(f"@attribute {name} numeric" for name in NAMES[:-1])]
    lines[1 + PLANTED[0]] = "@attribute x7 {0,1}"
    lines += ["@attribute x299 numeric", "@attribute class {no,yes}", "@data"]
    for row, label in zip(CELLS, Y, strict=True):
        cells = [f"{j} {row[j]:g}" for j in np.flatnonzero(row)] + [f"{N_COLUMNS} yes"] * label
        lines.append("{" + ", ".join(cells) + "}")
    path.write_text("\n".join(lines))


WRITERS = {
    "table.svm": lambda path: dump_svmlight_file(X, Y, str(path), zero_based=False),
    "table.mat": lambda path: io.savemat(path, {"X": X, "Y": Y}),
    "table.arff": write_arff,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_stays_sparse_and_only_its_stored_cells_count(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    frame, y = read_table(path, max_cells=2 * X.nnz)
    assert is_sparse(frame).all()
    np.testing.assert_array_equal(frame.to_numpy(), CELLS)
    np.testing.assert_array_equal(pd.factorize(y, sort=True)[0], Y)
    with pytest.raises(ValueError, match="--max-cells"):
        read_table(path, max_cells=X.nnz // 2)


def test_the_command_selects_from_a_sparse_file(tmp_path, capsys):
    WRITERS["table.svm"](path := tmp_path / "table.svm")
    flags = ["--algorithm", "exhaustive", "--max-features", "2", "--outer-cv", "4", "--nominal", "column 8"]
    assert main(["select", str(path), *flags, "--json", "--quiet", "--out", str(tmp_path / "out")]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["selected"], summary["n_rows_used"]) == (["column 8", "column 251"], N_ROWS)
    assert summary["n_screened_out"] == N_COLUMNS - 13
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "out/selected.csv").iloc[:, :2], CELLS[:, PLANTED])
