"""The loop in Python, for evaluators that cannot be traced or that gain from skipping repeated masks."""

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jaxfs._utils import threads
from jaxfs.algorithms.problem import HostScores, Problem
from jaxfs.core.evaluator import SharedParts
from jaxfs.core.function import FunctionEvaluator
from jaxfs.core.magnifier import Magnifier
from jaxfs.driver.record import Entries, SearchRecord
from jaxfs.driver.runs import Runs, advance, begin

_CACHE_BYTES = 2**28
_BYTES_PER_ENTRY = 200  # beside the mask itself


def run_on_host(problem: Problem, runs: Runs, record: SearchRecord) -> None:
    cache, state, shortcuts, magnifier = ScoreCache(problem), begin(runs), problem.shortcuts, Magnifier()
    threads.submit(advance, runs, state, np.zeros((*state.active.shape, 3), np.float32))  # to compile it now
    while record.live.any():
        batch = state.batch
        masks = np.asarray(batch.columns)[..., : len(problem.names)]
        active, groups = np.asarray(batch.active) & record.live[:, None], np.asarray(batch.groups)
        bits, by_parts = np.packbits(masks, axis=-1), np.zeros(len(masks), dtype=bool)
        if isinstance(shortcuts, SharedParts) and groups.any():
            groups = problem.space.columns(groups + 1) - 1
            by_parts[:] = [shortcuts.pays_in_groups(*run) for run in zip(masks, groups, strict=True)]
        scores, computed = cache.scores(masks, bits, active & ~by_parts[:, None])
        for run in np.flatnonzero(by_parts & active.any(axis=1)):
            assert isinstance(shortcuts, SharedParts)
            scores[run] = problem.log.shortcut(shortcuts.in_groups, masks[run], groups[run])[:, [0, 1, 1]]
            computed[run] = record.approximate = True
        told = scores
        if isinstance(problem.evaluator, FunctionEvaluator):  # whose values may have any size
            magnifier = magnifier.after(scores[..., 2])
            told = np.stack([magnifier(scores[..., field]) for field in range(3)], axis=-1)
        state = advance(runs, state, told.astype(np.float32))
        record.add(Entries(bits, scores, np.asarray(batch.penalty), active, computed))
        record.end_batch(*map(np.asarray, (state.iteration_ended, state.done, state.finalists)))


class ScoreCache:
    """Remembers masks for as long as it lives: one search."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._known: dict[bytes, int] = {}  # a mask's row of `_scores`
        self._scores = np.empty((0, 3))

    def scores(
        self,
        masks: Bool[np.ndarray, "runs n d"],
        bits: UInt8[np.ndarray, "runs n bytes"],
        active: Bool[np.ndarray, "runs n"],
    ) -> tuple[Float[np.ndarray, "runs n 3"], Bool[np.ndarray, "runs n"]]:
        """Of the active masks, and which of them had to be computed."""
        scores, computed = np.full((*active.shape, 3), np.inf), active.copy()
        if active.any() and self._problem.evaluator.repeatable:
            scores[active], computed[active] = self._look_up(masks[active], bits[active])
        elif active.any():
            scores[active] = self._problem.score(masks[active])
        return scores, computed

    def _look_up(
        self, masks: Bool[np.ndarray, "p d"], bits: UInt8[np.ndarray, "p bytes"]
    ) -> tuple[HostScores, Bool[np.ndarray, " p"]]:
        if len(self._known) * (bits.shape[1] + _BYTES_PER_ENTRY) > _CACHE_BYTES:
            self._known.clear()
        known, n_known = self._known, len(self._known)
        keys = bits.view(f"V{bits.shape[1]}").ravel().tolist()
        rows = np.array([known.setdefault(key, len(known)) for key in keys])
        # Rows are handed out in order, so a new mask's is higher than all before it.
        computed = rows > np.maximum.accumulate(np.append(n_known - 1, rows[:-1]))
        if len(known) > len(self._scores):
            self._scores = np.resize(self._scores, (2 * len(known), 3))
        if computed.any():
            self._scores[n_known : len(known)] = self._problem.score(masks[computed])
        return self._scores[rows], computed
