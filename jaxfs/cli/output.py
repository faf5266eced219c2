"""What the commands that choose columns write."""

import json
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd

from jaxfs import Result
from jaxfs._utils.files import write_whole
from jaxfs._utils.text import for_spreadsheets, with_nulls

Summary = dict[str, object]


def claim(folder: Path | None) -> None:
    """Before the work, so that none is lost to a folder that cannot take it."""
    if folder is None:
        return
    if folder.is_file():
        raise ValueError(f"{str(folder)!r} is a file. Name a new folder for --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        problem = f"The folder {str(folder)!r} cannot be written: {error.strerror}."
        raise ValueError(f"{problem} Name another for --out.") from error
    check_free(folder, "[!.]*")


def check_free(folder: Path, *patterns: str) -> None:
    """Nothing is overwritten, even if another command has written there meanwhile."""
    if taken := [path.name for pattern in patterns for path in folder.glob(pattern)]:
        raise ValueError(
            f"The folder {str(folder)!r} is not empty: it holds {taken[0]!r}. Name a new one for --out."
        )


def as_json(summary: Summary, indent: int | None = None) -> str:
    return json.dumps(with_nulls(summary), indent=indent)


def write(folder: Path, summary: Summary, reduced: pd.DataFrame, result: Result) -> None:
    if reduced.index.dtype.kind == "O":
        reduced = reduced.reset_index(names="", allow_duplicates=True)
    front = result.pareto_front.to_frame()
    front["selected"] = [_printable_json(names) for names in front.selected]
    texts = {
        "summary.json": as_json(summary, indent=2) + "\n",
        "selected.csv": for_spreadsheets(reduced).to_csv(index=False),
        "front.csv": front.to_csv(index=False),
    }
    check_free(folder, "result.json", *texts)
    result.save(folder / "result.json")
    for name, text in texts.items():
        write_whole(folder / name, text)


def _printable_json(names: list[str]) -> str:
    """Letters of any script stay as they are, and all control characters are escaped."""
    return "".join(
        c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(names, ensure_ascii=False)
    )
