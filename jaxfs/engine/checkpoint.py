"""A search's scores on disk, so that it can be resumed.

A search is decided by its seed and by the scores that it gets. So a checkpoint keeps only those, and a
resumed search retraces its steps with every score looked up. That serves searches of any shape, and holds no
algorithm's state for a later release to outdate. Every version of the file must go on opening.
"""

import io
import json
import os
import sqlite3
from collections import namedtuple
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from numbers import Integral
from pathlib import Path
from time import perf_counter
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Bool

from jaxfs._checks import Seed
from jaxfs._devices import on_any_host
from jaxfs._files import parse_versioned
from jaxfs._identity import describe, differences, digest
from jaxfs._sizes import padded_batch
from jaxfs.engine.job import Job
from jaxfs.engine.protocol import Method

FORMAT, VERSION = "jaxfs.checkpoint", 1

Checkpoint = str | os.PathLike[str] | None

_FIELDS = ("error", "feature_ratio", "fitness", "steering")
_SECONDS_BETWEEN_COMMITS = 1
_N_PROBES = 4


def seed_to_resume(checkpoint: Checkpoint, random_state: Seed, mesh: Mesh | None) -> Seed:
    """A seed that was drawn is not drawn again."""
    if checkpoint is None or isinstance(random_state, Integral):
        return random_state
    with _opened(checkpoint, mesh) as (_, header):
        return random_state if header is None else header["search"]["seed"]


@contextmanager
def checkpointed(job: Job, method: Method, checkpoint: Checkpoint) -> Iterator[Job]:
    """The job, with an evaluator that looks up what the file holds, and adds the rest."""
    if checkpoint is None:
        yield job
        return
    with _opened(checkpoint, job.mesh) as (database, stored):
        header = {
            "format": FORMAT,
            "version": VERSION,
            "search": _describe(job, method),
            "probe": _probe(job),
        }
        if stored is None:
            database.execute("INSERT INTO header VALUES (?)", [json.dumps(header)])
            database.commit()
        elif change := _change(stored, header):
            raise ValueError(
                f"The checkpoint {Path(checkpoint).name} is of another search: {change}. Name a new file."
            )
        journal = _Journal(database, job.mesh)
        try:
            yield replace(job, evaluator=_Journaled(job.evaluator, journal), new_seconds=journal.new_seconds)
        finally:
            database.commit()


@contextmanager
def _opened(checkpoint: Checkpoint, mesh: Mesh | None) -> Iterator[tuple[sqlite3.Connection, Any]]:
    """The database, locked, and its header if it has one. Each host keeps a file of its own."""
    if not isinstance(checkpoint, str | os.PathLike):
        raise ValueError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
    path = Path(checkpoint).expanduser()
    if mesh is not None and mesh.is_multi_process and jax.process_index():
        path = path.with_name(f"{path.name}.{jax.process_index()}")
    try:
        if path.is_file() and path.stat().st_size == 1:  # which SQLite would take for an empty database
            raise sqlite3.DatabaseError("file is not a database")
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.execute("BEGIN EXCLUSIVE")
            if not database.execute("SELECT name FROM sqlite_master").fetchall():
                database.execute("CREATE TABLE header (json TEXT)")
                database.execute("CREATE TABLE scores (key TEXT PRIMARY KEY, npy BLOB)")
            found = database.execute("SELECT json FROM header").fetchone()
            yield database, found and parse_versioned(path, found[0], FORMAT, VERSION)
    except sqlite3.Error as error:
        is_busy = getattr(error, "sqlite_errorname", None) == "SQLITE_BUSY"
        cause = "another search is using it" if is_busy else error
        raise ValueError(f"{str(path)!r} cannot serve as a checkpoint: {cause}.") from error


def _describe(job: Job, method: Method) -> dict[str, Any]:
    """`max_time` and `patience` only say when to stop, so they may change."""
    limits, table = job.constraints, getattr(job.evaluator, "table", None)
    return {
        "seed": job.seed,
        "algorithm": method.name,
        "settings": {name: describe(value) for name, value in method.settings.items()},
        **{name: getattr(job, name) for name in ("population_size", "max_evaluations", "n_runs")},
        "min_features": int(limits.fewest),
        "max_features": int(limits.most),
        "keep or feature_groups": digest(limits.kept, describe(limits.unit_of_column)),
        "the list of columns": digest(job.names),
        "the table": table and digest(table.values, table.target.values.astype(float)),
        **{name: getattr(job.evaluator, name, None) for name in ("scoring", "validation")},
    }


