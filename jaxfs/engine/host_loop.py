"""The loop in Python, for evaluators that cannot be traced or that gain from skipping repeated masks."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jaxfs.engine import steps
from jaxfs.engine.evaluators import Evaluator
from jaxfs.engine.ledger import Entries, Ledger

_CACHE_BYTES = 2**28
_BYTES_PER_ENTRY = 200  # beside the mask itself


class Scorer:
    """Scores the charged rows of a batch. It remembers masks for as long as it lives: one search."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._fields = ("error", "fitness", "steering")[: 3 if hasattr(evaluator, "steers") else 2]
        self._known: dict[bytes, int] = {}  # a mask's slot in `_scores`
        self._scores = np.empty((0, len(self._fields)))

    def __call__(self, masks: Bool[np.ndarray, "runs n d"], charged: Bool[np.ndarray, "runs n"]) -> Entries:
        bits = np.packbits(masks, axis=-1)
        scores, computed = np.full((*charged.shape, len(self._fields)), np.inf), charged.copy()
        if charged.any() and self._evaluator.repeatable:
            scores[charged], computed[charged] = self._look_up(masks[charged], bits[charged])
        elif charged.any():
            scores[charged] = self.scores(masks[charged])
        error, fitness, *steering = np.moveaxis(scores, -1, 0)
        return Entries(bits, error, fitness, charged, computed, *steering)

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
    scorer = Scorer(evaluator)

    def settle(runs: steps.Runs, batch: steps.Batch, phase: int | None) -> steps.Runs:
        entries = scorer(np.asarray(batch.columns), np.asarray(batch.charged) & ledger.live[:, None])
        ledger.record(entries)
        told = entries.fitness if entries.steering is None else entries.steering
        return steps.accept(
            plan, runs, batch, told.astype(np.float32), entries.error.astype(np.float32), phase=phase
        )

    runs = settle(runs, batch, None)
    while True:
        yield
        for phase in range(len(plan.algorithm.phases)):
            runs, batch = steps.propose(plan, runs, phase=phase)
            runs = settle(runs, batch, phase)
