"""The host's record of a search: what each run has spent and found, and when it must stop."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from jaxfs._utils.devices import on_any_host
from jaxfs.algorithms.problem import Prepared, Start, Step
from jaxfs.core.evaluator import Mask, Masks
from jaxfs.data.evaluators import RankingEvaluator
from jaxfs.driver.front import Front, PackedSubset
from jaxfs.driver.job import Job, Outcome
from jaxfs.driver.pareto import cheapest_front, non_dominated
from jaxfs.driver.post_step import with_post_step
from jaxfs.driver.progress_bar import ProgressBar
from jaxfs.driver.result import Result

RUNNING = "running"
INTERRUPTED = "The search was interrupted. Its result is the best subset so far."
_CONFIRMED_AT_ONCE = 32

Flags = Bool[np.ndarray, " runs"]


class Entries(NamedTuple):
    """A scored batch."""

    bits: UInt8[np.ndarray, "runs n bytes"]  # masks over columns, packed
    scores: Float[np.ndarray, "runs n 3"]  # error, fitness and surrogate score
    penalty: Float[np.ndarray, "runs n"]
    active: Bool[np.ndarray, "runs n"]
    computed: Bool[np.ndarray, "runs n"]


class SearchRecord:
    """Entries for a run that has stopped are ignored.

    So a run's result depends neither on the other runs nor on how far the device has run ahead.
    """

    def __init__(
        self,
        job: Job,
        prepared: Prepared,
        start: Start,
        budget: int | None,
        n_expected: int | None,
        nearest_allowed: Callable[[], Mask] | None = None,
    ) -> None:
        self._job, self._prepared, self._start, self._nearest_allowed = job, prepared, start, nearest_allowed
        self._budget, n_runs = budget or np.inf, job.n_all_runs
        self._n_extra = start.n_scored or prepared.n_scored
        self.n_expected = min(filter(None, (budget, n_expected)), default=1)
        self.bar = ProgressBar(job.method.name, self.n_expected, job.verbose)
        self.live = np.ones(n_runs, dtype=bool)
        self.approximate = False  # whether some scores came from a shortcut
        self._has_surrogate = False  # whether the algorithm was told other values than the fitness
        self._fronts: list[dict[int, PackedSubset]] = [{} for _ in range(n_runs)]
        self._front_fitness = np.full((n_runs, len(job.problem.names) + 1), np.nan)
        self._by_cost: list[list[PackedSubset]] = [[] for _ in range(n_runs)]
        self._best = np.full(n_runs, np.inf)  # of what the algorithm minimises
        self._leaders: dict[int, PackedSubset] = {}  # the subsets that scored that, unless it is the fitness
        self._finalists: dict[int, Masks] = {}
        self._spent, self._computed, self._stalled, self._spent_before = np.zeros((4, n_runs), dtype=int)
        self._best_before = np.full(n_runs, np.nan)
        self._history: list[tuple[np.ndarray, np.ndarray, Flags]] = []
        self._stop_reason = np.full(n_runs, RUNNING, dtype=object)

    @property
    def has_result(self) -> bool:
        return all(self._fronts) or self._nearest_allowed is not None

    def add(self, entries: Entries) -> None:
        counted = entries.active & self.live[:, None]
        self._spent += counted.sum(axis=1)
        if self._job.on_batch is not None:
            self._job.on_batch(entries.bits, counted)
        self._computed += (counted & entries.computed).sum(axis=1)
        if self._prepared.problem.smooth and not self._has_surrogate:
            _, fitness, surrogate = entries.scores[counted].T
            self._has_surrogate = not np.allclose(fitness, surrogate, equal_nan=True)
        self._note(entries.bits, entries.scores, entries.penalty, counted)

    def end_batch(self, ended: Flags, done: Flags, finalists: Bool[np.ndarray, "runs k d"]) -> None:
        """Apply the rules for stopping. An iteration has `ended` in some runs, and some may be `done`."""
        job, ended = self._job, ended & self.live
        if finalists.size:
            self._finalists |= {run: finalists[run] for run in np.flatnonzero(self.live).tolist()}
        if ended.any():
            is_stale = np.array(list(map(bool, self._fronts))) & (self._best >= self._best_before)
            self._stalled = np.where(ended, (self._stalled + 1) * is_stale, self._stalled)
            self._add_to_history(ended)
            self._stop(ended & (self._spent >= self._budget), "max_evaluations")
            self._stop(done, "finished")
            if job.patience is not None:
                self._stop(self._stalled >= job.patience, "patience")
            if job.callback is not None:
                answer = job.callback(self._result())  # which may be whatever a print or a plot returns
                if on_any_host(isinstance(answer, bool | np.bool_ | jax.Array) and bool(answer), job.mesh):
                    self.finish("callback")
            self.bar.update(int(self._spent.max()), float(self._best.min()))
        if job.is_out_of_time():
            self.finish("max_time")

    def follow(self, steps: Iterable[Step]) -> None:
        """Record a sequential search, whose runs are all alike."""
        every = np.ones_like(self.live)
        for masks, scores, n_evaluations, ends_iteration in steps:
            self._spent += n_evaluations
            self._computed += n_evaluations
            if len(masks):
                fields = np.packbits(masks, axis=1), scores[:, [0, 1, 1]], *np.array([[0], [1]], bool)
                shape = (len(every), len(masks))
                self._note(*(np.broadcast_to(each, shape + each.shape[1:]) for each in fields))
            if ends_iteration:
                self.end_batch(every, every & (n_evaluations == 0), np.empty(0))
            if not self.live.any():
                return
        self.finish("max_evaluations" if self._spent[0] >= self._budget else "finished")

    def finish(self, reason: str) -> None:
        self._add_to_history(self.live & ((self._spent > self._spent_before) | (not self._history)))
        self._stop(self.live, reason)

    def outcome(self, rescore: bool = False) -> Outcome:
        """Of a search that has stopped. `rescore` is for a sequential one that took shortcuts."""
        if self.approximate:
            self._confirm_best()
        result = self._result(rescore)
        if not result.fitness < np.inf and result.stop_reason in {"finished", "max_evaluations", "patience"}:
            raise ValueError(
                f"The score was undefined (NaN or infinite) on all {result.n_evaluations} subsets, so none "
                "can be chosen. Check the scoring function, and that every test fold suits it."
            )
        result, evaluator = with_post_step(result, self._finalists, self._job), self._job.problem.evaluator
        if evaluator.tuned_for(result.mask) is not None:
            result = Result.of_runs(
                [replace(run, tuned=evaluator.tuned_for(run.mask)) for run in result.runs]
            )
        return Outcome(result, self._job, self._start.fitness, self._prepared.problem.smooth)

    def _note(self, bits: np.ndarray, scores: np.ndarray, penalty: np.ndarray, counted: np.ndarray) -> None:
        both = np.stack([scores[..., 1], scores[..., 2] + penalty])
        fitness, guide = np.where(counted & ~np.isnan(both), both, np.inf)

        def subset(run: int, row: int) -> PackedSubset:
            return PackedSubset(bits[run, row].copy(), float(scores[run, row, 0]), float(fitness[run, row]))

        sizes = np.bitwise_count(bits).sum(axis=-1, dtype=int)
        to_beat = np.take_along_axis(self._front_fitness, sizes, axis=1)
        for run, row in np.argwhere(counted & ~(fitness >= to_beat)).tolist():
            size, value = int(sizes[run, row]), fitness[run, row]
            if not value >= self._front_fitness[run, size]:
                self._fronts[run][size], self._front_fitness[run, size] = subset(run, row), value
        if (costs := self._job.problem.space.costs) is not None:
            errors = np.where(fitness < np.inf, scores[..., 0], np.inf)
            for run, known in enumerate(self._by_cost):
                rows = non_dominated(errors[run], costs.of(np.unpackbits(bits[run], 1, len(costs.own)) > 0))
                known[:] = cheapest_front([*known, *(subset(run, row) for row in rows)], costs)
        lowest = guide.min(axis=1)
        for run in np.flatnonzero(lowest < self._best).tolist():
            self._leaders[run] = subset(run, guide[run].argmin())
        self._best = np.minimum(self._best, lowest)

    def _confirm_best(self) -> None:
        """Have the evaluator itself score each run's best subsets, until the very best is among those."""
        self._leaders.clear()
        for front in self._fronts:
            confirmed: set[int] = set()
            while (sizes := sorted(front, key=lambda size: (front[size].fitness, size)))[0] not in confirmed:
                doubtful = [size for size in sizes if size not in confirmed][:_CONFIRMED_AT_ONCE]
                subsets = Front(front, self._job.problem.names)
                front |= self._scored(np.array([subsets[size].mask for size in doubtful])).packed
                confirmed.update(doubtful)

    def _result(self, rescore: bool = False) -> Result:
        names, costs = self._job.problem.names, self._job.problem.space.costs
        fronts = [
            Front(front, names, costs, tuple(each))
            for front, each in zip(self._fronts, self._by_cost, strict=True)
        ]
        history, spent, is_own = (np.stack(column, axis=1) for column in zip(*self._history, strict=True))
        if self._nearest_allowed and not fronts[0]:
            fronts = [self._scored(self._nearest_allowed()[None])] * len(fronts)
            history[:, is_own[0].nonzero()[0][-1]] = fronts[0].best().fitness
        elif rescore:
            fronts = [self._scored(np.array([subset.mask for subset in fronts[0].values()]))] * len(fronts)
            self._leaders.clear()
        runs = [
            (front, history[run, is_own[run]], spent[run, is_own[run]]) for run, front in enumerate(fronts)
        ]
        seconds = self._job.seconds
        return Result.of_runs([self._result_of(run, *each, seconds) for run, each in enumerate(runs)])

    def _scored(self, masks: Masks) -> Front:
        problem = self._job.problem
        error, fitness, _ = problem.score(masks).T.tolist()
        self._n_extra += len(masks)
        subsets = map(PackedSubset, np.packbits(masks, axis=1), error, fitness)
        return Front(
            dict(zip(masks.sum(axis=1).tolist(), subsets, strict=True)), problem.names, problem.space.costs
        )

    def _result_of(
        self, run: int, front: Front, history: np.ndarray, spent: np.ndarray, seconds: float
    ) -> Result:
        job, best = self._job, front.best()
        if run in self._leaders and self._best[run] != best.fitness:
            best = front.unpack(self._leaders[run])
        _, task, scoring, validation, perfect_score, n_rows = job.problem.evaluator.description
        method = job.variants[run // job.n_runs] if job.variants else self._prepared.reported or job.method
        first = np.isfinite(history).argmax() if len(history) else 0  # the first subset with a score
        return Result(
            mask=best.mask,
            fitness=best.fitness,
            error=best.error,
            search_score=None if perfect_score is None else perfect_score - best.error,
            history=history[first:],
            history_evaluations=spent[first:],
            n_evaluations=int(self._spent[run]),
            n_computed=int(self._computed[run]),
            stop_reason=self._stop_reason[run],
            front=front,
            feature_names=job.problem.names,
            algorithm=method.name,
            settings=method.settings,
            fallback=self._prepared.fallback,
            seed=job.problem.seed,
            task=task,
            scoring=scoring,
            validation=validation,
            guide=scoring and self._guide(scoring),
            n_rows=n_rows,
            n_extra_evaluations=self._n_extra,
            seconds=seconds,
            order=self._order,
        )

    def _guide(self, scoring: str) -> str:
        problem, fitness = self._prepared.problem, self._start.fitness
        if np.isinf(fitness.change_penalty):
            if isinstance(problem.evaluator, RankingEvaluator):
                return problem.evaluator.ranking_text
            return "a ranking of the features, cut at a size that was chosen on validation rows"
        size = "the number of features" if problem.space.costs is None else "the features' cost"
        penalties = {
            f"a penalty on {size}": problem.evaluator.size_weight or fitness.size_penalty,
            "a penalty on each change from the subset that a ranking gave": fitness.change_penalty,
        }
        score = "the Brier score" if self._has_surrogate else scoring
        added = " and ".join(name for name, weight in penalties.items() if weight)
        return f"{score}, with {added}" if added else score

    @cached_property
    def _order(self) -> Int[np.ndarray, " d"]:
        problem = self._prepared.problem
        merit = np.zeros(len(problem.names))
        if self._start.merit is not None:
            merit = problem.space.columns(np.asarray(self._start.merit))[: len(merit)]
        else:
            with suppress(ValueError):  # a wrapped model may take a table that jaxfs cannot encode
                merit = merit if problem.table is None else problem.table.relevance
        return np.argsort(np.argsort(-merit, kind="stable"))

    def _add_to_history(self, runs: Flags) -> None:
        self._history.append((self._best, self._spent.copy(), runs))
        self._best_before = np.where(runs, self._best, self._best_before)
        self._spent_before = np.where(runs, self._spent, self._spent_before)

    def _stop(self, runs: Flags, reason: str) -> None:
        self._stop_reason[self.live & runs] = reason
        self.live = self.live & ~runs
