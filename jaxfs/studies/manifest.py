"""What a study's folder says of it, so that a report needs neither the tables nor the user's code."""

from typing import Any

from jaxfs.core.algorithm import Method
from jaxfs.data.features import column_names
from jaxfs.studies.contenders import Contender
from jaxfs.studies.design import Study
from jaxfs.studies.entries import label_of
from jaxfs.studies.plan import Cell
from jaxfs.studies.tables import Dataset


def manifest_of(
    study: Study, cells: list[Cell], missing: dict[str, str], notices: list[str]
) -> dict[str, Any]:
    protocol = {"seed": study.seed, "outer_cv": study.outer_cv, "n_repeats": study.n_repeats}
    first_cells = {cell.table.name: cell for cell in reversed(cells)}
    return {
        "title": study.title,
        "about": study.about,
        "protocol": protocol | {"max_rows": study.max_rows} | study.search,
        "models": [model.label for model in study.models],
        "algorithms": list(map(_of_contender, study.contenders)),
        "missing": missing,
        "notices": notices,
        "tables": [
            _of_table(cell.table, cell) for name in study.tables if (cell := first_cells.get(name.name))
        ],
        "cells": [cell.key | {"name": cell.name, "is_optimum": cell.contender.is_optimum} for cell in cells],
    }


def _of_contender(contender: Contender) -> dict[str, Any]:
    label, method, objective, _ = contender
    if isinstance(method, Method):
        settings = label_of(method.name, method.settings)
    else:
        settings = "" if method is None else label_of(method, {})
    is_model = hasattr(method, "predict") and not hasattr(method, "get_support")
    return {
        "name": label,
        "settings": settings,
        "objective": objective and objective.label,
        "its own model": is_model,
    }


def _of_table(table: Dataset, first_cell: Cell) -> dict[str, Any]:
    classes = table.target.classes
    return {
        "name": table.name,
        "hash": table.hash,
        "rows": len(table.X),
        "training rows": len(first_cell.fold[0]),
        "test rows": len(first_cell.fold[1]),
        "features": column_names(table.X),
        "classes": len(classes) or None,
        "positive class": None if table.positive is None else str(classes[table.positive]),
        **table.remarks,
    }
