"""The loop in Python, for evaluators that cannot be traced or that gain from skipping repeated masks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from jaxfs.core import steps
from jaxfs.driver.evaluators import Evaluator
from jaxfs.driver.record import Entries, Ledger

_CACHE_BYTES = 2**28
_BYTES_PER_ENTRY = 200  # beside the mask itself


class Scorer:
    """Scores the charged rows of a batch. It remembers masks for as long as it lives: one search."""

    def __init__(self, evaluator: Evaluator, steered: bool = False) -> None:
        self._evaluator = evaluator
        self._fields = ("error", "fitness", "steering")[: 3 if steered else 2]
        self._known: dict[bytes, int] = {}  # a mask's slot in `_scores`
        self._scores = np.empty((0, len(self._fields)))
        self.took_shortcut = False

    def __call__(self, masks: Bool[np.ndarray, "runs n d"], charged: Bool[np.ndarray, "runs n"]) -> Entries:
        bits = np.packbits(masks, axis=-1)
        scores, computed = np.full((*charged.shape, len(self._fields)), np.inf), charged.copy()
        if charged.any() and self._evaluator.repeatable:
            scores[charged], computed[charged] = self._look_up(masks[charged], bits[charged])
        elif charged.any():
            scores[charged] = self.scores(masks[charged])
        error, fitness, *steering = np.moveaxis(scores, -1, 0)
        return Entries(bits, error, fitness, charged, computed, *steering)

    def in_groups(
        self,
        masks: Bool[np.ndarray, "runs n d"],
        charged: Bool[np.ndarray, "runs n"],
        groups: Int[np.ndarray, "runs d"],
    ) -> Entries:
        """For masks that often agree within each group of columns. Each run takes the shortcut if it pays."""
        shortcuts: Any = getattr(self._evaluator, "shortcuts", None)
        if not hasattr(shortcuts, "in_groups"):
            return self(masks, charged)
        pays = np.array([shortcuts.pays_in_groups(*run) for run in zip(masks, groups, strict=True)], bool)
        entries = self(masks, charged & ~pays[:, None])
        for run in np.flatnonzero(pays & charged.any(axis=1)):
            entries.error[run], entries.fitness[run] = shortcuts.in_groups(masks[run], groups[run]).T
            entries.computed[run] = self.took_shortcut = True
        return entries._replace(charged=charged)

    def scores(self, masks: Bool[np.ndarray, "p d"]) -> Float[np.ndarray, "p fields"]:
        """Each mask's error and fitness, with nothing looked up."""
        scores = self._evaluator(masks)
        return np.stack([getattr(scores, field) for field in self._fields], axis=1)

    def _look_up(
        self, masks: Bool[np.ndarray, "p d"], bits: UInt8[np.ndarray, "p bytes"]
    ) -> tuple[Float[np.ndarray, "p fields"], Bool[np.ndarray, " p"]]:
        if len(self._known) * (bits.shape[1] + _BYTES_PER_ENTRY) > _CACHE_BYTES:
            self._known.clear()
        known, n_known = self._known, len(self._known)
        keys = bits.view(f"V{bits.shape[1]}").ravel().tolist()
        slots = np.array([known.setdefault(key, len(known)) for key in keys])
        # Slots are handed out in order, so a new mask's is higher than all before it.
        computed = slots > np.maximum.accumulate(np.append(n_known - 1, slots[:-1]))
        if len(known) > len(self._scores):
            self._scores = np.resize(self._scores, (2 * len(known), len(self._fields)))
        if computed.any():
            self._scores[n_known : len(known)] = self.scores(masks[computed])
        return self._scores[slots], computed


def iterate_on_host(
    evaluator: Evaluator, plan: steps.Plan, runs: steps.Runs, batch: steps.Batch, ledger: Ledger
) -> Iterator[None]:
    """Record the first population, then each iteration, pausing after each."""
    scorer = Scorer(evaluator, steered=hasattr(evaluator, "steers"))

    def settle(runs: steps.Runs, batch: steps.Batch, phase: int | None) -> steps.Runs:
        masks, charged = np.asarray(batch.columns), np.asarray(batch.charged) & ledger.live[:, None]
        if batch.groups is None:
            entries = scorer(masks, charged)
        else:
            groups = ledger.job.constraints.columns(np.asarray(batch.groups) + 1) - 1
            entries = scorer.in_groups(masks, charged, groups)
            ledger.approximate = scorer.took_shortcut
        ledger.record(entries)
        return steps.accept(
            plan, runs, batch, entries.told.astype(np.float32), entries.error.astype(np.float32), phase=phase
        )

    runs = settle(runs, batch, None)
    while True:
        yield
        for phase in range(len(plan.algorithm.phases)):
            runs, batch = steps.propose(plan, runs, phase=phase)
            runs = settle(runs, batch, phase)
