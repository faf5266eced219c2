import tracemalloc

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from conftest import TABLES
from helpers import classes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse
from sklearn import datasets
from sklearn.utils import Bunch

import jaxfs
from jaxfs import read_table
from jaxfs.cli import main

WORDS = ["red", "dark blue", "a,b", "x;y", "grün", "it's", "=1+1"]


def write_arff(table, path, dense=True):
    def spelt(cell):
        return "?" if pd.isna(cell) else f'"{cell}"' if isinstance(cell, str) else str(cell)

    lines = ["% A comment", "@RELATION 'a table'"]
    for name, column in table.items():
        values = "{" + ",".join(map(spelt, column.dropna().unique())) + "}"
        lines.append(f"@ATTRIBUTE '{name}' {values if column.dtype.kind == 'O' else 'integer'}")
    rows = [
        [spelt(c) if dense else f"{j} {spelt(c)}" for j, c in enumerate(row) if dense or c != 0]
        for row in table.to_numpy()
    ]
    lines += ["@DATA", *(",".join(row) if dense else "{" + ", ".join(row) + "}" for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def to_text(**options):
    return lambda table, path: table.to_csv(path, **{"index": False} | options)


def arrays(table):
    return table.iloc[:, :-1].to_numpy(), table.target.to_numpy()


WITH_TEXT = {
    "t.csv": to_text(),
    "t.csv.gz": to_text(index=True),
    "t.tsv": to_text(sep="\t", na_rep="NA", lineterminator="\r\n"),
    "german.csv": to_text(sep=";", decimal=",", encoding="utf-8-sig"),
    "t.txt": to_text(sep=" ", na_rep="?"),
    "t.parquet": lambda table, path: table.to_parquet(path),
    "t.xlsx": lambda table, path: table.replace("=1+1", " =1+1").to_excel(path, index=False),
    "dense.arff": write_arff,
    "sparse.arff": lambda table, path: write_arff(table, path, dense=False),
}
WITHOUT_NAMES = {
    "t.data": to_text(header=False),
    "t.mat": lambda table, path: io.savemat(path, dict(zip("XY", arrays(table), strict=True))),
    "t.npz": lambda table, path: np.savez(path, **dict(zip("Xy", arrays(table), strict=True))),
    "libsvm": lambda table, path: datasets.dump_svmlight_file(*arrays(table), str(path), zero_based=False),
}
FORMS = WITH_TEXT | WITHOUT_NAMES


def random_table(seed, with_text):
    rng = np.random.default_rng(seed)
    n_rows, columns = rng.integers(8, 40), {}
    for j in range(rng.integers(1, 7)):
        kinds = [rng.normal(size=n_rows) * 10.0 ** rng.integers(-6, 9), rng.integers(-2, 3, n_rows)]
        column = pd.Series([*kinds, rng.choice(WORDS, n_rows)][rng.integers(2 + with_text)])
        columns[f"größe {j}"] = column.mask((rng.random(n_rows) < 0.1 * with_text) & (column.index > 0))
    return pd.DataFrame(columns | {"target": np.arange(n_rows) % 3 - 1})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=20)
@given(seed=st.integers(0, 10**6))
def test_a_random_table_reads_back_the_same(tmp_path_factory, name, seed):
    table, path = random_table(seed, name in WITH_TEXT), tmp_path_factory.getbasetemp() / name
    FORMS[name](table, path)
    X, y = read_table(path)
    assert y.tolist() == table.pop("target").tolist()
    assert list(X) == (
        list(table) if name in WITH_TEXT else [f"column {j + 1}" for j in range(table.shape[1])]
    )
    for (_, found), (_, written) in zip(X.items(), table.items(), strict=True):
        if written.dtype.kind == "O":
            assert found.astype(object).fillna("").tolist() == written.fillna("").tolist()
        else:
            np.testing.assert_allclose(found, written, rtol=1e-11)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("damage", ["empty", "truncated", "binary", "no rows"])
def test_a_damaged_file_gets_one_line_and_a_failing_status(tmp_path, capsys, name, damage):
    table, path = pd.DataFrame(classes()[0]).add_prefix("x").assign(target=classes()[1]), tmp_path / name
    if damage != "no rows" or name != "libsvm":
        FORMS[name](table[:0] if damage == "no rows" else table, path)
    whole = path.read_bytes() if path.exists() else b""
    cut = whole.rfind(b":") + 1 if name == "libsvm" else len(whole) - 100
    contents = {"empty": b"", "truncated": whole[:cut], "binary": np.random.default_rng(0).bytes(999)}
    path.write_bytes(contents.get(damage, whole))
    assert main(["select", str(path)]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert name in line


@pytest.mark.parametrize("name", FORMS)
def test_a_table_past_a_limit_is_refused_until_it_is_raised(tmp_path, name):
    FORMS[name](pd.DataFrame(classes()[0]).add_prefix("x").assign(target=classes()[1]), tmp_path / name)
    for option, flag in [({"max_cells": 1000}, "--max-cells"), ({"max_columns": 11}, "--max-columns")]:
        with pytest.raises(ValueError, match=flag):
            read_table(tmp_path / name, **option)
    assert read_table(tmp_path / name, max_cells=1700, max_columns=14)[0].shape == (120, 12)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.npz", "t.arff"])
def test_long_text_counts_against_the_limit(tmp_path, name):
    table, path = pd.DataFrame({"note": "long" * 5000, "target": np.arange(100) % 2}), tmp_path / name
    if name == "t.npz":
        np.savez_compressed(path, X=table.to_numpy(str))
    elif name == "t.arff":
        header = "@relation r\n@attribute note string\n@attribute target real\n@data\n"
        path.write_text(header + table.to_csv(header=False, index=False))
    else:
        (table.to_parquet if name == "t.parquet" else table.to_csv)(path, index=False)
    with pytest.raises(ValueError, match=r"bytes.*--max-cells"):
        read_table(path, max_cells=10_000)
    assert len(read_table(path, max_cells=10**7)[0]) == 100


@pytest.mark.parametrize("index", [2_000_000_000, 20_000_000_000])
def test_a_small_file_that_names_a_huge_column_takes_no_memory(tmp_path, index):
    (tmp_path / "huge.svm").write_text(f"1 1:1 {index}:1\n-1 2:1\n")
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"huge.svm"):
        read_table(tmp_path / "huge.svm")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**7


def test_nothing_is_unpickled(tmp_path):
    class Witness:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    np.savez(tmp_path / "t.npz", X=np.array([[Witness()]]), y=[1])
    pd.to_pickle(Witness(), tmp_path / "t.pkl")
    for name in ("t.npz", "t.pkl"):
        with pytest.raises(ValueError, match="pickle"):
            read_table(tmp_path / name)
    assert not (tmp_path / "unpickled").exists()


def test_keel_names_its_own_target(tmp_path):
    header = "@relation r\n@attribute kind{b, a}\n@attribute x real[0.0, 9]\n@attribute class integer [1,3]\n"
    (tmp_path / "t.dat").write_text(
        header + "@inputs x, class\n@outputs kind\n@data\na, 1.5, 1\nb, <null>, 3\n"
    )
    X, y = read_table(tmp_path / "t.dat")
    np.testing.assert_array_equal(X, [[1.5, 1], [np.nan, 3]])
    assert (y.tolist(), list(y.cat.categories)) == (["a", "b"], ["b", "a"])


def test_matlabs_sparse_matrices_and_cells_of_words(tmp_path):
    labels = np.array(["ill", "well", "ill"], dtype=object)
    io.savemat(tmp_path / "t.mat", {"X": sparse.csc_matrix(np.eye(2, 3)), "Y": labels})
    with pytest.raises(ValueError, match="--transpose"):
        read_table(tmp_path / "t.mat")
    X, y = read_table(tmp_path / "t.mat", transpose=True)
    assert (X.to_numpy().tolist(), y.tolist()) == (np.eye(3, 2).tolist(), labels.tolist())


def test_a_workbook_with_notes_a_title_and_numbers_kept_as_text(tmp_path):
    table = pd.DataFrame({"dose": [1.5, " 2.5", "?", 4], "ill": ["yes", "no"] * 2})
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Collected in May"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Our trial"
    with pytest.raises(ValueError, match="--skip-rows 2"):
        read_table(path, sheet="data")
    with pytest.warns(UserWarning, match="sheet 'Data' .* no other holds a table"):
        assert read_table(path, skip_rows=2)[0].shape == (4, 1)
    X, y = read_table(path, sheet=2, skip_rows=2)
    np.testing.assert_array_equal(X, [[1.5], [2.5], [np.nan], [4]])
    assert y.to_dict() == {4: "yes", 5: "no", 6: "yes", 7: "no"}


def test_a_missing_library_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setattr(jaxfs.io.formats, "find_spec", lambda name: None)
    (tmp_path / "t.parquet").touch()
    with pytest.raises(ValueError, match="pip install pyarrow"):
        read_table(tmp_path / "t.parquet")


def test_openml_goes_through_scikit_learn(monkeypatch):
    def fetch(data_id, as_frame):
        frame = pd.DataFrame({"kind": ["a", "b"], "x": [data_id, 0]})
        return Bunch(frame=frame, data=frame[["x"]], target_names=["kind"])

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    X, y = read_table("openml:61")
    assert (X.x.tolist(), y.name) == ([61, 0], "kind")
    with pytest.raises(ValueError, match="--transpose does not apply"):
        read_table("openml:61", transpose=True)


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.Table.from_pandas])
def test_polars_and_arrow_frames_select_as_pandas_does(convert):
    X, y = classes()
    X = pd.DataFrame(X).add_prefix("x").assign(x1=np.where(y, "a", None), x4=np.where(X[:, 4] > 1, np.nan, 1))
    other, selector = convert(X.assign(y=y)), jaxfs.FeatureSelector("forward", max_features=2)
    reports = [
        jaxfs.assess(selector, *table, cv=2) for table in [(X, y), (other.select(list(X)), other["y"])]
    ]
    np.testing.assert_array_equal(reports[0].masks, reports[1].masks)
    assert reports[0].test_score == reports[1].test_score
    chosen = selector.fit_transform(other.select(list(X)), other["y"])
    assert chosen.shape == (120, len(selector.get_feature_names_out()))
    assert "x1" in selector.get_feature_names_out()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "options", "shape", "n_missing", "counts"),
    [
        ("hepatitis.arff", {}, (155, 19), 167, {"LIVE": 123, "DIE": 32}),
        (
            "medical-train.arff",
            {"target": "Class-4-753_0", "drop": "Class-*"},
            (333, 1449),
            0,
            {"0": 235, "1": 98},
        ),
        ("saheart.dat", {}, (462, 9), 0, {"0": 302, "1": 160}),
        ("breast-cancer-wisconsin.data", {"drop": "1"}, (699, 9), 16, {2: 458, 4: 241}),
        ("wpbc.data", {"drop": "1", "target": "2"}, (198, 33), 4, {"N": 151, "R": 47}),
        ("sat.tst", {}, (2000, 36), 0, {1: 461, 2: 224, 3: 397, 4: 211, 5: 237, 7: 470}),
        ("colon.mat", {}, (62, 2000), 0, {-1: 40, 1: 22}),
        ("heart_scale", {}, (270, 13), 0, {-1: 150, 1: 120}),
        ("winequality-red.csv", {}, (1599, 11), 0, {3: 10, 4: 53, 5: 681, 6: 638, 7: 199, 8: 18}),
        ("coimbra.xlsx", {}, (116, 9), 0, {1: 52, 2: 64}),
        ("dermatology.parquet", {"drop": "subset"}, (366, 34), 8, None),
    ],
)
def test_files_as_their_publishers_saved_them(name, options, shape, n_missing, counts):
    if not (path := TABLES.parent / "raw" / name).exists():
        pytest.skip(f"{path} is absent")
    X, y = read_table(path, **options)
    assert (X.shape, X.isna().sum().sum()) == (shape, n_missing)
    assert y.value_counts().to_dict() == counts if counts else all(kind.kind in "if" for kind in X.dtypes)


def test_an_archive_of_bytes_and_foreign_numbers(tmp_path):
    np.savez(tmp_path / "t.npz", X=np.eye(2).astype(">f8"), y=[b"ill", b"well"], feature_names=[b"a", b"b"])
    X, y = read_table(tmp_path / "t.npz")
    assert (X.to_dict("list"), y.tolist()) == ({"a": [1, 0], "b": [0, 1]}, ["ill", "well"])


def test_arrays_that_are_not_read_are_named(tmp_path):
    io.savemat(tmp_path / "t.mat", {"X": np.eye(3), "classes": [1, 2, 1]})
    with pytest.raises(ValueError, match="If 'classes' holds the labels"):
        read_table(tmp_path / "t.mat")
    io.savemat(tmp_path / "t.mat", {"data": {"X": np.eye(3)}})
    with pytest.raises(ValueError, match="data is a struct"):
        read_table(tmp_path / "t.mat")
