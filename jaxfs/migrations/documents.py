"""Results, checkpoints and studies of format 1, as JSON objects of today's format."""

from typing import Any

from jaxfs.migrations.defaults import ADDED, Values, of_release, settings_of

_OF_RESULT = {"fallback": None, "n_rows": None, "n_screened_out": 0, "n_search_rows": None, "order": None}


def result(document: Values) -> Values:
    """Of a file, or of a pickled `Result`."""
    document = _OF_RESULT | document
    # It described the search's validation and then that on more rows in one text.
    first_part = document["validation"].partition(", then ")[0] if document["n_search_rows"] else None
    settings = settings_of(document["algorithm"], document["settings"])
    return document | {"settings": settings, "search_validation": first_part}


def result_file(document: Values) -> Values:
    if document["version"] > 1:
        return document
    runs = [{"front_by_cost": []} | run for run in document["runs"]]
    return {"costs": None} | result(document) | {"runs": runs}


def checkpoint(header: Values) -> Values:
    if header["version"] > 1:
        return header
    search = header["search"]
    defaults = of_release("0.2" if "avoid_repeats" in search else "0.1")
    settings = settings_of(search.get("algorithm"), search.get("settings", {}))
    search = {"avoid_repeats": None} | search | {"settings": settings}
    return header | {"search": search, "defaults": defaults}


def study_defaults(cell: Values) -> Values | None:
    """Those of a study of format 1, by the release that ran one of its cells."""
    if cell["version"] > 1:
        return None
    return of_release("0.1" if str(cell["versions"].get("jaxfs")).startswith("0.1.") else "0.2")


def cell(row: Values) -> Values:
    return row if row["version"] > 1 else row | {"inputs": _described(row["inputs"])}


def _described(value: Any) -> Any:
    """A cell's inputs describe each object by its `kind` and its options or settings."""
    if isinstance(value, list):
        return list(map(_described, value))
    if not isinstance(value, dict):
        return value
    kind, inner = value.get("kind", ""), {name: _described(each) for name, each in value.items()}
    if isinstance(inner.get("settings"), dict):
        inner["settings"] = settings_of(kind, inner["settings"])
    return ADDED.get(kind, {}) | inner
