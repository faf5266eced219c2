"""Running a cell: choose columns on the training rows, and measure each run's choice on the test rows."""

import platform
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from time import perf_counter
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

import jaxfs
from jaxfs._utils import threads
from jaxfs._utils.text import warn
from jaxfs.core.algorithm import Algorithm
from jaxfs.core.costs import Costs
from jaxfs.core.evaluator import Evaluator, Mask
from jaxfs.core.programs import MAX_PROGRAMS
from jaxfs.data.aliases import Estimator
from jaxfs.data.folds import Fold
from jaxfs.data.scaling import Scaling
from jaxfs.driver.job import SearchOptions, make_job
from jaxfs.driver.loops import compile_job, run_job
from jaxfs.objectives.base import split_notices
from jaxfs.objectives.fitting import seeded
from jaxfs.selection.procedure import Procedure, objective_in
from jaxfs.selection.tuned_tree import COST_OF_CHANGE, TunedC45Classifier
from jaxfs.studies.behaviour import Diversity, front_of
from jaxfs.studies.limits import limited
from jaxfs.studies.measures import TestScorer
from jaxfs.studies.models import Model, takes_raw
from jaxfs.studies.plan import Cell
from jaxfs.studies.stopwatch import Stopwatch

Row = dict[str, Any]
Choice = tuple[Mask | None, Row]  # the columns if they are known, and what the search says of them

_INNER_ERROR = "the tuned tree's inner error"


