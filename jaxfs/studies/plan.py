"""A study's cells. A cell is all runs of one contender on one split of one table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxfs._identity import describe, digest
from jaxfs._text import file_name
from jaxfs.algorithms.sequential.exhaustive import count_subsets
from jaxfs.data.features import column_names
from jaxfs.data.splits import Fold, draw_splits, stratified_sample
from jaxfs.data.target import Target, encode_groups
from jaxfs.engine.constraints import resolve_constraints
from jaxfs.engine.driver import programs_of
from jaxfs.engine.protocol import Algorithm, Method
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
    code: str | None  # a digest of a user's own algorithm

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

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """All that its numbers depend on, but for versions."""
        study, table, (_, method, objective, _) = self.study, self.table, self.contender
        if isinstance(method, Method):
            settings = {name: describe(value) for name, value in method.settings.items()}
            algorithm = {"kind": method.name, "code": self.code, "settings": settings}
        else:
            algorithm = describe(method)
        return {
            "table": table.hash,
            "seed": study.seed,
            "outer_cv": study.outer_cv,
            "max_rows": study.max_rows,
            "train_rows": table.train_rows,
            "rows of the split": digest(*self.fold),
            "positive class": table.positive,
            **study.search,
            "algorithm": algorithm,
            "objective": describe(objective and self.suited(objective.objective)),
            "study's objective": describe(self.suited(study.objective.objective)),
            "scoring": describe(table.scoring),
            "models": [[model.label, describe(model.estimator)] for model in study.models],
        }

    def suited(self, objective: Any) -> Any:
        """With what the whole table settles, since some of its rows might be taken for another task."""
        table = self.table
        positive = None if table.positive is None else table.target.labels.tolist()[table.positive]
        settled = {"task": table.target.task, "scoring": table.scoring, "pos_label": positive}
        options = {
            key: value for key, value in settled.items() if value is not None and hasattr(objective, key)
        }
        return clone(objective).set_params(**options) if options else objective


def cells_of(study: Study, table: Dataset) -> list[Cell]:
    """With an exhaustive search wherever that takes no more evaluations than any other cell."""
    options, contenders = study.search, study.contenders
    limits = resolve_constraints(column_names(table.X), options["min_features"], options["max_features"])
    if count_subsets(limits) <= options["n_runs"] * options["max_evaluations"]:
        contenders = contenders + optima(contenders)
    codes = [_code_of(contender.method, limits, options["population_size"]) for contender in contenders]
    return [
        Cell(study, table, split, fold, contender, code)
        for split, fold in enumerate(_folds(study, table))
        for contender, code in zip(contenders, codes, strict=True)
    ]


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


def _code_of(method: Any, constraints: Any, population_size: int) -> str | None:
    """Of its compiled steps, which show a change in any helper or constant, and none in a comment."""
    if not isinstance(method, Method) or is_registered(method):
        return None
    if not isinstance(method, Algorithm):
        return digest(describe(vars(method)))
    try:
        return digest(programs_of(method, constraints, population_size))
    except Exception:  # its cells will fail for the same reason, and record it
        return "broken"
