"""Whole searches of wdbc, 3,030 evaluations a run, beside other libraries. Install them with `.[peers]`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from typing import Any

import pandas as pd

from benchmarks import common, timing

PEERS, OURS = ("mealpy", "niapy", "pyswarms", "sklearn_genetic"), ("ga", "becsa", "woa")
N_RUNS = 30
ONE_RUN = "one run, imports included"


def launch(name: str, n_runs: int, n_repeats: int) -> tuple[list[dict[str, Any]], float]:
    """Each repeat's record, and the seconds of the whole process, which starts with empty caches."""
    command = "-m", "benchmarks.speed.peers", name, n_runs, n_repeats
    output, seconds = timing.python(*command, JAX_ENABLE_COMPILATION_CACHE="false")
    return json.loads(output), seconds


def measure(name: str) -> list[dict[str, Any]]:
    [single], whole = launch(name, 1, 1)
    cases = {ONE_RUN: single | {"seconds": whole}}
    if name in PEERS:
        cases["one run"] = single
    else:
        (cold, warm), _ = launch(name, N_RUNS, 2)
        cases |= {f"{N_RUNS} runs, compiling included": cold, f"{N_RUNS} runs, warm": warm}
    return [{"search": name, "case": case} | record for case, record in cases.items()]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")


def run(arguments: Namespace) -> common.Tables:
    peers = [name for name in PEERS if find_spec(name)]
    for name in sorted(set(PEERS) - set(peers)):
        print(f"{name}: skipped, as it is not installed", file=sys.stderr)
    records = pd.DataFrame(
        [row for _ in range(arguments.rounds) for name in (*peers, *OURS) for row in measure(name)]
    )
    table = records.groupby(["search", "case"], sort=False).median().reset_index()
    table["proposed a second"] = rate = table.proposed / table.seconds
    with_imports, of_peers = table.case == ONE_RUN, rate.where(table.search.isin(PEERS))
    table["x fastest peer"] = rate / of_peers.groupby(with_imports).transform("max")
    if "mealpy" in peers:
        table["x mealpy"] = rate / rate.where(table.search == "mealpy").groupby(with_imports).transform("max")
    return {"searches": table.to_dict("records")}
