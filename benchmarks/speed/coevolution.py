"""Co-evolution beside PyCCEA and a NumPy evaluator, set as in PyCCEA's user guide; and its memory."""

import json
import sys
import warnings
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, stats

import jaxfs
from benchmarks import common, timing
from jaxfs.pyccea.run import Experiment

DATA = {
    "general": {"splitter_type": "k_fold", "verbose": False, "seed": 42},
    "splitter": {"preset": False, "kfolds": 10, "stratified": True, "test_ratio": 0.2},
    "normalization": {"normalize": True, "method": "min_max"},
    "preprocessing": {},
}
ALGORITHM = {
    "coevolution": {"subpop_sizes": [30], "n_subcomps": 4, "max_gen": 10, "max_gen_without_improvement": 5},
    "wrapper": {"task": "classification", "model_type": "k_nearest_neighbors"},
    "evaluation": {
        "fitness_function": "penalty",
        "eval_function": "balanced_accuracy",
        "eval_mode": "k_fold",
        "weights": [0.8, 0.2],
    },
    "optimizer": {
        "selection_method": "generational",
        "mutation_rate": 0.05,
        "crossover_rate": 1.0,
        "tournament_sample_size": 1,
        "elite_size": 1,
    },
}
N_SEEDS = 10


def beside_pyccea(name: str, python: Path) -> list[dict[str, Any]]:
    """Times cover the search alone. The NumPy evaluator is timed without the search around it."""
    request = json.dumps({"table": name, "data": DATA, "algorithm": ALGORITHM, "n_seeds": N_SEEDS})
    command = "-m", "benchmarks.speed.in_pyccea", request
    theirs = json.loads(timing.python(*command, executable=python.absolute(), TQDM_DISABLE="1")[0])
    experiment = Experiment(DATA, ALGORITHM, "ccfsrfg1", theirs["file"])
    goal = experiment.goal
    evaluator = goal.prepare(experiment.data, experiment.split_seed)
    # PyCCEA rounds each fold's score to four decimals.
    np.testing.assert_allclose(
        goal.fitness(evaluator(np.array(theirs["masks"])).fitness), theirs["of_masks"], atol=1e-4
    )

    search = partial(jaxfs.search, evaluator, experiment.method, patience=experiment.options["patience"])
    search(random_state=N_SEEDS)
    results, seconds = timing.timed(lambda: [search(random_state=seed) for seed in range(N_SEEDS)])
    rate = sum(result.n_evaluations for result in results) / seconds
    fitness = [goal.fitness(result.fitness) for result in results]
    return [
        {
            "table": name,
            "evaluations a second": rate,
            "% computed": 100 * np.mean([result.n_computed / result.n_evaluations for result in results]),
            "PyCCEA's": theirs["rate"],
            "NumPy's": theirs["numpy_rate"],
            "x PyCCEA": rate / theirs["rate"],
            "x NumPy": rate / theirs["numpy_rate"],
            "fitness": np.mean(fitness),
            "deviation": np.std(fitness, ddof=1),
            "PyCCEA's fitness": np.mean(theirs["fitness"]),
            "PyCCEA's deviation": np.std(theirs["fitness"], ddof=1),
            "Mann-Whitney p": stats.mannwhitneyu(fitness, theirs["fitness"]).pvalue,
        }
    ]


def large(name: str, data: Path | None) -> list[dict[str, Any]]:
    """The first population and two cycles, with all rows in ten folds that are scaled apart."""
    warnings.simplefilter("ignore")
    if name == "sparse":
        rng = np.random.default_rng(0)
        table = sparse.random_array((1150, 100_000), density=0.009, rng=rng).ceil(), rng.random(1150) < 0.1
    elif not (table := common.load(name, data)):
        return []
    objective = jaxfs.KNN(
        1, cv=10, scoring="balanced_accuracy", scale_per_fold=True, alpha=0.8, clip_outliers=False
    )
    selector = jaxfs.FeatureSelector(jaxfs.algorithms.ccfsrfg1(max_generations=2), objective, random_state=0)
    result, seconds = timing.timed(lambda: selector.fit(*table).result_)
    return [
        {
            "table": f"{name}, {table[0].shape[0]} x {table[0].shape[1]}",
            "evaluations": result.n_evaluations,
            "seconds": seconds,
            "peak GB": timing.peak_memory() / 1e9,
        }
    ]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--pyccea", type=Path, metavar="PYTHON", help="of an environment that has PyCCEA 1.1.0"
    )
    parser.add_argument("--no-memory", action="store_true", help="leave out the large tables")


def run(arguments: Namespace) -> common.Tables:
    tables = {}
    if arguments.pyccea:
        tables["speed"] = [row for name in ("wdbc", "dlbcl") for row in beside_pyccea(name, arguments.pyccea)]
    else:
        print("PyCCEA: skipped, as --pyccea was not given", file=sys.stderr)
    if not arguments.no_memory:
        names = ("qsar_toxicity", "sparse")
        tables["memory"] = [
            row for name in names for row in timing.in_new_process(large, name, arguments.data)
        ]
    return tables
