"""A result's fields as versioned JSON. Every version that was ever released must go on opening."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from jaxfs._utils.files import jsonable, parse_versioned, write_whole
from jaxfs.core.costs import Costs
from jaxfs.driver.front import Front, PackedSubset
from jaxfs.migrations import documents

FORMAT, VERSION = "jaxfs.result", 2

Fields = dict[str, Any]

_SHARED: tuple[str, ...] = ("feature_names", "algorithm", "settings", "seed", "task", "scoring", "validation")
_SHARED += ("seconds", "fallback", "n_rows", "n_screened_out", "search_validation", "n_search_rows")
_NUMBERS = ("fitness", "error", "search_score")
_PLAIN = ("n_evaluations", "n_computed", "n_extra_evaluations", "stop_reason")


def write(path: Path, runs: list[Fields], best: int) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        **{name: runs[best][name] for name in _SHARED},
        **_encode_costs(runs[best]["front"].costs),
        "order": None if runs[best]["order"] is None else runs[best]["order"].tolist(),
        "guide": runs[best]["guide"],
        "best_run": best,
        "runs": [_encode(run) for run in runs],
    }
    document["settings"] = {name: jsonable(value) for name, value in document["settings"].items()}
    write_whole(path, json.dumps(document, allow_nan=False) + "\n")


def read(path: Path) -> tuple[list[Fields], int]:
    """Each run's fields, and the position of the best run."""
    document = parse_versioned(path, path.read_bytes(), FORMAT, VERSION)
    try:
        document = documents.result_file(document)
        shared = {name: document[name] for name in _SHARED}
        shared["guide"] = document.get("guide")
        shared["feature_names"] = names = tuple(shared["feature_names"])
        order = document["order"]
        shared["order"] = None if order is None else np.array(order, int).reshape(len(names))
        costs = document["costs"] and _decode_costs(document, len(names))
        runs = [shared | _decode(run, names, costs) for run in document["runs"]]
        return runs, range(len(runs))[document["best_run"]]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path.name} is damaged: {error!r}") from error


def _encode_costs(costs: Costs | None) -> Fields:
    if costs is None:
        return {"costs": None}
    columns = [np.flatnonzero(each).tolist() for each in costs.members]
    return {
        "costs": costs.own.tolist(),
        "shared_costs": list(zip(costs.shared.tolist(), columns, strict=True)),
    }


def _decode_costs(document: Fields, width: int) -> Costs:
    shared = document.get("shared_costs", [])
    return Costs(
        np.array(document["costs"], float).reshape(width),
        np.array([cost for cost, _ in shared], float),
        np.array([np.isin(np.arange(width), columns) for _, columns in shared], bool).reshape(-1, width),
    )


def _encode(run: Fields) -> Fields:
    return {
        "columns": np.flatnonzero(run["mask"]).tolist(),
        **{name: jsonable(run[name]) for name in (*_NUMBERS, *_PLAIN)},
        "tuned": run.get("tuned"),
        "history": [jsonable(value) for value in run["history"]],
        "history_evaluations": run["history_evaluations"].tolist(),
        "front": list(map(_encode_subset, run["front"].packed.values())),
        "front_by_cost": list(map(_encode_subset, run["front"].by_cost)),
    }


def _encode_subset(subset: PackedSubset) -> Fields:
    bits, error, fitness = subset
    return {
        "bits": base64.b64encode(bits.tobytes()).decode(),
        "error": jsonable(error),
        "fitness": jsonable(fitness),
    }


def _decode(run: Fields, names: tuple[str, ...], costs: Costs | None) -> Fields:
    def subset(fields: Fields) -> PackedSubset:
        bits = np.frombuffer(base64.b64decode(fields["bits"]), np.uint8).reshape(-(-len(names) // 8))
        return PackedSubset(bits, float(fields["error"]), float(fields["fitness"]))

    mask = np.zeros(len(names), dtype=bool)
    mask[run["columns"]] = True
    front = {int(np.bitwise_count(each.bits).sum()): each for each in map(subset, run["front"])}
    return {
        "mask": mask,
        **{name: None if run[name] is None else float(run[name]) for name in _NUMBERS},
        **{name: run[name] for name in _PLAIN},
        "tuned": run.get("tuned"),
        "history": np.array([float(value) for value in run["history"]]),
        "history_evaluations": np.array(run["history_evaluations"], dtype=int),
        "front": Front(front, names, costs, tuple(map(subset, run["front_by_cost"]))),
    }
