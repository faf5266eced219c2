"""What starting costs: the command, in units of importing its libraries, and fits on new shapes of table."""

import os
import site
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).parents[1]
sys.path[0] = str(ROOT)

import jax
import numpy as np
from sklearn.ensemble import RandomForestClassifier

import jaxfs
from benchmarks import common

SELECT = ["-m", "jaxfs", "select", "breast_cancer"]
COMMANDS = {  # in this order, so that the second select finds the first one's programs
    "unit": ["-c", "import jax, pandas, sklearn.feature_selection"],
    "select, empty caches": SELECT,
    "select, again": SELECT,
    "--help": ["-m", "jaxfs", "--help"],
}
Rows = list[dict[str, Any]]


def one_round() -> list[float]:
    """Seconds for each command. Python may write bytecode, since an installed package has it."""
    unset = ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE", "JAX_PERSISTENT_CACHE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    with TemporaryDirectory() as home:
        environment |= {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONUSERBASE": site.getuserbase()}
        run = partial(subprocess.run, cwd=ROOT, env=environment, check=True, capture_output=True)
        return [common.seconds(partial(run, [sys.executable, *each])) for each in COMMANDS.values()]


def command(n_rounds: int) -> Rows:
    one_round()
    medians = list(map(statistics.median, zip(*(one_round() for _ in range(n_rounds)), strict=True)))
    return [
        {"command": name, "seconds": seconds, "units": seconds / medians[0]}
        for name, seconds in zip(COMMANDS, medians, strict=True)
    ]


def warm_fit(n_rounds: int) -> Rows:
    X, y = jaxfs.read_table("breast_cancer")
    models = {"default": jaxfs.FeatureSelector(random_state=0), "forest": RandomForestClassifier(200)}
    fits = {name: partial(model.fit(X, y).fit, X, y) for name, model in models.items()}
    times = common.race(fits, n_rounds)
    return [{"fit": name, "seconds": each, "forests": each / times["forest"]} for name, each in times.items()]


def fit(n_rows: int, n_features: int) -> None:
    X = np.random.default_rng([n_rows, n_features]).normal(size=(n_rows, n_features))
    signal = X[:, :3].sum(axis=1)
    jaxfs.FeatureSelector(random_state=0).fit(X, signal > np.median(signal))


def resident_bytes() -> int:
    """On the host. Where there is no /proc, the peak stands in."""
    status = Path("/proc/self/status")
    return (
        1024 * int(status.read_text().split("VmRSS:")[1].split()[0])
        if status.exists()
        else common.peak_memory()
    )


def fits_after_the_first(shapes: list[tuple[int, int]]) -> Rows:
    def listen(event: str, duration: float, **details: Any) -> None:
        events.append(event)

    fit(*shapes[0])
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(listen)
    before = resident_bytes()
    seconds = common.seconds(lambda: [fit(*shape) for shape in shapes[1:]])
    return [
        {
            "further fits": len(shapes) - 1,
            "seconds": seconds,
            "programs compiled": events.count("/jax/core/compile/backend_compile_duration"),
            "resident MB added": (resident_bytes() - before) / 1e6,
            "final resident GB": resident_bytes() / 1e9,
        }
    ]


def spread_shapes(count: int) -> list[tuple[int, int]]:
    """All different, of 40 to 600 rows and 5 to 300 columns."""
    rows, columns = np.divmod(np.random.default_rng(0).choice(561 * 296, count, replace=False), 296)
    return list(zip((40 + rows).tolist(), (5 + columns).tolist(), strict=True))


if __name__ == "__main__":
    similar = [(200, 30), *((201 + i, 29 + i % 3) for i in range(20))]
    parts = {
        "command": lambda: command(arguments.rounds),
        "warm_fit": lambda: warm_fit(arguments.rounds),
        "similar_shapes": lambda: common.in_new_process(fits_after_the_first, similar),
        "many_shapes": lambda: common.in_new_process(fits_after_the_first, spread_shapes(arguments.shapes)),
    }
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    parser.add_argument("--rounds", type=int, default=5, help="of command and warm_fit")
    parser.add_argument("--shapes", type=int, default=300, help="of many_shapes")
    arguments = parser.parse_args()
    common.report(arguments.json, **{name: parts[name]() for name in arguments.only})
