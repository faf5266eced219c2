"""A study's cells, and the manifest that lists them. A cell is all runs of one method on one split."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from jaxfs._utils.identity import describe, digest
from jaxfs._utils.text import file_name, warn
from jaxfs.algorithms import is_registered
from jaxfs.core.algorithm import Method
from jaxfs.core.checks import check_count
from jaxfs.core.costs import Costs
from jaxfs.core.evaluator import Evaluator
from jaxfs.core.function import as_evaluator
from jaxfs.data.folds import Fold, stratified_sample
from jaxfs.driver.job import SearchOptions, space_of
from jaxfs.driver.runs import check_batch
from jaxfs.objectives.registry import as_objective
from jaxfs.selection.selector import FeatureSelector
from jaxfs.studies.design import Study
from jaxfs.studies.entries import label_of
from jaxfs.studies.folder import Document
from jaxfs.studies.limits import MOST_CELLS, once_dropped, searches_in
from jaxfs.studies.methods import StudyMethod, objectives_of, optima
from jaxfs.studies.tables import StudyTable

_MOST_SPLIT_ROWS = 10**8
NOW_ENFORCED = "now enforced"  # among a cell's inputs, where release 0.1 would have computed it wrongly


@dataclass(frozen=True, eq=False)
class Cell:
    study: Study
    table: StudyTable
    split: int
    fold: Fold
    method: StudyMethod
    inputs: Document  # all that its numbers depend on, but for versions
    costs: Costs | None
    defaults: Document  # those that the study began with

    @property
    def key(self) -> Document:
        return {"table": self.table.name, "split": self.split, "algorithm": self.method.label}

    @property
    def name(self) -> str:
        return file_name(*self.key.values())

    @property
    def seed(self) -> int:
        """Of the objective's splits and of the search. It is the same for every method."""
        return _seed(self.study.seed, 1, self.split)

    def evaluator(self) -> Evaluator:
        assert self.method.objective is not None
        objective = as_objective(self.table.adapt(self.method.objective.objective))
        # A study makes no final fit, so padding to the whole table would only cost time.
        prepared = objective.evaluator_on(self.table.for_objective(objective).take(self.fold[0]), self.seed)
        return as_evaluator(prepared, None, self.study.search["population_size"])


def cells_of(study: Study, table: StudyTable, defaults: Document) -> list[Cell]:
    """With an exhaustive search wherever that takes no more evaluations than any other cell."""
    options, methods = study.search, study.methods
    _check_size(study, table)
    warn(_notices(study, table))
    limits = space_of(SearchOptions(**options, **table.costs), table.dataset.names)
    if limits.count(1 + (budget := options["n_runs"] * options["max_evaluations"])) <= budget:
        methods = methods + optima(methods)
    costs, (amounts, limit) = limits.costs, limits.cost_arrays
    of_costs = {} if costs is None else {"costs": digest(amounts, describe(limit))}
    inputs = [_inputs(study, table, method) | of_costs for method in methods]
    return [
        Cell(study, table, split, fold, method, each | {"rows of the split": digest(*fold)}, costs, defaults)
        for split, fold in enumerate(_folds(study, table))
        for method, each in zip(methods, inputs, strict=True)
    ]


def _check_size(study: Study, table: StudyTable) -> None:
    """Each cell is planned before any runs, and each split holds the numbers of its rows."""
    check_batch(study.search["n_runs"], study.search["population_size"], len(table.dataset.names))
    n_rows = min(table.dataset.n_rows, study.max_rows or table.dataset.n_rows)
    n_splits = 1 if table.train_rows else study.n_repeats * min(math.ceil(study.outer_cv), n_rows)
    check_count("n_repeats times outer_cv times the methods", n_splits * len(study.methods), 1, MOST_CELLS)
    check_count("n_repeats times outer_cv times the rows", n_splits * n_rows, 1, _MOST_SPLIT_ROWS)


def _notices(study: Study, table: StudyTable) -> Iterator[str]:
    """Of the table, under each objective that will search it."""
    estimators = [clone(method.algorithm) for method in study.methods if method.objective is None]
    searches = [each for each in searches_in(estimators) if isinstance(each, FeatureSelector)]
    named = [study.objective, *objectives_of(study.methods)]
    given = [*(table.adapt(each.objective) for each in named), *(each.objective for each in searches)]
    for objective in {repr(describe(each)): each for each in given}.values():
        with suppress(ValueError):  # which its cells will report
            yield from as_objective(objective).notices(table.dataset)


