"""Scores that are looked up in a checkpoint's database, or else computed and added to it."""

import io
import sqlite3
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
import numpy.typing as npt
from jax.sharding import Mesh
from numpy.lib.recfunctions import unstructured_to_structured

from jaxfs._utils.devices import on_any_host
from jaxfs._utils.identity import digest
from jaxfs.algorithms.problem import HostScores, ScoreLog
from jaxfs.core.evaluator import ErrorAndFitness, Masks
from jaxfs.driver.checkpoint_file import pack

_FIELDS = ("error", "fitness", "steering")  # the last is the surrogate score, and may be missing
_SECONDS_BETWEEN_COMMITS = 1


def agree(stored: npt.ArrayLike, fresh: npt.ArrayLike) -> bool:
    """But for rounding, which may differ between devices."""
    return np.allclose(stored, fresh, rtol=1e-5, atol=1e-7, equal_nan=True)


class StoredScores(ScoreLog):
    def __init__(self, database: sqlite3.Connection, mesh: Mesh | None, is_noisy: bool) -> None:
        self._database, self._mesh, self._n_calls = database, mesh, 0
        self._committed = perf_counter()
        self._caught_up: float | None = None
        self._is_noisy = is_noisy
        self._best: tuple[float, Callable[[], HostScores]] | None = None  # a stored fitness, and its test

    def new_seconds(self) -> float:
        """Since the first score that was not stored."""
        return 0.0 if self._caught_up is None else perf_counter() - self._caught_up

    def scores(self, function: Callable[[Masks], HostScores], masks: Masks, smooth: bool) -> HostScores:
        def compute() -> np.ndarray:
            return unstructured_to_structured(function(masks), names=_FIELDS)

        records, was_stored = self._looked_up(compute, masks, *[np.ones(1)] * smooth)
        scores = np.stack(
            [records[name if name in (records.dtype.names or ()) else "fitness"] for name in _FIELDS], 1
        )
        row = np.argmin(np.nan_to_num(scores[:, 1], nan=np.inf))
        if was_stored and not self._is_noisy and scores[row, 1] < (self._best[0] if self._best else np.inf):
            self._best = scores[row, 1], partial(function, masks[[row]])
        return scores

    def shortcut(self, function: Callable[..., ErrorAndFitness], *arguments: np.ndarray) -> ErrorAndFitness:
        return self._looked_up(partial(function, *arguments), *arguments)[0]

    def check_best(self) -> None:
        """An objective may have changed just where the search has led."""
        best, self._best = self._best, None
        if best and not agree(best[0], best[1]()[:, 1]):
            raise ValueError(
                "The checkpoint is of another objective, which scored its best subset differently, "
                "or it is damaged. Delete it or name a new file, and the search starts afresh."
            )

    def _looked_up(
        self, compute: Callable[[], np.ndarray], *arguments: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        self._n_calls += 1
        key = digest(
            self._n_calls, *(np.packbits(each) if each.dtype == bool else each for each in arguments)
        )
        found = self._database.execute("SELECT npy FROM scores WHERE key = ?", [key]).fetchone()
        if not on_any_host(found is None, self._mesh):
            return np.load(io.BytesIO(found[0])), True
        self.check_best()
        self._caught_up = self._caught_up or perf_counter()
        scores = compute()
        self._database.execute("INSERT OR REPLACE INTO scores VALUES (?, ?)", [key, pack(scores)])
        if perf_counter() - self._committed >= _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = perf_counter()
        return scores, False
