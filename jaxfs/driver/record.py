"""The host's record of a search: what each run has spent and found, and when it must stop."""

import warnings
from collections.abc import Callable
from types import TracebackType
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, UInt8

from jaxfs._utils.devices import on_any_host
from jaxfs.core.algorithm import Method
from jaxfs.driver.front import Front, PackedSubset
from jaxfs.driver.job import Job
from jaxfs.driver.progress_bar import ProgressBar, announce_duration
from jaxfs.driver.result import Result

RUNNING = "running"
_CONFIRMED_AT_ONCE = 32


class Entries(NamedTuple):
    """A scored batch."""

    bits: UInt8[np.ndarray, "runs n bytes"]  # masks over columns, packed
    error: Float[np.ndarray, "runs n"]
    fitness: Float[np.ndarray, "runs n"]
    charged: Bool[np.ndarray, "runs n"]
    computed: Bool[np.ndarray, "runs n"]
    steering: Float[np.ndarray, "runs n"] | None = None  # what the algorithm is told, if not the fitness

    @property
    def told(self) -> Float[np.ndarray, "runs n"]:
        return self.fitness if self.steering is None else self.steering


class Ledger:
    """Search inside `with ledger:`, which shows progress and turns Ctrl-C into an early result.

    Entries for a run that has stopped are ignored. So a run's result depends neither on the other runs
    nor on how far the device has run ahead.
    """

    def __init__(self, job: Job, method: Method, budget: int | None, expected: int = 0) -> None:
        """A search that ends of itself needs no budget, but says how many evaluations are `expected`."""
        self.job, self.method, self.budget = job, method, budget or np.inf
        self._expected = min(filter(None, (budget, expected)), default=1)
        self.n_extra = job.n_extra_evaluations
        self.stand_in: Callable[[], Bool[np.ndarray, " d"]] | None = None  # until an allowed subset is seen
        self.approximate = False  # whether some scores came from a shortcut
        self.fronts: list[dict[int, PackedSubset]] = [{} for _ in range(job.n_runs)]
        self.live = np.ones(job.n_runs, dtype=bool)
        self._front_fitness = np.full((job.n_runs, len(job.names) + 1), np.nan)
        self._best = np.full(job.n_runs, np.inf)
        self._spent, self._computed, self._stalled, self._n_steps = np.zeros((4, job.n_runs), dtype=int)
        self._steps: list[tuple[np.ndarray, np.ndarray]] = []
        self.leaders: dict[int, PackedSubset] = {}  # the runs' choices, where not simply the fittest
        self._stop_reason = np.full(job.n_runs, RUNNING, dtype=object)
        self._bar = ProgressBar(method.name, self._expected, job.verbose)

    def __enter__(self) -> Self:
        announce_duration(self.job, self._expected)
        self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> bool:
        self._bar.stop()
        if kind is not KeyboardInterrupt or not (all(self.fronts) or self.stand_in):
            return False
        self.finish("interrupted")
        warnings.warn("The search was interrupted. Its result is the best subset so far.", stacklevel=2)
        return True

    def record(self, entries: Entries, free: bool = False) -> None:
        counted = entries.charged & self.live[:, None]
        fitness = np.where(counted & ~np.isnan(entries.fitness), entries.fitness, np.inf)
        sizes = np.bitwise_count(entries.bits).sum(axis=-1, dtype=int)
        to_beat = np.take_along_axis(self._front_fitness, sizes, axis=1)
        for run, row in np.argwhere(counted & ~(fitness >= to_beat)).tolist():
            size, value = int(sizes[run, row]), float(fitness[run, row])
            if not value >= self._front_fitness[run, size]:
                error = float(entries.error[run, row])
                self.fronts[run][size] = PackedSubset(entries.bits[run, row].copy(), error, value)
                self._front_fitness[run, size] = value
        if entries.steering is not None:
            fitness = np.where(counted & ~np.isnan(entries.steering), entries.steering, np.inf)
            for run in np.flatnonzero(fitness.min(axis=1) < self._best).tolist():
                at = run, fitness[run].argmin()
                scores = float(entries.error[at]), float(entries.fitness[at])
                self.leaders[run] = PackedSubset(entries.bits[at].copy(), *scores)
        self._best = np.minimum(self._best, fitness.min(axis=1))
        if not free:
            self._spent += counted.sum(axis=1)
            self._computed += (counted & entries.computed).sum(axis=1)

    def offer(self, masks: Bool[np.ndarray, "p d"], scores: Float[np.ndarray, "p 2"]) -> None:
        """For a search whose runs are all alike: masks with their error and fitness. It `charge`s apart."""
        if len(masks):
            fields = np.packbits(masks, axis=1), *scores.T, *np.ones((2, len(masks)), dtype=bool)
            self.record(
                Entries(*(np.broadcast_to(f, (self.job.n_runs, *f.shape)) for f in fields)), free=True
            )

    def charge(self, count: int) -> None:
        self._spent += count
        self._computed += count

    @property
    def stalled(self) -> int:
        """Iterations since any run improved."""
        return int(self._stalled.min())

    def finish(self, reason: str = "finished") -> None:
        if not self._steps or (self._spent > self._steps[-1][1]).any():
            self._add_step()
        self._stop((self._spent >= self.budget) & (reason == "finished"), "max_evaluations")
        self._stop(True, reason)

    def end_iteration(self) -> bool:
        """Apply the rules for stopping, and say whether any run goes on."""
        job = self.job
        best_before, spent_before = self._steps[-1] if self._steps else (np.nan, 0)
        has_subset = np.array(list(map(bool, self.fronts)))
        self._stalled = np.where(has_subset & (self._best >= best_before), self._stalled + 1, 0)
        self._add_step()
        self._stop(self._spent >= self.budget, "max_evaluations")
        self._stop(self._spent == spent_before, "finished")
        if job.patience is not None:
            self._stop(self._stalled >= job.patience, "patience")
        if job.callback is not None:
            answer = job.callback(self.result())  # which may be whatever a print or a plot returns
            is_true = isinstance(answer, bool | np.bool_ | jax.Array) and bool(answer)
            self._stop(on_any_host(is_true, job.mesh), "callback")
        self._stop(self.out_of_time(), "max_time")
        self._bar.update(int(self._spent.max()), float(self._best.min()))
        return bool(self.live.any())

    def out_of_time(self) -> bool:
        job = self.job
        seconds = job.seconds if job.new_seconds is None else job.new_seconds()
        return job.max_time is not None and on_any_host(seconds >= job.max_time, job.mesh)

    def confirm_best(self) -> None:
        """Have the evaluator itself score each run's best subsets, until the very best is among those."""
        for front in self.fronts:
            confirmed: set[int] = set()
            while (sizes := sorted(front, key=lambda size: (front[size].fitness, size)))[0] not in confirmed:
                doubtful = [size for size in sizes if size not in confirmed][:_CONFIRMED_AT_ONCE]
                subsets = Front(front, self.job.names)
                front |= self._scored(np.array([subsets[size].mask for size in doubtful])).packed
                confirmed.update(doubtful)

    def result(self, rescore: bool = False) -> Result:
        """`rescore` is for runs that are all alike, and whose scores came from shortcuts."""
        fronts = [Front(front, self.job.names) for front in self.fronts]
        history, spent = (np.stack(column, axis=1) for column in zip(*self._steps, strict=True))
        if self.stand_in and not fronts[0]:
            fronts = [self._scored(self.stand_in()[None])] * len(fronts)
            history[:, -1] = fronts[0].best().fitness
        elif rescore:
            fronts = [self._scored(np.array([subset.mask for subset in fronts[0].values()]))] * len(fronts)
        seconds, runs = self.job.seconds, zip(fronts, history, spent, strict=True)
        return Result.of_runs([self._result_of(number, *run, seconds) for number, run in enumerate(runs)])

    def _scored(self, masks: Bool[np.ndarray, "p d"]) -> Front:
        scores = self.job.evaluator(masks)
        self.n_extra += len(masks)
        subsets = map(
            PackedSubset, np.packbits(masks, axis=1), scores.error.tolist(), scores.fitness.tolist()
        )
        return Front(dict(zip(masks.sum(axis=1).tolist(), subsets, strict=True)), self.job.names)

    def _result_of(
        self, run: int, front: Front, history: np.ndarray, spent: np.ndarray, seconds: float
    ) -> Result:
        job, evaluator = self.job, self.job.evaluator
        best = front.unpack(self.leaders[run]) if run in self.leaders else front.best()
        steps = slice(np.isfinite(history).argmax(), self._n_steps[run])  # from the first subset with a score
        perfect_score = getattr(evaluator, "perfect_score", None)
        return Result(
            mask=best.mask,
            fitness=best.fitness,
            error=best.error,
            search_score=None if perfect_score is None else perfect_score - best.error,
            history=history[steps],
            history_evaluations=spent[steps],
            n_evaluations=int(self._spent[run]),
            n_computed=int(self._computed[run]),
            stop_reason=self._stop_reason[run],
            front=front,
            feature_names=job.names,
            algorithm=self.method.name,
            settings=self.method.settings,
            seed=job.seed,
            task=getattr(evaluator, "task", None),
            scoring=getattr(evaluator, "scoring", None),
            validation=getattr(evaluator, "validation", None),
            n_extra_evaluations=self.n_extra,
            seconds=seconds,
        )

    def _add_step(self) -> None:
        self._steps.append((self._best, self._spent.copy()))
        self._n_steps += self.live

    def _stop(self, runs: Bool[np.ndarray, " runs"] | bool, reason: str) -> None:
        self._stop_reason[self.live & runs] = reason
        self.live &= ~np.asarray(runs)
