"""What a study's folder says of it, so that a report needs neither the tables nor the user's code."""

from jaxfs.core.algorithm import Method
from jaxfs.data.features import column_names
from jaxfs.studies.design import Study
from jaxfs.studies.entries import label_of
from jaxfs.studies.folder import Document
from jaxfs.studies.methods import StudyMethod
from jaxfs.studies.plan import Cell


def manifest_of(study: Study, cells: list[Cell], missing: dict[str, str], notices: list[str]) -> Document:
    protocol = {"seed": study.seed, "outer_cv": study.outer_cv, "n_repeats": study.n_repeats}
    first_cells = {cell.table.name: cell for cell in reversed(cells)}
    return {
        "title": study.title,
        "about": study.about,
        "protocol": protocol | {"max_rows": study.max_rows} | study.search,
        "models": [model.label for model in study.models],
        "algorithms": list(map(_of_method, study.methods)),
        "missing": missing,
        "notices": notices,
        "tables": [_of_table(first_cells[each.name]) for each in study.tables if each.name in first_cells],
        "cells": [cell.key | {"name": cell.name, "is_optimum": cell.method.is_optimum} for cell in cells],
    }


def _of_method(method: StudyMethod) -> Document:
    label, algorithm, objective, _ = method
    if isinstance(algorithm, Method):
        settings = label_of(algorithm.name, algorithm.settings)
    else:
        settings = "" if algorithm is None else label_of(algorithm, {})
    is_model = hasattr(algorithm, "predict") and not hasattr(algorithm, "get_support")
    return {
        "name": label,
        "settings": settings,
        "objective": objective and objective.label,
        "its own model": is_model,
    }


def _of_table(first_cell: Cell) -> Document:
    table, classes = first_cell.table, first_cell.table.target.classes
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
