"""What the commands that choose columns write, and the flags for that."""

import argparse
import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import jaxfs
from jaxfs._utils.text import for_spreadsheets

INTERRUPTED = 130


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object and nothing else on standard output")
    add("--out", type=Path, metavar="DIR", help="write the results to a new or empty folder")
    add("--quiet", action="store_true", help="show no progress")


def claim(folder: Path | None) -> None:
    """Before the work, so that none is lost to a folder that cannot take it."""
    if folder and folder.is_file():
        raise ValueError(f"{str(folder)!r} is a file. Name a new folder for --out.")
    if folder and folder.exists() and any(folder.iterdir()):
        raise ValueError(f"The folder {str(folder)!r} is not empty. Name a new one for --out.")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)


def as_json(summary: dict[str, Any], indent: int | None = None) -> str:
    undefined = [
        name for name, value in summary.items() if isinstance(value, float) and not math.isfinite(value)
    ]
    return json.dumps(summary | dict.fromkeys(undefined), indent=indent)


def write(
    folder: Path,
    summary: dict[str, Any],
    reduced: pd.DataFrame,
    result: jaxfs.Result,
    report: jaxfs.Assessment | None = None,
) -> None:
    """The files are moved into the folder only once all are whole."""
    with TemporaryDirectory(prefix=".unfinished-", dir=folder) as unfinished:
        _write(Path(unfinished), summary, reduced, result, report)
        files = list(Path(unfinished).iterdir())
        if taken := [file.name for file in files if (folder / file.name).exists()]:
            raise ValueError(f"{taken[0]} has appeared in {str(folder)!r} meanwhile, so nothing was written.")
        for file in files:
            file.rename(folder / file.name)


def _write(
    folder: Path,
    summary: dict[str, Any],
    reduced: pd.DataFrame,
    result: jaxfs.Result,
    report: jaxfs.Assessment | None,
) -> None:
    from matplotlib.figure import Figure

    if reduced.index.dtype.kind == "O":
        reduced = reduced.reset_index(names="", allow_duplicates=True)
    result.save(folder / "result.json")
    (folder / "summary.json").write_text(as_json(summary, indent=2) + "\n", encoding="utf-8")
    for_spreadsheets(reduced).to_csv(folder / "selected.csv", index=False)
    plots = {
        "convergence": result.plot_convergence,
        "front": result.plot_front,
        "frequency": (report or result).plot_frequency,
    }
    for name, plot in plots.items():
        figure = Figure(layout="constrained")
        plot(figure.add_subplot())
        figure.savefig(folder / f"{name}.png", dpi=150)
