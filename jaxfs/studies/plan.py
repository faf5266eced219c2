"""A study's cells. A cell is all runs of one contender on one split of one table."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxfs._utils.identity import describe, digest
from jaxfs._utils.text import file_name
from jaxfs.algorithms.sequential.exhaustive import count_subsets
from jaxfs.core.algorithm import Method
from jaxfs.core.constraints import resolve_constraints
from jaxfs.data.features import column_names
from jaxfs.data.splits import Fold, draw_splits, stratified_sample
from jaxfs.data.target import Target, encode_groups
from jaxfs.driver.evaluators import Evaluator, as_evaluator
from jaxfs.studies.contenders import Contender, is_registered, optima
from jaxfs.studies.design import Study
from jaxfs.studies.tables import Dataset


@dataclass(frozen=True, eq=False)
class Cell:
    study: Study
    table: Dataset
    split: int
    fold: Fold
    contender: Contender
    inputs: dict[str, Any]  # all that its numbers depend on, but for versions

    @property
    def key(self) -> dict[str, Any]:
        return {"table": self.table.name, "split": self.split, "algorithm": self.contender.label}

    @property
    def name(self) -> str:
        return file_name(*self.key.values())

    @property
    def seed(self) -> int:
        """Of the objective's splits and of the search. It is the same for every contender."""
        return _seed(self.study.seed, 1, self.split)

    def training(self) -> tuple[Any, Any, Any]:
        """X, y and the groups."""
        table, train = self.table, self.fold[0]
        return (
            table.X.iloc[train],
            table.target.y[train],
            None if table.groups is None else table.groups[train],
        )

    def evaluator(self) -> Evaluator:
        assert self.contender.objective is not None
        objective = self.table.suit(self.contender.objective.objective)
        prepared = objective.prepare(*self.training(), random_state=self.seed)
        return as_evaluator(prepared, None, self.study.search["population_size"])


def cells_of(study: Study, table: Dataset) -> list[Cell]:
    """With an exhaustive search wherever that takes no more evaluations than any other cell."""
    options, contenders = study.search, study.contenders
    limits = resolve_constraints(column_names(table.X), options["min_features"], options["max_features"])
    if count_subsets(limits) <= options["n_runs"] * options["max_evaluations"]:
        contenders = contenders + optima(contenders)
    inputs = [_inputs(study, table, contender) for contender in contenders]
    return [
        Cell(study, table, split, fold, contender, each | {"rows of the split": digest(*fold)})
        for split, fold in enumerate(_folds(study, table))
        for contender, each in zip(contenders, inputs, strict=True)
    ]


def check_objectives(cells: list[Cell]) -> None:
    """One that suits no table is a mistake in the study. One that fails on some only fails their cells."""
    trials: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        if cell.contender.objective:
            trials.setdefault(cell.contender.objective.label, {}).setdefault(cell.table.name, cell)
    for label, first_cells in trials.items():
        for cell in first_cells.values():
            try:
                with warnings.catch_warnings(action="ignore"):  # its cells will give them
                    cell.evaluator()
                break
            except Exception as error:  # which may be from the user's code
                cause = error
        else:
            raise ValueError(
                f"The objective {label} suits no table. On {cell.table.name}: {cause}"
            ) from cause


def _inputs(study: Study, table: Dataset, contender: Contender) -> dict[str, Any]:
    _, method, objective, _ = contender
    if isinstance(method, Method):
        steps = {name: value for name, value in vars(method).items() if name != "params"}
        code = None if is_registered(method) else digest(describe(steps))
        settings = {name: describe(value) for name, value in method.settings.items()}
        algorithm = {"kind": method.name, "code": code, "settings": settings}
    else:
        algorithm = describe(method)
    return {
        "table": table.hash,
        "seed": study.seed,
        "outer_cv": study.outer_cv,
        "max_rows": study.max_rows,
        "train_rows": table.train_rows,
        "positive class": table.positive,
        **study.search,
        "algorithm": algorithm,
        "objective": describe(objective and table.suit(objective.objective)),
        "study's objective": describe(table.suit(study.objective.objective)),
        "scoring": describe(table.scoring),
        "models": [{"label": model.label, "estimator": describe(model.estimator)} for model in study.models],
    }


def _folds(study: Study, table: Dataset) -> Iterator[Fold]:
    target, n_rows = table.target, len(table.X)
    rows = stratified_sample(target.strata, study.max_rows or n_rows, _seed(study.seed, 2))
    groups = encode_groups(None if table.groups is None else table.groups[rows], len(rows))
    sample, cv, n_repeats = Target(target.values[rows], target.classes), study.outer_cv, study.n_repeats
    if table.train_rows is not None:
        own_split = np.flatnonzero(rows < table.train_rows), np.flatnonzero(rows >= table.train_rows)
        cv, n_repeats = [own_split], 1  # type: ignore[assignment]
    for repeat in range(n_repeats):
        for train, test in draw_splits(cv, sample, groups, _seed(study.seed, 0, repeat)).folds:
            yield rows[train], rows[test]


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
