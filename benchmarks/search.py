"""Whole searches of wdbc, 3,030 evaluations a run, beside other libraries. Install them with `.[peers]`."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

sys.path[0] = str(Path(__file__).parents[1])

import pandas as pd

from benchmarks import common

PEERS, OURS = ("niapy", "pyswarms", "sklearn_genetic"), ("ga", "becsa")
N_RUNS = 30
ONE_RUN = "one run, imports included"


def launch(name: str, n_runs: int, n_repeats: int) -> tuple[list[dict[str, Any]], float]:
    """Each repeat's record, and the seconds of the whole process, which starts with empty caches."""
    command = [sys.executable, Path(__file__).with_name("peers.py"), name, str(n_runs), str(n_repeats)]
    with tempfile.TemporaryDirectory() as folder:  # PySwarms leaves a log there
        environment, started = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}, perf_counter()
        output = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
        return json.loads(output.stdout), perf_counter() - started


def measure(name: str) -> list[dict[str, Any]]:
    [single], whole = launch(name, 1, 1)
    cases = {ONE_RUN: single | {"seconds": whole}}
    if name in PEERS:
        cases["one run"] = single
    else:
        (cold, warm), _ = launch(name, N_RUNS, 2)
        cases |= {f"{N_RUNS} runs, compiling included": cold, f"{N_RUNS} runs, warm": warm}
    return [{"search": name, "case": case} | record for case, record in cases.items()]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    arguments = parser.parse_args()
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
    common.report(arguments.json, searches=table.to_dict("records"))


if __name__ == "__main__":
    main()
