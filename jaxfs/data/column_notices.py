"""Notices of what would spoil a selection: columns that are no measurements, leaks, and misspelt labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.stats import rankdata

from jaxfs.core.checks import listing
from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse import is_sparse

_SAMPLE_CELLS, _SAMPLE_ROWS = 2_000_000, (100, 2000)
_SPARSE_COLUMNS = 20
_FEWEST = 10  # rows, or distinct values, from which a pattern means something
_LEAK = 0.03  # how far the target may differ between rows that are alike in one column, as a share of chance
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|mrn|identifier|(u?subj|pat)(id|no))([\W_]|$))|[a-z]I[Dd]$")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d{4}-\d\d|\d\d?:\d\d(:\d\d)?"
    r"|(\d\d?[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"[-., ]+(\d\d?,? )?\d\d(\d\d)?)([ T].*)?",
    re.IGNORECASE,
)
_SPLIT = "a split into training and test rows"
_DROP = "If so, leave such columns out (--drop)."
_ADVICE = {
    "IDs": " If rows that share one belong together, name it with --groups, or pass it as groups to fit.",
    "dates": " Dates written as text count as categories.",
}


def column_notices(dataset: Dataset) -> Iterator[str]:
    """It looks at a sample of a large table's rows, and at the fullest of its sparse columns."""
    cells = dataset.cells
    stored = is_sparse(cells.X if cells.frame is None else cells.frame)
    some = replace(dataset, allows_infinity=True)
    if stored.sum() > _SPARSE_COLUMNS:
        some = some.columns(~stored | (rankdata(-cells.n_stored, "ordinal") <= _SPARSE_COLUMNS))
    n_rows = int(np.clip(_SAMPLE_CELLS // len(some.names), *_SAMPLE_ROWS))
    rows = np.random.default_rng(0).permutation(some.n_rows)[:n_rows]
    names, values = some.names, some.take(rows).values()
    order = np.argsort(values, axis=0, kind="stable")
    steps = np.diff(np.take_along_axis(np.nan_to_num(values, nan=1e300), order, axis=0), axis=0)

    dates = cells.dates[some.features]
    kinds: dict[int, str | None] = dict.fromkeys(np.flatnonzero(dates).tolist(), "dates")
    misspelt = {"The target has labels": _spelling_variants(dataset.target.classes)}
    for j, categories in some.schema.categories.items():
        sample = categories[values[:, j].astype(int)].dropna()
        distinct = sample.unique()
        kinds[j] = _kind_of_text(names[j], distinct, len(sample))
        misspelt[f"Column {names[j]!r} has values"] = _spelling_variants(distinct)
    n_dropped = 0 if dataset.kept is None else int((~dataset.kept).sum())
    whole = ~some.nominal & ~dates & ~(np.floor(values) < values).any(axis=0)
    for j in np.flatnonzero(whole & (np.count_nonzero(steps, axis=0) >= _FEWEST - 1)).tolist():
        if j == 0 or steps[:, j].all() or values[0, j] > 19e6 or _ID_NAME.search(names[j]):
            numbers = pd.Series(some.values(slice(j, j + 1))[:, 0], name=names[j])
            kinds[j] = _kind_of_whole_numbers(numbers, j == 0, n_dropped)
    for kind in ("row numbers", "IDs", "dates", "free text", _SPLIT):
        if found := [names[j] for j in sorted(kinds) if kinds[j] == kind]:
            advice = _DROP + _ADVICE.get(kind, "")
            yield f"{columns_look(found)} like {kind}, which a search may select by luck. {advice}"
    leaks = _gives_target(order, steps == 0, dataset.target.single.values[rows], bool(dataset.target.classes))
    if found := [names[j] for j in np.flatnonzero(leaks).tolist() if not kinds.get(j)]:
        yield f"{columns_look(found)} like a leak: one alone all but gives the target. {_DROP}"
    for owner in list(filter(misspelt.get, misspelt))[:3]:
        has_marks = any(cell.endswith((".", "'")) for cell in misspelt[owner])
        way = "by a period or quotes" if has_marks else "in case or spaces"
        yield f"{owner} that differ only {way}: {listing(misspelt[owner])}. Each counts apart."


def _kind_of_text(name: str, distinct: pd.Index, n_filled: int) -> str | None:
    texts = [str(cell) for cell in distinct[:50]]
    if texts and np.mean([bool(_DATE.fullmatch(text)) for text in texts]) >= 0.8:
        return "dates"
    if {"train", "test"} <= {text.casefold() for text in texts} and len(texts) <= 3:
        return _SPLIT
    if len(distinct) < _FEWEST:
        return None
    if len(distinct) >= n_filled / 2 and np.mean([len(text.split()) for text in texts]) > 3:
        return "free text"
    is_many = len(distinct) >= (0.5 if n_filled >= 100 else 0.9) * n_filled
    return "IDs" if is_many or _ID_NAME.search(name) else None


def _kind_of_whole_numbers(column: pd.Series, is_first: bool, n_dropped: int) -> str | None:
    numbers = column.dropna()
    if numbers.between(19e6, 21e6).all() and _are_dates(numbers):
        return "dates"
    if _ID_NAME.search(column.name):
        return "IDs"
    if numbers.is_unique and float(numbers.max()) - float(numbers.min()) < 1.1 * (len(numbers) + n_dropped):
        return "row numbers"
    rises = numbers.is_unique and numbers.is_monotonic_increasing
    is_unnamed_key = column.name == "column 1" and numbers.nunique() >= 0.9 * len(numbers)
    return "IDs" if is_first and (rises or is_unnamed_key) else None


def _are_dates(numbers: pd.Series) -> bool:
    return pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce").notna().all()


def _gives_target(
    order: np.ndarray, tied: Bool[np.ndarray, "pairs d"], y: Float[np.ndarray, " n"], are_classes: bool
) -> Bool[np.ndarray, " d"]:
    """Sort the shuffled rows by each column, and compare the target between neighbours."""
    if are_classes:
        sorted_y, shares = y.astype(np.int32)[order], np.bincount(y) / len(y)
        differences, by_chance = sorted_y[1:] != sorted_y[:-1], 1 - shares @ shares
        unavoidable = int(np.count_nonzero(shares)) - 1
    else:
        ranks = rankdata(y).astype(np.float32)
        differences, by_chance, unavoidable = np.diff(ranks[order], axis=0) ** 2, 2 * ranks.var(), 0
    if by_chance * len(tied) < _FEWEST + 2 * unavoidable:
        return np.zeros(order.shape[1], dtype=bool)
    overall = (differences.sum(axis=0) - unavoidable) / len(tied)
    # Categories are in no order, so where most neighbours are equal, only those are compared.
    within_ties = (differences * tied).sum(axis=0) / np.maximum(tied.sum(axis=0), 1)
    return np.where(tied.mean(axis=0) > 0.75, within_ties, overall) < _LEAK * by_chance


def _spelling_variants(cells: Iterable[object]) -> list[str]:
    spellings = defaultdict(list)
    for cell in cells:
        if isinstance(cell, str) and len(cell) > 1:  # single letters of two cases are usually codes
            spellings[
                "".join(unicodedata.normalize("NFKC", cell).casefold().split()).strip("'").rstrip(".")
            ].append(cell)
    return next((each for each in spellings.values() if len(each) > 1), [])


def columns_look(names: list[str]) -> str:
    return f"Column {listing(names)} looks" if len(names) == 1 else f"Columns {listing(names)} look"
