"""On a CUDA machine, from the checkout: the contracts, evaluators, whole searches and the card's ceilings.

It writes everything to one JSON file, even if a contract fails or lacks its reference, and then exits with an
error. A step that would start too late is left out.
"""

import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

if not __package__:  # run by its path, with nothing installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the tests and PyTorch need the card too

import jax
import jax.numpy as jnp
import numpy as np

import jaxfs
from benchmarks import common, timing
from benchmarks.speed import baselines, throughput


class Sizes(NamedTuple):
    knn_masks: dict[str, int]  # for each table. The baselines hold all distances at once.
    model_masks: int
    rows: int | None  # of the tables for models and `assess`
    n_assessed: int  # of the objectives
    folds: int
    runs: int
    side: int  # of the matrices for the ceilings
    rounds: int
    tests: str  # as for pytest's -k


ON_A_CARD = Sizes({"wdbc": 16_384, "digits": 1024, "prostate_ge": 2048}, 1024, None, 3, 5, 256, 16_384, 3, "")
REHEARSAL = Sizes(
    {"wdbc": 32}, 8, 100, 1, 2, 2, 256, 1, "test_fitness_weighs_error"
)  # the suite has the rest
CONTRACTS = [
    f"tests/objectives/test_{name}.py" for name in ("knn_contract", "knn_scores", "linear", "kernel")
]
OBJECTIVES = {"default": None, "KNN": jaxfs.KNN(), "Linear": jaxfs.Linear()}
REFERENCES = {"sksurv": "scikit-survival"}  # without which some contracts would be skipped
SECONDS_FOR_TESTS, LAST_START = 270, 400  # so that all ends within 8 minutes


def in_pytorch(split: baselines.Split, masks: np.ndarray, device: str) -> Any:
    """A function that scores the masks by batched `cdist` and `topk`."""
    import torch

    train, train_labels, test, test_labels, kept = (torch.tensor(a, device=device) for a in (*split, masks))

    def errors() -> np.ndarray:
        distances = torch.cdist(test * kept[:, None], train * kept[:, None])
        votes = train_labels[distances.topk(baselines.K, largest=False).indices]
        winner = torch.nn.functional.one_hot(votes).sum(dim=2).argmax(dim=2)
        return (winner != test_labels).float().mean(dim=1).cpu().numpy()

    return errors


def rates(name: str, X: Any, y: Any, sizes: Sizes) -> list[dict[str, Any]]:
    evaluator, split = throughput.prepare(X, y)
    masks = common.half_full(sizes.knn_masks[name], X.shape[1])
    on_device, split_on_device = jax.device_put((masks, split))
    methods = {
        "jaxfs": partial(jax.jit(lambda evaluator, masks: evaluator(masks).error), evaluator, on_device),
        "naive vmap": partial(baselines.naive_vmap, split_on_device, on_device, split.n_classes),
    }
    if find_spec("torch"):
        methods["PyTorch"] = in_pytorch(split, masks, "cpu" if evaluator.platform == "cpu" else "cuda")
    else:
        print("PyTorch: skipped, as it is not installed", file=sys.stderr)
    throughput.check_agreement(split, masks[:32], {method: score()[:32] for method, score in methods.items()})
    seconds = timing.compare(methods, sizes.rounds)
    return [
        {
            "table": name,
            "method": method,
            "masks a second": len(masks) / each,
            "x vmap": seconds.ratio("naive vmap", method),
        }
        for method, each in seconds.items()
    ]


def ceilings(side: int, rounds: int) -> list[dict[str, Any]]:
    square = jnp.ones((side, side), jnp.float32)
    multiply = jax.jit(lambda a: jnp.dot(a, a, precision="highest", preferred_element_type=jnp.float32))
    work = {
        "float32 product, TFLOP/s": (partial(multiply, square), 2 * side**3),
        "bfloat16 product, TFLOP/s": (partial(multiply, square.astype(jnp.bfloat16)), 2 * side**3),
        "memory, TB/s": (partial(jax.jit(jnp.negative), square), 2 * square.nbytes),
    }
    seconds = timing.compare({name: function for name, (function, _) in work.items()}, rounds)
    return [{"ceiling": name, "value": amount / seconds[name] / 1e12} for name, (_, amount) in work.items()]


def first_rows(table: str, n_rows: int | None) -> tuple[Any, Any]:
    X, y = jaxfs.read_table(table)
    return X.iloc[:n_rows], y.iloc[:n_rows]


def cold_and_warm(function: Any) -> dict[str, float]:
    return {"first call, seconds": timing.seconds(function), "seconds": timing.typical_seconds(function)}


def models(n_masks: int, n_rows: int | None) -> list[dict[str, Any]]:
    rows = []
    for model, (objective, table) in {
        "logistic": (jaxfs.Linear(1.0), "breast_cancer"),
        "ridge": (jaxfs.Linear(1.0), "diabetes"),
        "Kernel": (jaxfs.Kernel(), "breast_cancer"),
    }.items():
        evaluator = objective.prepare(*first_rows(table, n_rows))
        times = cold_and_warm(partial(evaluator, common.half_full(n_masks, evaluator.n_features)))
        rows.append({"model": model, **times, "masks a second": n_masks / times["seconds"]})
    return rows


