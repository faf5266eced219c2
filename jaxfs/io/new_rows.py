"""The columns that a model needs, from a file that may hold any others, and no target."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.data.aliases import Label
from jaxfs.io.columns import find_column, find_spellings
from jaxfs.io.formats.source import Source, source_of, without_flags
from jaxfs.io.read import File, read_features, read_turned

_NUMBERED = re.compile(r"column (\d+)")


class Layout(NamedTuple):
    """Of the model's own table."""

    width: int  # its numbered columns, if it had no header
    targets: Sequence[str]
    classes: Sequence[Label]


class NewRows(NamedTuple):
    features: pd.DataFrame
    numbers: pd.Index  # of those rows in the file
    all_numbers: pd.Index  # with those of its blank rows
    cells: pd.DataFrame  # of all its columns, unchecked

    def with_blanks(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """An empty row for each blank one, so that the predictions can be pasted beside the file."""
        if len(self.numbers) == len(self.all_numbers):
            return predictions
        labels = pd.Series(predictions.index, self.numbers, object).reindex(self.all_numbers)
        exact = {name: object for name, dtype in predictions.dtypes.items() if dtype.kind in "iub"}
        padded = predictions.astype(exact).set_axis(self.numbers).reindex(self.all_numbers)
        return padded if predictions.index.equals(self.numbers) else padded.set_axis(pd.Index(labels))


def read_new_rows(
    path: File,
    names: list[str],
    codes: Mapping[str, Sequence[Label]],
    layout: Layout,
    row_labels: str | None = None,
    **options: Any,
) -> NewRows:
    """Other columns go unchecked. `codes` has the categories of those that hold any."""
    wanted = [name.strip() for name in [*codes, *filter(None, [row_labels])]]
    known = {each for categories in codes.values() for each in categories} - {""}
    source = source_of(path, codes=wanted, categories=known, **options)
    source = replace(source, needed=[name.strip() for name in names])
    loaded, _ = read_turned(source, [])
    frame = loaded.frame
    if loaded.lists_entries:  # and so shows no column that is 0 in every row
        frame = frame.assign(
            **{name: 0.0 for name in names if _NUMBERED.fullmatch(name) and name not in frame}
        )
    elif all(map(_NUMBERED.fullmatch, [*names, *frame.columns])):
        _check_numbering(frame, names, layout, source)
    if row_labels is not None:
        frame = frame.set_axis(pd.Index(frame[find_column(frame.columns, row_labels, "--row-labels")]))
    cells = frame[_find(frame.columns, list(source.needed), source)].set_axis(names, axis=1)
    with without_flags("--drop", "--nominal"):
        features = read_features(loaded._replace(frame=cells), list(codes), source)
    for name, categories in codes.items():  # one may be written like a missing value, as NA is for Namibia
        is_known = cells[name].isin([each for each in categories if isinstance(each, str)]).to_numpy()
        features[name] = np.where(is_known, cells[name].astype(object), features[name].astype(object))
    if loaded.all_numbers is None or source.transpose:
        return NewRows(features, features.index, features.index, frame)
    return NewRows(features, loaded.row_numbers, loaded.all_numbers.difference(list(source.skip_rows)), frame)


def _find(columns: pd.Index, names: list[str], source: Source) -> list[str]:
    found = find_spellings(names, columns)
    if lacking := [name for name, each in zip(names, found, strict=True) if each is None]:
        nearest = difflib.get_close_matches(lacking[0], columns.difference(names), n=1, cutoff=0.85)
        hint = f" If {nearest[0]!r} is {lacking[0]!r}, rename it." if nearest else ""
        raise ValueError(f"{source.name} lacks columns that the model needs: {listing(lacking, 20)}.{hint}")
    return list(map(str, found))


def last_number(names: Iterable[str]) -> int:
    """The highest among names such as "column 7", or 0."""
    return max((int(found[1]) for name in names if (found := _NUMBERED.fullmatch(name))), default=0)


def _check_numbering(frame: pd.DataFrame, names: list[str], layout: Layout, source: Source) -> None:
    """With no header, a column that is added or left out moves the numbers of the others."""
    width, target = last_number(frame.columns), last_number(layout.targets)
    has_moved = 0 < target < last_number(names)  # if the target is left out
    if width == layout.width - bool(target) and not has_moved:
        return
    if width >= layout.width and target:
        cells = frame.get(f"column {target}", pd.Series()).dropna().astype(str).str.strip()
        classes = [str(each).removesuffix(".0") for each in layout.classes]
        if cells.str.removesuffix(".0").isin(classes).all() or (
            width == layout.width and not (classes or has_moved)
        ):
            return
    its_target = f", with the target in column {target}" * bool(target)
    raise ValueError(
        f"The model's table had no header and {layout.width} columns{its_target}. {source.name} has {width}, "
        f"and their numbers may have moved. Give it a header that names {listing(names, 20)}"
        + (f", or lay it out as that table, with column {target} empty." if target else ".")
    )