def _probe(job: Job) -> list[float]:
    """A few scores, which show a change in an objective of any kind."""
    limits = job.constraints
    merits = np.sin(np.outer(np.arange(1, 1 + _N_PROBES), np.arange(1, 1 + limits.n_units) ** 2))
    sizes = np.geomspace(limits.fewest, limits.most, _N_PROBES + 2)[1:-1].round()
    masks = np.vstack([limits.prefixes(merit, [size]) for merit, size in zip(merits, sizes, strict=True)])
    return np.asarray(job.evaluator(limits.columns(masks)).fitness).tolist()


def _change(stored: dict[str, Any], header: dict[str, Any]) -> str | None:
    same_scores = np.allclose(stored["probe"], header["probe"], rtol=1e-5, atol=0, equal_nan=True)
    otherwise = None if same_scores else "the objective scores subsets differently"
    return next(differences(stored["search"], header["search"]), otherwise)


class _Journal:
    def __init__(self, database: sqlite3.Connection, mesh: Mesh | None) -> None:
        self._database, self._mesh, self._n_calls = database, mesh, 0
        self._committed = perf_counter()
        self._caught_up: float | None = None

    def new_seconds(self) -> float:
        """Since the first score that was not stored."""
        return 0.0 if self._caught_up is None else perf_counter() - self._caught_up

    def __call__(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        self._n_calls += 1
        key = digest(
            self._n_calls, *(np.packbits(a) if a.dtype == bool else a for a in map(np.asarray, arguments))
        )
        found = self._database.execute("SELECT npy FROM scores WHERE key = ?", [key]).fetchone()
        if not on_any_host(found is None, self._mesh):
            return np.load(io.BytesIO(found[0]))
        self._caught_up = self._caught_up or perf_counter()
        scores, packed = function(*arguments), io.BytesIO()
        np.save(packed, scores)
        self._database.execute("INSERT OR REPLACE INTO scores VALUES (?, ?)", [key, packed.getvalue()])
        if perf_counter() - self._committed >= _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = perf_counter()
        return scores


class _Journaled:
    """An evaluator, or its shortcuts, with all that it scores going through the journal."""

    scannable = False

    def __init__(self, inner: Any, journal: _Journal, compiled: bool = False) -> None:
        self._inner, self._journal, self._compiled = inner, journal, compiled
        self.repeatable = not compiled and getattr(inner, "repeatable", False)

    @property
    def in_loop(self) -> "_Journaled":
        """What would have been scanned is still compiled, and so rounds as it would with no checkpoint."""
        return _Journaled(self._inner, self._journal, compiled=self._inner.scannable)

    def __getattr__(self, name: str) -> Any:
        value, wrap = getattr(self._inner, name), partial(_Journaled, journal=self._journal)
        if name in {"shortcuts", "smoothed"} and value is not None:
            return self if value is self._inner else wrap(value)
        if name == "held_out_parts":
            return lambda seed: [(rows, wrap(part)) for rows, part in value(seed)]
        return partial(self._journal, value) if name in {"flips", "unions", "in_groups"} else value

    def __call__(self, masks: Bool[ArrayLike, "p d"]) -> Any:
        records = self._journal(self._records, np.asarray(masks))
        return _scores_type(records.dtype.names)(*(records[name] for name in records.dtype.names or ()))

    def _records(self, masks: Bool[np.ndarray, "p d"]) -> np.ndarray:
        scores = _call_compiled(self._inner, padded_batch(masks)) if self._compiled else self._inner(masks)
        names: Any = [name for name in _FIELDS if hasattr(scores, name)]
        return np.rec.fromarrays(
            [np.asarray(getattr(scores, name))[: len(masks)] for name in names], names=names
        )


_call_compiled = jax.jit(lambda evaluator, masks: evaluator(masks))
_scores_type = cache(partial(namedtuple, "Scores"))