def optimizer(n_runs: int, n_rows: int | None) -> list[dict[str, Any]]:
    """`ga` on wdbc, with all runs in one program."""
    evaluator = jaxfs.KNN(cv=0.2).prepare(*first_rows("breast_cancer", n_rows)).for_batches_of(30 * n_runs)
    program = jax.jit(jax.vmap(jaxfs.Optimizer("ga", evaluator, max_evaluations=3030).run, (0, None)))
    runs = partial(program, jax.random.split(jax.random.key(0), n_runs), evaluator)
    times, repeats = cold_and_warm(runs), np.array_equal(runs().best_mask, runs().best_mask)
    return [{"runs": n_runs, **times, "masks a second": 3030 * n_runs / times["seconds"], "repeats": repeats}]


def assess_on(platforms: str, name: str, sizes: Sizes) -> dict[str, Any]:
    jax.config.update("jax_platforms", platforms)
    selector, reports = jaxfs.FeatureSelector(objective=OBJECTIVES[name], random_state=0), []
    table = first_rows("breast_cancer", sizes.rows)
    times = cold_and_warm(lambda: reports.append(jaxfs.assess(selector, *table, cv=sizes.folds)))
    repeats = np.array_equal(reports[0].masks, reports[1].masks)
    return {"device": jax.default_backend(), **times, "test score": reports[0].test_score, "repeats": repeats}


def assess(name: str, sizes: Sizes) -> list[dict[str, Any]]:
    """On wdbc, on this machine's CPU and on the card."""
    platforms = ["cpu"] if jax.default_backend() == "cpu" else ["cpu", ""]
    found = [timing.in_new_process(assess_on, each, name, sizes) for each in platforms]
    return [{"objective": name, **each, "x CPU": found[0]["seconds"] / each["seconds"]} for each in found]


def contracts(sizes: Sizes) -> list[dict[str, Any]]:
    """With users' compiler flags. A contract that is skipped has not passed."""
    n_workers = 0 if sizes.tests else min(8, os.cpu_count() or 1)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-rfEs",
        "--tb=line",
        f"-n{n_workers}",
        "-k",
        sizes.tests,
    ]
    environment = {"XLA_FLAGS": ""} | os.environ
    try:
        options: Any = {"cwd": timing.ROOT, "env": environment, "stdout": subprocess.PIPE, "text": True}
        tests = subprocess.run([*command, *CONTRACTS], timeout=SECONDS_FOR_TESTS, **options)
    except subprocess.TimeoutExpired:
        return [{"passed": False, "faults": [f"not finished after {SECONDS_FOR_TESTS} seconds"]}]
    faults = [f"{name} is not installed" for module, name in REFERENCES.items() if not find_spec(module)]
    faults += ["some were skipped"] * ("SKIPPED" in tests.stdout) + ["some failed"] * bool(tests.returncode)
    return [{"passed": not faults, "faults": faults, "output": tests.stdout[-4000:]}]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--rehearse", action="store_true", help="at small sizes, and on a CPU if need be")
    parser.set_defaults(json=Path("jaxfs-gpu.json"))


def run(arguments: Namespace) -> None:
    """It reports by itself, so that a step that fails loses no earlier one."""
    elapsed, sizes = timing.clock(), REHEARSAL if arguments.rehearse else ON_A_CARD
    if jax.default_backend() != "gpu" and not arguments.rehearse:
        raise SystemExit("JAX finds no GPU. Install jaxfs[cuda] or jaxfs[cuda12], or pass --rehearse.")
    tables = {name: table for name in sizes.knn_masks if (table := common.load(name, arguments.data))}
    steps = [
        ("contracts", partial(contracts, sizes)),
        *(("throughput", partial(rates, name, *table, sizes)) for name, table in tables.items()),
        *(("assess", partial(assess, name, sizes)) for name in list(OBJECTIVES)[: sizes.n_assessed]),
        ("optimizer", partial(optimizer, sizes.runs, sizes.rows)),
        ("models", partial(models, sizes.model_masks, sizes.rows)),
        ("ceilings", partial(ceilings, sizes.side, sizes.rounds)),
    ]
    found: dict[str, list[dict[str, Any]]] = {}
    try:
        for name, step in steps:
            if elapsed() < LAST_START:
                found.setdefault(name, []).extend(step())
            else:
                found.setdefault("left out", []).append({"step": name})
    finally:
        memory = jax.devices()[0].memory_stats() or {}
        common.report(arguments.json, **found, run=[{"seconds": elapsed(), **memory}])
    if faults := found["contracts"][0]["faults"]:
        raise SystemExit(f"The contracts have not passed on this device: {'; '.join(faults)}.")


if __name__ == "__main__":
    from benchmarks.__main__ import main

    main(["gpu", *sys.argv[1:]])
