"""What the benchmarks share: tables, timing, and records that name the hardware."""

import argparse
import json
import platform
import resource
import statistics
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import jax
import joblib
import numpy as np
import pandas as pd

import jaxfs
from jaxfs.data.splits import stratified_sample

BUNDLED = {"wdbc": "breast_cancer", "digits": "digits", "diabetes": "diabetes"}
_TARGETS = {  # of the tables that do not name theirs "target"
    "attrition": "Attrition",
    "car_prices": "Price",
    "chicago": "ridership",
    "concrete": "compressive_strength",
    "credit": "Status",
    "deliveries": "time_to_delivery",
    "gbsg": "rfstime",
    "hitters": "Salary",
    "hotel_rates": "avg_price_per_room",
    "lending_club": "Class",
    "meats": ["water", "fat", "protein"],
    "meats_fat": "fat",
    "pbc": "time",
    "veteran": "time",
}
_EVENTS = dict.fromkeys(["gbsg", "pbc", "veteran"], "status")


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="a folder of CSV tables, or its parent")
    parser.add_argument("--json", type=Path, help="write the results here")
    return parser


def load(name: str, data: Path | None, max_rows: int | None = None) -> tuple[pd.DataFrame, Any] | None:
    """A table from the data folder or from scikit-learn; None, with a note, if it is in neither.

    With `max_rows`, a sample that keeps the shares of the classes.
    """
    files = sorted(data.glob(f"**/{name}.csv*")) if data else []
    events: dict[str, Any] = {"event": _EVENTS[name]} if name in _EVENTS else {}
    if name in BUNDLED or files:
        X, y = jaxfs.read_table(BUNDLED.get(name) or files[0], _TARGETS.get(name), **events)
        if max_rows is None:
            return X, y
        rows = stratified_sample(pd.factorize(y)[0], max_rows, 0)
        return X.iloc[rows], y.iloc[rows]
    print(f"{name}: skipped, as --data does not hold it", file=sys.stderr)
    return None


def seconds(function: Callable[[], Any]) -> float:
    started = perf_counter()
    jax.block_until_ready(function())
    return perf_counter() - started


def race(functions: Mapping[Any, Callable[[], Any]], rounds: int = 7) -> dict[Any, float]:
    """Median seconds a call. They take turns, so that a busy moment slows all of them alike."""
    times: dict[Any, list[float]] = {name: [] for name in functions}
    for _ in range(rounds):
        for name, function in functions.items():
            calls = [seconds(function)]
            while sum(calls) < 0.4:
                calls.append(seconds(function))
            times[name].append(statistics.median(calls))
    return {name: statistics.median(each) for name, each in times.items()}


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For cold starts and peak memory, which earlier work in a process would spoil."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory() -> int:
    """Bytes: the most that this process has held, on the accelerator if it uses one."""
    if statistics := jax.devices()[0].memory_stats():
        return statistics["peak_bytes_in_use"]
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would include the parent's peak
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    models = (
        [line.split(":")[1].strip() for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    return {
        "cpu": models[0] if models else platform.processor(),
        "cores": joblib.cpu_count(),
        "device": jax.devices()[0].device_kind,
        "python": platform.python_version(),
        **{name: version(name) for name in ("jax", "numpy", "scikit-learn")},
    }


def report(path: Path | None, **tables: list[dict[str, Any]]) -> None:
    """Print the tables, and write them beside the hardware."""
    print(", ".join(f"{name} {value}" for name, value in hardware().items()))
    for name, rows in tables.items():
        print(f"\n{name}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.5g}'.format)}")
    if path:
        rounded = {
            name: json.loads(pd.DataFrame(rows).to_json(orient="records", double_precision=4))
            for name, rows in tables.items()
        }
        path.write_text(json.dumps({"hardware": hardware(), **rounded}, indent=1) + "\n")


def half_full(n_masks: int, n_features: int) -> np.ndarray:
    return np.random.default_rng(0).random((n_masks, n_features)) < 0.5


def population_algorithms() -> list[str]:
    methods = map(jaxfs.algorithms.get, jaxfs.algorithms.names())
    return [method.name for method in methods if isinstance(method, jaxfs.algorithms.Algorithm)]