def check_objectives(cells: list[Cell]) -> None:
    """One that suits no table is a mistake in the study. One that fails on some only fails their cells."""
    trials: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        if cell.method.objective:
            trials.setdefault(cell.method.objective.label, {}).setdefault(cell.table.name, cell)
    for label, first_cells in trials.items():
        for cell in first_cells.values():
            try:
                cell.evaluator()
                break
            except Exception as error:  # which may be from the user's code
                cause = error
        else:
            message = f"The objective {label} suits no table. On {cell.table.name}: {cause}"
            raise ValueError(message) from cause


def manifest_of(
    study: Study, cells: list[Cell], missing: dict[str, str], notices: list[str], defaults: Document
) -> Document:
    """What a study's folder says of it, so that a report needs neither the tables nor the user's code."""
    protocol = {
        "seed": study.seed,
        "outer_cv": study.outer_cv,
        "n_repeats": study.n_repeats,
        "max_rows": study.max_rows,
    }
    first_cells = {cell.table.name: cell for cell in cells if cell.split == 0}
    return {
        "title": study.title,
        "about": study.about,
        "protocol": protocol | study.search,
        "models": [model.label for model in study.models],
        "algorithms": list(map(_about_method, study.methods)),
        "missing": missing,
        "notices": notices,
        "defaults": defaults,
        "tables": [_about_table(cell.table, cell.fold) for cell in first_cells.values()],
        "cells": [cell.key | {"name": cell.name, "is_optimum": cell.method.is_optimum} for cell in cells],
    }


def _about_method(method: StudyMethod) -> Document:
    label, algorithm, objective, _ = method
    settings = algorithm.settings if isinstance(algorithm, Method) else {}
    about = {"name": label, "settings": "" if algorithm is None else label_of(algorithm, settings)}
    is_model = hasattr(algorithm, "predict") and not hasattr(algorithm, "get_support")
    return about | {"objective": objective and objective.label, "its own model": is_model}


def _about_table(table: StudyTable, first_fold: Fold) -> Document:
    return {
        "name": table.name,
        "hash": table.hash,
        "rows": table.dataset.n_rows,
        "training rows": len(first_fold[0]),
        "test rows": len(first_fold[1]),
        "features": table.dataset.names,
        "classes": len(table.dataset.target.classes) or None,
        "positive class": None
        if table.positive is None
        else str(table.dataset.target.classes[table.positive]),
        **table.remarks,
    }


def _inputs(study: Study, table: StudyTable, method: StudyMethod) -> Document:
    _, algorithm, objective, _ = method
    enforced = [] if objective else once_dropped(algorithm, study.limits)
    if isinstance(algorithm, Method):
        steps = {name: value for name, value in vars(algorithm).items() if name != "params"}
        code = None if is_registered(algorithm) else digest(describe(steps))
        settings = {name: describe(value) for name, value in algorithm.settings.items()}
        algorithm = {"kind": algorithm.name, "code": code, "settings": settings}
    else:
        algorithm = describe(algorithm)
    return {
        "table": table.hash,
        "seed": study.seed,
        "outer_cv": study.outer_cv,
        "max_rows": study.max_rows,
        "train_rows": table.train_rows,
        "positive class": table.positive,
        **study.search,
        "algorithm": algorithm,
        "objective": describe(objective and table.adapt(objective.objective)),
        "study's objective": describe(table.adapt(study.objective.objective)),
        "scoring": describe(table.scoring),
        "models": [{"label": model.label, "estimator": describe(model.estimator)} for model in study.models],
        **({"record": study.record} if study.record else {}),
        **({NOW_ENFORCED: enforced} if enforced else {}),
    }


def _folds(study: Study, table: StudyTable) -> Iterator[Fold]:
    target, n_rows = table.dataset.target, table.dataset.n_rows
    rows = stratified_sample(target.strata, study.max_rows or n_rows, _seed(study.seed, 2))
    sample, cv, n_repeats = table.dataset.take(rows), study.outer_cv, study.n_repeats
    if table.train_rows is not None:
        own_split = np.flatnonzero(rows < table.train_rows), np.flatnonzero(rows >= table.train_rows)
        cv, n_repeats = [own_split], 1  # type: ignore[assignment]
    for repeat in range(n_repeats):
        splits = sample.folds(cv, _seed(study.seed, 0, repeat))
        if repeat == 0:
            warn(splits.notices)
        for train, test in splits.pairs:
            yield rows[train], rows[test]


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
