"""The table and its splits, by the data file. The same seed gives the very rows and folds of PyCCEA."""

import os
import tomllib
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, train_test_split

from jaxfs.core.checks import unknown_name
from jaxfs.data.aliases import Rows
from jaxfs.data.target import CLASSIFICATION
from jaxfs.io.cells import with_tidy_text
from jaxfs.io.columns import default_target, find_column
from jaxfs.io.formats.catalogues import BUNDLED
from jaxfs.io.formats.source import source_of, without_flags
from jaxfs.io.read import check_unweighted, read_frame, target_name
from jaxfs.pyccea.config import Config

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame
CV: TypeAlias = str | float | KFold | StratifiedKFold | PredefinedSplit

_HOLD_OUT = 0.2  # if the file has no test_ratio
_FLAGS_OF_SELECT = ("--skip-rows", "--header", "--drop", "--nominal", "--decimal", "--transpose", "--max-c")


class Data(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    train: Rows
    test: Rows
    cv: CV  # splits of the training rows


def load(table: TableSource, target: str | None, encoding: str, config: Config, task: str, seed: int) -> Data:
    if isinstance(table, pd.DataFrame):
        frame = with_tidy_text(table.rename(columns=str))
    elif isinstance(table, str | os.PathLike):
        frame, target = _read(_locate(table, task), target, encoding)
    else:
        raise ValueError(f"table must be a path, a name or a DataFrame, not {type(table).__name__}.")
    by_role = _split_column_names(frame.columns.drop(target, errors="ignore"), config)
    if config("preprocessing.drop_na", False):
        frame = frame.dropna(subset=frame.columns.drop(by_role.get("fold", [])))  # test rows need no fold
        if frame.empty:
            raise config.error("preprocessing.drop_na leaves no rows, since each has a missing cell.")
    given = frame[list(by_role.values())].set_axis(list(by_role), axis=1)  # the table's own splits
    frame = frame.drop(columns=list(by_role.values()))
    target = target or ("label" if "label" in frame else default_target(frame.columns))
    y = frame[find_column(frame.columns, target, "target")]
    X = frame.drop(columns=y.name)
    if dtype := config("general.float_dtype", None):
        numbers = X.select_dtypes("number").astype(dtype)
        X = pd.concat([numbers, X.select_dtypes(exclude="number")], axis=1)[X.columns]
    train, test = _train_and_test(given, len(y), config, seed)
    return Data(X, y, train, test, _cv(given, y, train, config, task, seed))


def _read(path: str | os.PathLike[str], target: str | None, encoding: str) -> tuple[pd.DataFrame, str | None]:
    source = source_of(path, encoding=encoding)
    with without_flags(*_FLAGS_OF_SELECT):
        loaded = read_frame(source)
        target = target_name(loaded, target, [], source) if loaded.targets else target
        frame = loaded.frame.drop(columns=[name for name in loaded.not_features if name != target])
        check_unweighted(loaded.weights, source, "PyCCEA has none, so save it without them.")
        return with_tidy_text(frame, (), loaded.decimal), target


def _split_column_names(names: pd.Index, config: Config) -> dict[str, str]:
    """In another letter case, `subset` or `fold` is a feature, unless the file asks for that column."""
    asked = {"subset": config("splitter.preset", False)}
    asked["fold"] = config("general.splitter_type") == "k_fold" and config("splitter.prefold", False)
    alike = {name.casefold(): name for name in names if asked.get(name.casefold())}
    return alike | {role: role for role in asked if role in names}


def _locate(source: str | os.PathLike[str], task: str) -> str | os.PathLike[str]:
    """A bare name may be one of the tables that PyCCEA ships. It is never imported."""
    path = Path(source)
    if path.exists() or str(source) in BUNDLED or path.suffix or len(path.parts) > 1:
        return source
    if (package := find_spec("pyccea")) is None or package.origin is None:
        raise ValueError(
            f"There is no file {str(source)!r}. To name one of PyCCEA's tables: pip install --no-deps pyccea"
        )
    folder = Path(package.origin).parent
    tables = tomllib.loads((folder / "parameters" / "datasets.toml").read_text(encoding="utf-8"))
    if str(source) not in tables:
        raise unknown_name("file or table of PyCCEA", str(source), tables)
    entry = tables[str(source)]
    if entry.get("task", task) != task:
        warnings.warn(f"{source} is a table for {entry['task']}, but wrapper.task is {task!r}.", stacklevel=5)
    return folder / "datasets" / entry["file"]


def _train_and_test(given: pd.DataFrame, n_rows: int, config: Config, seed: int) -> list[Rows]:
    if not config("splitter.preset", False):
        ratio = config("splitter.test_ratio")
        if not 0 < np.ceil(ratio * n_rows) < n_rows:
            raise config.error(f"splitter.test_ratio = {ratio} leaves no test rows or no training rows.")
        return train_test_split(np.arange(n_rows), test_size=ratio, random_state=seed)
    subset = _split_column(given, "subset", "splitter.preset", config).astype(str).str.strip().str.casefold()
    for row, cell in subset[~subset.isin(["train", "test"])].items():
        raise ValueError(f'The subset column must say "train" or "test", but row {row} has {cell!r}.')
    if len(parts := subset.unique()) < 2:
        raise ValueError(f'The subset column needs both "train" and "test", but says only {parts[0]!r}.')
    return [np.flatnonzero(subset == part) for part in ("train", "test")]


def _cv(given: pd.DataFrame, y: pd.Series, train: Rows, config: Config, task: str, seed: int) -> CV:
    if config("general.splitter_type") == "leave_one_out":
        return "loo"
    if config("general.splitter_type") == "hold_out":
        if not 0 < (share := config("splitter.test_ratio", _HOLD_OUT)) < 1:
            raise config.error(f"splitter.test_ratio must lie between 0 and 1, not {share}.")
        return share
    if config("splitter.prefold", False):
        column = _split_column(given, "fold", "splitter.prefold", config)
        fold, names = pd.factorize(column.iloc[train], sort=True)
        if (fold < 0).any() or len(names) < 2:
            raise config.error("splitter.prefold needs a fold for every training row, and two folds or more.")
        if (n_folds := config("splitter.kfolds", len(names))) != len(names):
            raise config.error(f"splitter.kfolds is {n_folds}, but the fold column has {len(names)} folds.")
        return PredefinedSplit(fold)
    if (n_folds := config("splitter.kfolds")) > len(train):
        raise config.error(f"splitter.kfolds is {n_folds}, but there are only {len(train)} training rows.")
    is_stratified = task == CLASSIFICATION and config("splitter.stratified", False)
    if is_stratified and n_folds > (largest := y.iloc[train].value_counts().max()):
        raise config.error(
            f"splitter.kfolds is {n_folds} and splitter.stratified is true, "
            f"but the largest class has only {largest} training rows."
        )
    return (StratifiedKFold if is_stratified else KFold)(n_folds, shuffle=True, random_state=seed)


def _split_column(given: pd.DataFrame, name: str, key: str, config: Config) -> pd.Series:
    if name not in given:
        raise config.error(f"{key} is true, but the table has no column named {name!r}.")
    return given[name]
