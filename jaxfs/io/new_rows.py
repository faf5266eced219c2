"""The columns that a model needs, from a file that may hold any others, and no target."""

import difflib
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.io.columns import find_column, find_spellings
from jaxfs.io.formats.source import Source, source_of, without_flags
from jaxfs.io.read import File, read_features, read_turned

_NUMBERED = re.compile(r"column (\d+)")


def read_new_rows(
    path: File,
    names: list[str],
    codes: list[str],
    targets: Sequence[str],
    width: int,
    row_labels: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Other columns go unchecked. The model's own table had these `targets`, and `width` numbered columns."""
    source = source_of(path, codes=[*codes, *filter(None, [row_labels])], **options)
    loaded, _ = read_turned(replace(source, needed=names), [])
    if loaded.lists_entries:  # and so shows no column that is 0 in every row
        zeros = {name: 0.0 for name in names if _NUMBERED.fullmatch(name) and name not in loaded.frame}
        loaded = loaded._replace(frame=loaded.frame.assign(**zeros))
    elif all(map(_NUMBERED.fullmatch, names)):
        _check_numbering(loaded.frame.columns, names, targets, width, source)
    if (numbers := loaded.row_numbers) is not None:
        blank = pd.RangeIndex(numbers[0], numbers[-1]).difference([*numbers, *source.skip_rows]).tolist()
        if blank:
            warnings.warn(f"Blank rows of {source.name} get no prediction: {listing(blank)}.", stacklevel=3)
    found = _find(loaded.frame.columns, names, source)
    frame = loaded.frame
    if row_labels is not None:
        frame = frame.set_axis(pd.Index(frame[find_column(frame.columns, row_labels, "--row-labels")]))
    features = loaded._replace(frame=frame[found].set_axis(names, axis=1))
    with without_flags("--drop", "--nominal"):
        return read_features(features, codes, source)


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


def _check_numbering(
    columns: pd.Index, names: list[str], targets: Sequence[str], width: int, source: Source
) -> None:
    """Without its target, a file with no header gives other columns under the same numbers."""
    if not 0 < last_number(targets) < last_number(names) or not all(map(_NUMBERED.fullmatch, columns)):
        return
    problem = f"The model's table had no header, and its target was {targets[0]}."
    remedy = f"give it a header with the names {listing(names, 20)}"
    if last_number(columns) < width:
        raise ValueError(
            f"{problem} {source.name} has fewer columns, so their numbers may have moved: {remedy}."
        )
    warnings.warn(
        f"{problem} If {source.name} lacks that column, the predictions are wrong: {remedy}.", stacklevel=4
    )
