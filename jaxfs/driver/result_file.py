"""A result's fields as versioned JSON. Every version that was ever released must go on opening."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from jaxfs._utils.files import jsonable, parse_versioned, write_whole
from jaxfs.driver.front import Front, PackedSubset

FORMAT, VERSION = "jaxfs.result", 1

Fields = dict[str, Any]

_SHARED = ("feature_names", "algorithm", "settings", "seed", "task", "scoring", "validation", "seconds")
_NUMBERS = ("fitness", "error", "search_score")
_PLAIN = ("n_evaluations", "n_computed", "n_extra_evaluations", "stop_reason")


def write(path: Path, runs: list[Fields], best: int) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        **{name: runs[best][name] for name in _SHARED},
        "fallback": runs[best].get("fallback"),  # which release 0.1 did not write
        "order": None if runs[best].get("_order") is None else runs[best]["_order"].tolist(),  # nor this
        "best_run": best,
        "runs": [_encode(run) for run in runs],
    }
    document["settings"] = {name: jsonable(value) for name, value in document["settings"].items()}
    write_whole(path, json.dumps(document, allow_nan=False) + "\n")


def read(path: Path) -> tuple[list[Fields], int]:
    """Each run's fields, and the position of the best run."""
    document = parse_versioned(path, path.read_bytes(), FORMAT, VERSION)
    try:
        shared = {name: document[name] for name in _SHARED}
        shared["fallback"] = document.get("fallback")
        shared["feature_names"] = names = tuple(shared["feature_names"])
        order = document.get("order")
        shared["_order"] = None if order is None else np.array(order, int).reshape(len(names))
        runs = [shared | _decode(run, names) for run in document["runs"]]
        return runs, range(len(runs))[document["best_run"]]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path.name} is damaged: {error!r}") from error


def _encode(run: Fields) -> Fields:
    return {
        "columns": np.flatnonzero(run["mask"]).tolist(),
        **{name: jsonable(run[name]) for name in (*_NUMBERS, *_PLAIN)},
        "history": [jsonable(value) for value in run["history"]],
        "history_evaluations": run["history_evaluations"].tolist(),
        "front": [
            {
                "bits": base64.b64encode(bits).decode(),
                "error": jsonable(error),
                "fitness": jsonable(fitness),
            }
            for bits, error, fitness in run["front"].packed.values()
        ],
    }


def _decode(run: Fields, names: tuple[str, ...]) -> Fields:
    mask, front = np.zeros(len(names), dtype=bool), {}
    mask[run["columns"]] = True
    for subset in run["front"]:
        bits = np.frombuffer(base64.b64decode(subset["bits"]), np.uint8).reshape(-(-len(names) // 8))
        size = int(np.bitwise_count(bits).sum())
        front[size] = PackedSubset(bits, float(subset["error"]), float(subset["fitness"]))
    return {
        "mask": mask,
        **{name: None if run[name] is None else float(run[name]) for name in _NUMBERS},
        **{name: run[name] for name in _PLAIN},
        "history": np.array([float(value) for value in run["history"]]),
        "history_evaluations": np.array(run["history_evaluations"], dtype=int),
        "front": Front(front, names),
    }
