"""A study on disk. Every version of this format that was ever released must go on opening.

study.json         the protocol, the tables, and the cells that are planned
cells/NAME.jsonl   a finished cell, with a line for each run and model
failed/NAME.json   why a cell failed, until the study is started again
outdated/N/        what `redo` set aside, as a study of its own
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxfs._utils.files import Damaged, parse_versioned, write_whole
from jaxfs._utils.text import with_nulls
from jaxfs.migrations import documents as migrations

STUDY, CELL, FAILURE, VERSION = "jaxfs.study", "jaxfs.cell", "jaxfs.failure", 2
REPORT, REPORT_FILES = "report.html", "report"

Document = dict[str, Any]

# What every file of its kind holds.
_KEY = {"table": str, "split": int, "algorithm": str}
_FAILURE = _KEY | {"error": str, "traceback": str}
_OF_RUN = {"run": int, "model": str, "seed": int, "test_score": float | int | None, "test_scoring": str}
_CELL = _KEY | _OF_RUN | {"seconds": float | int, "versions": dict, "inputs": {"table": str}, "n_lines": int}
_STUDY = {
    "title": str,
    "about": str,
    "protocol": dict,
    "models": [str],
    "algorithms": [{"name": str, "its own model": bool}],
    "missing": dict,
    "notices": [str],
    "tables": [{"name": str, "features": [str]}],
    "cells": [_KEY | {"name": str, "is_optimum": bool}],
}
_REWRITES = "writes it anew, and keeps its finished cells"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest, self._cells, self._failed = path / "study.json", path / "cells", path / "failed"

    @property
    def holds_study(self) -> bool:
        return self._manifest.is_file()

    def locked(self) -> AbstractContextManager:
        """For this study alone. The system drops the lock when the process ends, however it does."""
        if self.path.is_file():
            raise ValueError(f"{str(self.path)!r} is a file. Name a folder for the study.")
        held = {*self.path.glob("[!.]*"), *self._cells.glob("[!.]*")} - {self._cells}
        if held and not self.holds_study and not self._holds_cells():
            raise ValueError(f"The folder {str(self.path)!r} holds other files than a study. Name a new one.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout as error:
            raise ValueError(f"Another study is running in {str(self.path)!r}.") from error

    def begin(self, manifest: Document) -> None:
        """Cells that failed are tried again."""
        _write(self._manifest, STUDY, [manifest], indent=1)
        self._cells.mkdir(exist_ok=True)
        for stale in *self._failed.glob("*.json"), *self._cells.glob(".*.part"):
            stale.unlink()

    def manifest(self) -> Document:
        if not self.holds_study:
            remedy = f" Start the study again, which {_REWRITES}." * self._holds_cells()
            raise ValueError(f"{str(self.path)!r} holds no study: it has no {self._manifest.name}.{remedy}")
        with _reading(self._manifest, _REWRITES) as text:
            return parse_versioned(self._manifest, text, STUDY, VERSION, _STUDY)

    def defaults(self) -> Document | None:
        """Those that its finished cells were run with."""
        if not (finished := sorted(self.finished())) or not self._holds_cells():
            return None
        stored = self.manifest().get("defaults") if self.holds_study else None
        return stored or migrations.study_defaults(self.rows(finished[0])[0])

    def finished(self) -> set[str]:
        return {path.stem for path in self._cells.glob("[!.]*.jsonl")}

    def failed(self) -> set[str]:
        return {path.stem for path in self._failed.glob("[!.]*.json")}

    def store(self, name: str, rows: list[Document]) -> None:
        _write(self._cells / f"{name}.jsonl", CELL, [row | {"n_lines": len(rows)} for row in rows])

    def rows(self, name: str) -> list[Document]:
        path = self._cells / f"{name}.jsonl"
        with _reading(path, "runs only that cell again") as text:
            rows = [parse_versioned(path, line, CELL, VERSION, _CELL) for line in text.splitlines()]
            if not rows or len({(row["run"], row["model"]) for row in rows}) != rows[0]["n_lines"]:
                raise Damaged(f"{path.name} is cut short, or lacks a line.")
            if len(rows) != rows[0]["n_lines"] or any(row.keys() != rows[0].keys() for row in rows):
                raise Damaged(f"{path.name} has lines that do not match.")
        return list(map(migrations.cell, rows))

    def store_failure(self, name: str, failure: Document) -> None:
        self._failed.mkdir(exist_ok=True)
        _write(self._failed / f"{name}.json", FAILURE, [failure], indent=1)

    def failure(self, name: str) -> Document:
        path = self._failed / f"{name}.json"
        with _reading(path, "tries that cell again") as text:
            return parse_versioned(path, text, FAILURE, VERSION, _FAILURE)

    def set_aside(self, names: list[str]) -> None:
        """With the report, which shows them."""
        places = (self.path / "outdated" / str(number) for number in count(1))
        old = Folder(next(place for place in places if not place.exists()))
        old._cells.mkdir(parents=True)
        if self.holds_study:
            shutil.copy(self._manifest, old._manifest)
        for path in self.path / REPORT, self.path / REPORT_FILES:
            if path.exists():
                path.rename(old.path / path.name)
        for name in names:
            (self._cells / f"{name}.jsonl").rename(old._cells / f"{name}.jsonl")

    def _holds_cells(self) -> bool:
        """By which a study that has lost its manifest is known."""
        files = chain(self._cells.glob("*.jsonl"), self._failed.glob("*.json"))
        return any(b'"format": "jaxfs.' in path.read_bytes() for path in files)


@contextmanager
def _reading(path: Path, outcome: str) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except Damaged as error:
        remedy = f"Delete it, or move it elsewhere, and start the study again, which {outcome}."
        raise ValueError(f"{str(path)!r} is damaged: {str(error).rstrip('.')}. {remedy}") from error


def _write(path: Path, form: str, documents: list[Document], indent: int | None = None) -> None:
    headed = ({"format": form, "version": VERSION} | with_nulls(each) for each in documents)
    write_whole(path, "".join(json.dumps(each, allow_nan=False, indent=indent) + "\n" for each in headed))