class Worker:
    """Runs cells on one device. Those of one split share its encoded rows and its evaluators."""

    def __init__(self, device: jax.Device) -> None:
        self.device = device
        self._fold: Fold | None = None
        self._compile_seconds: dict[str, float] = {}  # spent ahead, by the cell's name

    def compile_ahead(self, cells: list[Cell]) -> None:
        """The steps of several searches of one split, on all cores, and before any search is timed."""
        searches = [
            cell for cell in cells if cell.method.objective and isinstance(cell.method.algorithm, Algorithm)
        ]
        started, compiling = perf_counter(), {}
        with jax.default_device(self.device), suppress(Exception):  # which its cell will raise and record
            for cell in searches[: MAX_PROGRAMS // 4]:
                options = SearchOptions(**cell.study.search | cell.table.costs)
                job = make_job(self._evaluator(cell), cell.method.algorithm, options, cell.seed)
                compiling[cell.name] = threads.submit(compile_job, job)
        wait(compiling.values())
        self._compile_seconds = dict.fromkeys(compiling, (perf_counter() - started) / max(1, len(compiling)))

    def _evaluator(self, cell: Cell) -> Evaluator | None:
        if cell.fold is not self._fold:
            self._scorer = TestScorer(cell.table, cell.fold, cell.study.objective.objective, cell.seed)
            self._evaluators: dict[str, Evaluator] = {}
            self._fold = cell.fold  # last, so that after an error no cell gets another split's scorer
        if (objective := cell.method.objective) is None:
            return None
        if objective.label not in self._evaluators:
            self._evaluators[objective.label] = cell.evaluator()
            warn(split_notices(self._evaluators[objective.label]))
        return self._evaluators[objective.label]

    def run(self, cell: Cell) -> list[Row]:
        """A row for each run and model."""
        with jax.default_device(self.device):
            evaluator = self._evaluator(cell)
            with Stopwatch() as watch:
                choices = self._fit(cell) if evaluator is None else list(_search(cell, evaluator))
        compile_seconds = watch.compile_seconds + self._compile_seconds.get(cell.name, 0)
        times = {"seconds": watch.seconds, "compile_seconds": compile_seconds}
        shared = {"seed": cell.seed, **times, "versions": versions(self.device)}
        return [cell.key | row | shared for row in self._measured(cell, choices)]

    def _fit(self, cell: Cell) -> Sequence[Choice]:
        """One that takes no seed is fitted once."""
        estimator = limited(cell.method.algorithm, cell.study.limits | cell.table.costs, cell.defaults)
        is_random = any(key.endswith("random_state") for key in estimator.get_params())
        seeds = np.random.SeedSequence(cell.seed).generate_state(cell.study.search["n_runs"]).tolist()
        seeds, n_copies = (seeds, 1) if is_random else (seeds[:1], len(seeds))
        if not hasattr(estimator, "get_support"):
            return [self._fit_model(cell, seeded(estimator, s, only_unset=False)) for s in seeds] * n_copies
        objective = objective_in(estimator)
        dataset = cell.table.for_objective(objective)
        if not takes_raw(estimator):
            dataset = dataset.with_table(dataset.take(cell.fold[0]).scaler(Scaling())(dataset.values()))
        choices = list(
            Procedure(estimator, objective, dataset).select(
                [dataset.take(cell.fold[0], pad=True)] * len(seeds), seeds
            )
        )
        warn(notice for choice in choices for notice in choice.notices)
        return [(choice.mask, {}) for choice in choices] * n_copies

    def _fit_model(self, cell: Cell, estimator: Estimator) -> Choice:
        dataset = cell.table.dataset
        groups = None if dataset.groups is None else dataset.groups[cell.fold[0]]
        options = {"groups": groups} if has_fit_parameter(estimator, "groups") else {}
        model, everything = Model("", estimator, takes_raw(estimator)), dataset.mask
        fitted = self._scorer.fit(model, everything, **options)
        tuning = _of_tuning(fitted) if isinstance(fitted, TunedC45Classifier) else {}
        mask = None if isinstance(fitted, Pipeline) else everything  # its steps may make other columns
        mask = getattr(fitted, "support_", mask) if model.takes_raw else mask
        return mask, tuning | self._scorer.measure(model, everything, fitted)

    def _measured(self, cell: Cell, choices: Sequence[Choice]) -> Iterator[Row]:
        @cache  # runs often agree
        def measure(model: int, bits: bytes, n_neighbors: int | None) -> Row:
            mask, chosen = np.frombuffer(bits, dtype=bool), cell.study.models[model]
            return self._scorer.measure(chosen, mask, self._scorer.fit(chosen, mask, n_neighbors))

        for run, (mask, row) in enumerate(choices):
            subset = {} if mask is None else self._of_subset(mask, cell.costs)
            for number, model in enumerate(cell.study.models):
                scores = (
                    {}
                    if mask is None or "test_score" in row
                    else measure(number, mask.tobytes(), row.get("n_neighbors"))
                )
                yield {"run": run, "model": model.label} | subset | row | scores

    def _of_subset(self, mask: Mask, costs: Costs | None) -> Row:
        subset = {"selected": np.flatnonzero(mask).tolist(), "n_selected": mask.sum()}
        subset |= {} if costs is None else {"cost": costs.of(mask)}
        return subset | {"feature_ratio": mask.mean(), "test_fisher_score": self._scorer.fisher_score(mask)}


@cache
def versions(device: jax.Device) -> dict[str, str]:
    packages = {name: version(name) for name in ("jax", "numpy", "pandas", "scikit-learn")}
    machine = {"python": platform.python_version(), "device": f"{device.device_kind} ({platform.machine()})"}
    return {"jaxfs": jaxfs.__version__} | packages | machine


def _search(cell: Cell, evaluator: Evaluator) -> Iterator[Choice]:
    (_, algorithm, objective, is_optimum), options = cell.method, cell.study.search | cell.table.costs
    assert objective is not None
    if algorithm is None:
        everything = cell.table.dataset.mask
        scores, perfect = evaluator(everything[None]), evaluator.perfect_score
        row = _search_columns(objective.label, evaluator.scoring, float(scores.fitness[0]))
        row["search_score"] = np.nan if perfect is None else perfect - float(scores.error[0])
        yield from [(everything, row)] * options["n_runs"]
        return
    if is_optimum:
        budget = options["n_runs"] * options["max_evaluations"]
        options = options | {"n_runs": 1, "max_evaluations": budget, "patience": None}
    job, diversity = (
        make_job(evaluator, algorithm, SearchOptions(**options), cell.seed),
        Diversity(evaluator.n_features),
    )
    job = replace(job, on_batch=diversity) if "diversity" in cell.study.record else job
    for number, run in enumerate(run_job(job).result.runs):
        # The front is the search's own, before any post-step has moved away from the optimum.
        fitness = run.front.best().fitness if is_optimum else run.fitness
        row = _search_columns(objective.label, run.scoring, fitness)
        counts = {"search_score": run.search_score, "n_evaluations": run.n_evaluations}
        if evaluator.perfect_score == 1 and run.error <= 1:  # so that an error of 1 is a score of 0
            counts["hypervolume"] = run.pareto_front.hypervolume()
        # The history of `auto` is of a surrogate score, so it is not comparable.
        curve = {} if algorithm.name == "auto" else _curve(run.history_evaluations, run.history)
        recorded = diversity.of_run(number) | (front_of(run) if "fronts" in cell.study.record else {})
        yield run.mask, row | counts | curve | recorded | (run.tuned or {})


def _search_columns(objective: str, scoring: str | None, fitness: float) -> Row:
    return {"objective": objective, "search_scoring": scoring, "fitness": fitness}


def _curve(evaluations: Int[np.ndarray, " steps"], fitness: Float[np.ndarray, " steps"]) -> Row:
    improved = np.isfinite(fitness) & (fitness != np.append(np.nan, fitness[:-1]))
    return {"history_evaluations": evaluations[improved].tolist(), "history": fitness[improved].tolist()}


def _of_tuning(tree: TunedC45Classifier) -> Row:
    result = tree.result_
    error = result.fun - COST_OF_CHANGE * np.abs(result.x).mean()
    counts = {"search_score": 1 - error, "n_evaluations": result.nfev}
    curve = _curve(result.history_evaluations, result.history)
    return _search_columns(_INNER_ERROR, "accuracy", result.fun) | counts | curve
