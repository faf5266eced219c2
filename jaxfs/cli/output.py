"""What the commands that choose columns write."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from jaxfs import Result
from jaxfs._utils.text import for_spreadsheets, with_nulls

Summary = dict[str, object]


def claim(folder: Path | None) -> None:
    """Before the work, so that none is lost to a folder that cannot take it."""
    if folder and folder.is_file():
        raise ValueError(f"{str(folder)!r} is a file. Name a new folder for --out.")
    if folder and folder.exists() and any(folder.iterdir()):
        raise ValueError(f"The folder {str(folder)!r} is not empty. Name a new one for --out.")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)


def show(text: str) -> None:
    """A reader that has had enough, such as `head`, must not cost the files that are still to be written."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def as_json(summary: Summary, indent: int | None = None) -> str:
    return json.dumps(with_nulls(summary), indent=indent)


def write(folder: Path, summary: Summary, reduced: pd.DataFrame, result: Result) -> None:
    if reduced.index.dtype.kind == "O":
        reduced = reduced.reset_index(names="", allow_duplicates=True)
    with staging(folder) as unfinished:
        result.save(unfinished / "result.json")
        (unfinished / "summary.json").write_text(as_json(summary, indent=2) + "\n", encoding="utf-8")
        for_spreadsheets(reduced).to_csv(unfinished / "selected.csv", index=False)
        front = result.pareto_front.to_frame()
        front["selected"] = [json.dumps(names, ensure_ascii=False) for names in front.selected]
        front.to_csv(unfinished / "front.csv", index=False)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place for files, which are moved into the folder only once all are whole."""
    with TemporaryDirectory(prefix=".unfinished-", dir=folder) as unfinished:
        yield Path(unfinished)
        files = list(Path(unfinished).iterdir())
        if taken := [file.name for file in files if (folder / file.name).exists()]:
            raise ValueError(f"{taken[0]} has appeared in {str(folder)!r} meanwhile, so nothing was written.")
        for file in files:
            file.rename(folder / file.name)
