"""A result's fields as versioned JSON. Every version that was ever released must go on opening."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from jaxfs.engine.front import Front, PackedSubset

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
        "best_run": best,
        "runs": [_encode(run) for run in runs],
    }
    document["settings"] = {name: _jsonable(value) for name, value in document["settings"].items()}
    text = json.dumps(document, allow_nan=False)
    unfinished = path.with_name(f"{path.name}.part")  # so that a failure never costs an earlier file
    unfinished.write_text(text + "\n", encoding="utf-8")
    unfinished.replace(path)


def read(path: Path) -> tuple[list[Fields], int]:
    """Each run's fields, and the position of the best run."""
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON, or is cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path.name} is not a result saved by jaxfs.")
    if document.get("version") != VERSION:
        raise ValueError(
            f"{path.name} has format version {document.get('version')}, and this jaxfs reads up to "
            f"{VERSION}. Upgrade jaxfs."
        )
    try:
        shared = {name: document[name] for name in _SHARED}
        shared["feature_names"] = names = tuple(shared["feature_names"])
        runs = [shared | _decode(run, names) for run in document["runs"]]
        return runs, range(len(runs))[document["best_run"]]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path.name} is damaged: {error!r}") from error


def _encode(run: Fields) -> Fields:
    return {
        "columns": np.flatnonzero(run["mask"]).tolist(),
        **{name: _jsonable(run[name]) for name in (*_NUMBERS, *_PLAIN)},
        "history": [_jsonable(value) for value in run["history"]],
        "history_evaluations": run["history_evaluations"].tolist(),
        "front": [
            {
                "bits": base64.b64encode(bits).decode(),
                "error": _jsonable(error),
                "fitness": _jsonable(fitness),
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


def _jsonable(value: Any) -> Any:
    """JSON has no infinity, so that becomes "inf". A setting of an unknown type is kept as its repr."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else repr(value)
