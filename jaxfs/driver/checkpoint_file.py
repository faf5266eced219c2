"""A checkpoint's SQLite file: opening it, finding damage, and saving what is left of a damaged one."""

import io
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from jaxfs._utils.files import Damaged, parse_versioned
from jaxfs.migrations import documents

FORMAT, VERSION = "jaxfs.checkpoint", 2

_HEADER = {"search": {"seed": int}, "probe": list | None}
_TABLES = "CREATE TABLE header (json TEXT)", "CREATE TABLE scores (key TEXT PRIMARY KEY, npy BLOB)"
_SMALLEST_BLOB = 64  # bytes, of a .npy header alone


def pack(scores: np.ndarray) -> bytes:
    """As .npy and a checksum, which `np.load` passes over. SQLite would not notice a changed number."""
    np.save(packed := io.BytesIO(), scores)
    return packed.getvalue() + _checksum(packed.getvalue())


@contextmanager
def opened(path: Path) -> Iterator[tuple[sqlite3.Connection, Any]]:
    """The database, locked and checked, and its header if it has one. A damaged file is left as it is."""
    unfit = f"{str(path)!r} cannot serve as a checkpoint"
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            yield database, _checked_header(database, path)
    except Damaged as error:
        remedy = "Name a new file, or delete this one if it is a damaged checkpoint, to start afresh."
        if copy := _recover(path):
            remedy = (
                f"It is damaged, and the scores that can be read are now in {str(copy)!r}. To go on from "
                "them, put that file in its place. To start afresh, delete it or name a new file."
            )
        raise ValueError(f"{unfit}: {str(error).rstrip('.')}. {remedy}") from error
    except sqlite3.Error as error:
        is_busy = getattr(error, "sqlite_errorname", None) == "SQLITE_BUSY"
        raise ValueError(f"{unfit}: {'another search is using it' if is_busy else error}.") from error


def _checked_header(database: sqlite3.Connection, path: Path) -> dict[str, Any] | None:
    if path.is_file() and path.stat().st_size == 1:  # which SQLite would take for an empty database
        raise Damaged("file is not a database")
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN EXCLUSIVE")
        if not database.execute("SELECT name FROM sqlite_master").fetchall():
            for table in _TABLES:
                database.execute(table)
        found = database.execute("SELECT json FROM header").fetchone()
        header = found and parse_versioned(path, found[0], FORMAT, VERSION, _HEADER)
        if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise Damaged("some of its pages are corrupt")
        for (blob,) in database.execute("SELECT npy FROM scores"):
            if not header or not _is_whole(blob):
                raise Damaged("some of its scores cannot be read" if header else "its header is lost")
        return header and documents.checkpoint(header)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}:
            raise Damaged(error) from error
        raise  # a lock, or a fault of the disk


def _recover(path: Path) -> Path | None:
    """A new checkpoint of the scores that are whole. With no header, nothing says whose they are."""
    with closing(sqlite3.connect(path, timeout=0)) as old:
        try:
            old.execute("PRAGMA writable_schema = ON")  # under which SQLite reads a file that is cut short
            [(header,)] = old.execute("SELECT json FROM header")
            parse_versioned(path, header, FORMAT, VERSION, _HEADER)
        except (sqlite3.Error, ValueError):
            return None
        if not (rows := list(_whole_rows(old, path.stat().st_size // _SMALLEST_BLOB))):
            return None
    names = (path.with_name(f"{path.name}.recovered-{number}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with suppress(sqlite3.Error), closing(sqlite3.connect(copy)) as new:  # the disk may be full
        for table in _TABLES:
            new.execute(table)
        new.execute("INSERT INTO header VALUES (?)", [header])
        new.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", rows)
        new.commit()
        return copy
    return None


def _whole_rows(database: sqlite3.Connection, most: int) -> Iterator[tuple[str, bytes]]:
    """One at a time, since a scan would end at the first bad page."""
    for number in range(1, most + 1):
        with suppress(sqlite3.Error):
            rows = database.execute("SELECT key, npy FROM scores WHERE rowid = ?", [number]).fetchall()
            yield from (row for row in rows if _is_whole(row[1]))


def _is_whole(blob: Any) -> bool:
    try:
        if blob[-4:] == _checksum(blob[:-4]):
            return True
        np.load(stream := io.BytesIO(blob))  # release 0.1 wrote no checksum
    except Exception:  # NumPy's parser fails in many ways
        return False
    return not stream.read()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
