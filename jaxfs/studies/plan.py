"""A study's cells, and the manifest that lists them. A cell is all runs of one method on one split."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxfs._utils.identity import describe, digest
from jaxfs._utils.text import file_name
from jaxfs.core.algorithm import Method
from jaxfs.core.evaluator import Evaluator
from jaxfs.data.evaluators import with_any_table
from jaxfs.data.frames import column_names
from jaxfs.data.leaks import warn_of_leaks
from jaxfs.data.rows import Sample
from jaxfs.data.splits import Fold, draw_splits, stratified_sample
from jaxfs.data.target import encode_groups
from jaxfs.driver.costs import Costs
from jaxfs.driver.job import SearchOptions, limits_of
from jaxfs.objectives import prepare_on_rows
from jaxfs.studies.design import Study
from jaxfs.studies.entries import label_of
from jaxfs.studies.folder import Document
from jaxfs.studies.limits import once_dropped
from jaxfs.studies.methods import StudyMethod, is_registered, optima
from jaxfs.studies.tables import Dataset

NOW_ENFORCED = "now enforced"  # among a cell's inputs, where release 0.1 would have computed it wrongly


@dataclass(frozen=True, eq=False)
class Cell:
    study: Study
    table: Dataset
    split: int
    fold: Fold
    method: StudyMethod
    inputs: Document  # all that its numbers depend on, but for versions
    costs: Costs | None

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
        objective = self.table.adapt(self.method.objective.objective)
        sample = Sample(self.table.X, self.table.target.y, self.table.groups)
        # A study makes no final fit, so padding to the whole table would only cost time.
        prepared = prepare_on_rows(objective, sample, self.fold[0], self.seed, pad=False)
        return with_any_table(prepared, None, self.study.search["population_size"])


def cells_of(study: Study, table: Dataset) -> list[Cell]:
    """With an exhaustive search wherever that takes no more evaluations than any other cell."""
    options, methods = study.search, study.methods
    limits, costs = limits_of(SearchOptions(**options, **table.costs), column_names(table.X))
    if limits.count(1 + (budget := options["n_runs"] * options["max_evaluations"])) <= budget:
        methods = methods + optima(methods)
    of_costs = {} if costs is None else {"costs": digest(costs, describe(limits.cost_limit))}
    inputs = [_inputs(study, table, method) | of_costs for method in methods]
    return [
        Cell(study, table, split, fold, method, each | {"rows of the split": digest(*fold)}, costs)
        for split, fold in enumerate(_folds(study, table))
        for method, each in zip(methods, inputs, strict=True)
    ]


def check_objectives(cells: list[Cell]) -> None:
    """One that suits no table is a mistake in the study. One that fails on some only fails their cells."""
    trials: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        if cell.method.objective:
            trials.setdefault(cell.method.objective.label, {}).setdefault(cell.table.name, cell)
    for label, first_cells in trials.items():
        for cell in first_cells.values():
            try:
                with warnings.catch_warnings(action="ignore"):  # its cells will give them
                    cell.evaluator()
                break
            except Exception as error:  # which may be from the user's code
                cause = error
        else:
            message = f"The objective {label} suits no table. On {cell.table.name}: {cause}"
            raise ValueError(message) from cause


def manifest_of(study: Study, cells: list[Cell], missing: dict[str, str], notices: list[str]) -> Document:
    """What a study's folder says of it, so that a report needs neither the tables nor the user's code."""
    protocol = {name: getattr(study, name) for name in ("seed", "outer_cv", "n_repeats", "max_rows")}
    first_cells = {cell.table.name: cell for cell in cells if cell.split == 0}
    return {
        "title": study.title,
        "about": study.about,
        "protocol": protocol | study.search,
        "models": [model.label for model in study.models],
        "algorithms": list(map(_about_method, study.methods)),
        "missing": missing,
        "notices": notices,
        "tables": [_about_table(cell.table, cell.fold) for cell in first_cells.values()],
        "cells": [cell.key | {"name": cell.name, "is_optimum": cell.method.is_optimum} for cell in cells],
    }


def _about_method(method: StudyMethod) -> Document:
    label, algorithm, objective, _ = method
    settings = algorithm.settings if isinstance(algorithm, Method) else {}
    about = {"name": label, "settings": "" if algorithm is None else label_of(algorithm, settings)}
    is_model = hasattr(algorithm, "predict") and not hasattr(algorithm, "get_support")
    return about | {"objective": objective and objective.label, "its own model": is_model}


def _about_table(table: Dataset, first_fold: Fold) -> Document:
    return {
        "name": table.name,
        "hash": table.hash,
        "rows": len(table.X),
        "training rows": len(first_fold[0]),
        "test rows": len(first_fold[1]),
        "features": column_names(table.X),
        "classes": len(table.target.classes) or None,
        "positive class": None if table.positive is None else str(table.target.classes[table.positive]),
        **table.remarks,
    }


def _inputs(study: Study, table: Dataset, method: StudyMethod) -> Document:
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
        **({NOW_ENFORCED: enforced} if enforced else {}),
    }


def _folds(study: Study, table: Dataset) -> Iterator[Fold]:
    target, n_rows = table.target, len(table.X)
    rows = stratified_sample(target.strata, study.max_rows or n_rows, _seed(study.seed, 2))
    groups = encode_groups(None if table.groups is None else table.groups[rows], len(rows))
    sample, cv, n_repeats = target.take(rows), study.outer_cv, study.n_repeats
    if table.train_rows is not None:
        own_split = np.flatnonzero(rows < table.train_rows), np.flatnonzero(rows >= table.train_rows)
        cv, n_repeats = [own_split], 1  # type: ignore[assignment]
    for repeat in range(n_repeats):
        splits = draw_splits(cv, sample, groups, _seed(study.seed, 0, repeat))
        if repeat == 0:
            warn_of_leaks(table.X.iloc[rows], sample, groups, splits)
        for train, test in splits.folds:
            yield rows[train], rows[test]


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
