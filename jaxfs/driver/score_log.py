"""An evaluator whose scores are looked up in a checkpoint's database, or else computed and added to it."""

import io
import sqlite3
from collections import namedtuple
from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Bool

from jaxfs._utils.devices import on_any_host
from jaxfs._utils.identity import digest
from jaxfs._utils.sizes import padded_batch

_FIELDS = ("error", "feature_ratio", "fitness", "steering")
_SECONDS_BETWEEN_COMMITS = 1


def agree(stored: Any, fresh: Any) -> bool:
    """But for rounding, which may differ between devices."""
    return np.allclose(stored, fresh, rtol=1e-5, atol=1e-7, equal_nan=True)


class Journal:
    def __init__(self, database: sqlite3.Connection, mesh: Mesh | None, is_noisy: bool) -> None:
        self._database, self._mesh, self._n_calls = database, mesh, 0
        self._committed = perf_counter()
        self._caught_up: float | None = None
        self._is_noisy = is_noisy
        self._best: tuple[float, Callable[[], np.ndarray]] | None = None  # a stored fitness, and its test

    def new_seconds(self) -> float:
        """Since the first score that was not stored."""
        return 0.0 if self._caught_up is None else perf_counter() - self._caught_up

    def __call__(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        self._n_calls += 1
        arrays = [np.packbits(each) if each.dtype == bool else each for each in map(np.asarray, arguments)]
        key = digest(self._n_calls, *arrays)
        found = self._database.execute("SELECT npy FROM scores WHERE key = ?", [key]).fetchone()
        if not on_any_host(found is None, self._mesh):
            return self._noted(np.load(io.BytesIO(found[0])), function, arguments[0])
        self.check_best()
        self._caught_up = self._caught_up or perf_counter()
        scores, packed = function(*arguments), io.BytesIO()
        np.save(packed, scores)
        self._database.execute("INSERT OR REPLACE INTO scores VALUES (?, ?)", [key, packed.getvalue()])
        if perf_counter() - self._committed >= _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = perf_counter()
        return scores

    def check_best(self) -> None:
        """An objective may have changed just where the search has led."""
        best, self._best = self._best, None
        if best and not agree(best[0], best[1]()["fitness"]):
            raise ValueError(
                "The checkpoint is of another objective, which scored its best subset differently."
            )

    def _noted(self, scores: np.ndarray, function: Callable[..., np.ndarray], masks: Any) -> np.ndarray:
        if scores.dtype.names and not self._is_noisy:
            row = np.argmin(np.nan_to_num(scores["fitness"], nan=np.inf))
            if scores["fitness"][row] < (self._best[0] if self._best else np.inf):
                self._best = scores["fitness"][row], partial(function, masks[[row]])
        return scores


class Journaled:
    """An evaluator, or its shortcuts, with all that it scores going through the journal."""

    scannable = False

    def __init__(self, inner: Any, journal: Journal, compiled: bool = False) -> None:
        self._inner, self._journal, self._compiled = inner, journal, compiled
        self.repeatable = not compiled and getattr(inner, "repeatable", False)

    @property
    def in_loop(self) -> "Journaled":
        """What would have been scanned is still compiled, and so rounds as it would with no checkpoint."""
        return Journaled(self._inner, self._journal, compiled=self._inner.scannable)

    def __getattr__(self, name: str) -> Any:
        value, wrap = getattr(self._inner, name), partial(Journaled, journal=self._journal)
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
