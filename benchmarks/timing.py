"""The one clock of the benchmarks, the machine that it ran on, and the processes that are timed.

It imports only the standard library, so that a peer's process can use it without paying for JAX.
"""

from __future__ import annotations

import os
import platform
import resource
import site
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
_LEAST_SECONDS = 0.4  # of a turn, so that a quick call is repeated


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """A call's result and its seconds, which include waiting for the JAX arrays in that result."""
    started = perf_counter()
    result = function(*arguments, **options)
    if "jax" in sys.modules:
        sys.modules["jax"].block_until_ready(result)
    return result, perf_counter() - started


def seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    return timed(function, *arguments, **options)[1]


def typical_seconds(function: Callable[[], Any]) -> float:
    calls = [seconds(function)]
    while sum(calls) < _LEAST_SECONDS:
        calls.append(seconds(function))
    return statistics.median(calls)


def clock() -> Callable[[], float]:
    """A function that gives the seconds since now. For deadlines, since it waits for nothing."""
    started = perf_counter()
    return lambda: perf_counter() - started


class Times(dict):
    """Each contender's median seconds."""

    def __init__(self, rounds: dict[Any, list[float]]) -> None:
        super().__init__({name: statistics.median(each) for name, each in rounds.items()})
        self.rounds = rounds

    def ratios(self, name: Any, baseline: Any) -> list[float]:
        """Its time over the baseline's, in each round."""
        return [own / self.rounds[baseline][turn] for turn, own in enumerate(self.rounds[name])]

    def ratio(self, name: Any, baseline: Any) -> float:
        return statistics.median(self.ratios(name, baseline))


def in_turns(
    measures: Mapping[Any, Callable[[], float]], rounds: int, max_seconds: float = float("inf")
) -> Times:
    """Each measure returns its own seconds. They take turns, so that a busy moment slows all of them alike.

    After two rounds, none starts that would end later than `max_seconds`.
    """
    times, elapsed = {name: [] for name in measures}, clock()
    for done in range(rounds):
        if done >= 2 and elapsed() * (done + 1) / done > max_seconds:
            break
        for name, measure in measures.items():
            times[name].append(measure())
    return Times(times)


def compare(functions: Mapping[Any, Callable[[], Any]], rounds: int = 7) -> Times:
    """Time calls in this process, in turns."""
    return in_turns({name: lambda f=f: typical_seconds(f) for name, f in functions.items()}, rounds)


def worker(tree: Path | None = None) -> ProcessPoolExecutor:
    """A new process. With `tree`, it imports jaxfs from there, and the benchmarks still from here."""
    return ProcessPoolExecutor(1, get_context("spawn"), *((_use_tree, (tree,)) if tree else ()))


def _use_tree(tree: Path) -> None:
    sys.path.insert(0, str(tree))
    import jaxfs

    if not Path(jaxfs.__file__).is_relative_to(tree):
        raise ImportError(f"jaxfs came from {jaxfs.__file__}, not from {tree}.")
    warnings.simplefilter("ignore")  # of rare classes and constant columns, on every fold


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For cold starts and peak memory, which earlier work in a process would spoil."""
    with worker() as pool:
        return pool.submit(function, *arguments).result()


def python(
    *arguments: Any, tree: Path = ROOT, home: Any = None, executable: Any = sys.executable, **variables: str
) -> tuple[str, float]:
    """The output and the seconds of a whole Python process, which imports from `tree`.

    It runs in `home` and keeps its caches there. By default that is a new folder, so they start empty.
    Python may write bytecode, since an installed package has it.
    """
    unset = ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE", "JAX_PERSISTENT_CACHE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tree), os.environ.get("PYTHONPATH")]))
    with TemporaryDirectory() as empty:
        home = str(home or empty)
        environment |= {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONUSERBASE": site.getuserbase()}
        options = {"cwd": home, "env": environment | variables, "capture_output": True, "text": True}
        process, elapsed = timed(subprocess.run, [executable, *map(str, arguments)], **options)
    if process.returncode:
        raise RuntimeError(f"{process.args} failed:\n{process.stderr}")
    return process.stdout, elapsed


def peak_memory() -> int:
    """Bytes: the most that this process has held, on the accelerator if it uses one."""
    import jax

    if on_device := jax.devices()[0].memory_stats():
        return on_device["peak_bytes_in_use"]
    # Linux's ru_maxrss would include the parent's peak.
    return _status("VmHWM") or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def resident_memory() -> int:
    """Bytes on the host. Where there is no /proc, the peak."""
    return _status("VmRSS") or peak_memory()


def _status(field: str) -> int | None:
    status = Path("/proc/self/status")
    return 1024 * int(status.read_text().split(f"{field}:")[1].split()[0]) if status.exists() else None


def hardware() -> dict[str, Any]:
    import jax
    import joblib

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.split(":")[1].strip() for line in lines if "model name" in line)
    return {
        "cpu": next(models, platform.processor()),
        "cores": joblib.cpu_count(),
        "device": jax.devices()[0].device_kind,
        "python": platform.python_version(),
        **{name: version(name) for name in ("jax", "numpy", "scikit-learn")},
    }
