"""How often each test claims a difference at the level 0.05: where there is none, and where there is one."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest

import jaxfs
from benchmarks import common

Claims = dict[str, bool]  # whether each test, by name, claims a difference
Trial = Callable[[np.random.Generator], Claims]


@cache
def critical_difference(n: int, m: int) -> float:
    """Of three algorithms or more, it does not depend on the scores."""
    return jaxfs.studies.compare(np.zeros((n, m))).critical_difference


def study(
    rng: np.random.Generator,
    n: int,
    means: list[int],
    spread: Any = 1,
    ties: bool = False,
    real: bool = False,
) -> Claims:
    """Whether each test parts any pair of equal means, or with `real` any of unequal ones, over n tables."""
    m, counts = len(means), np.not_equal.outer(means, means) == real
    scores = rng.normal(means, spread, (n, m))
    comparison = jaxfs.studies.compare(scores.round() if ties else scores)
    holm, wilcoxon, ranks = comparison.holm, comparison.wilcoxon(), comparison.ranks.sort_index().to_numpy()
    differ = comparison.friedman[1] <= 0.05
    difference = critical_difference(n, m) if m > 2 else comparison.critical_difference
    return ({"Friedman": differ} if real or counts.all() else {}) | {
        "Holm": counts[holm.index[holm.significant], comparison.control].any(),
        "critical difference": differ and counts[ranks[:, None] - ranks > difference].any(),
        "Wilcoxon, all pairs": any(counts[pair] for pair in wilcoxon.index[wilcoxon["adjusted p"] <= 0.05]),
        "Wilcoxon, one pair": wilcoxon.p.get((0, 1), wilcoxon.p.get((1, 0))) <= 0.05,
    }


def assessment(rng: np.random.Generator, cv: int, shift: float = 0) -> Claims:
    """200 rows of noise. With a `shift` between the classes in 3 of the 40 columns, selection does help."""
    y = rng.permutation(200) % 2
    X = rng.normal(size=(200, 40)) + shift * np.outer(y, np.arange(40) < 3)
    verdict = jaxfs.assess(SelectKBest(k=3), X, y, cv=cv).verdict
    return {"verdict": verdict.endswith("all features.")}


# A row for each trial, and a column for each test that it names.
FALSE_ALARMS: dict[str, Trial] = {
    **{
        f"{m} equal, {n} tables" + ", ties" * ties: partial(study, n=n, means=[0] * m, ties=ties)
        for n, m in [(4, 2), (20, 2), (4, 3), (8, 5), (20, 12)]
        for ties in ([False, True] if n > 4 else [False])
    },
    "6 equal ahead of 6 equal, 20 tables": partial(study, n=20, means=[2] * 6 + [0] * 6),
    "5 equal, 2 of them erratic, 20 tables": partial(study, n=20, means=[0] * 5, spread=[3, 3, 1, 1, 1]),
    **{f"noise, {cv} outer folds": partial(assessment, cv=cv) for cv in (5, 10)},
}
POWER: dict[str, Trial] = {
    "1 of 2 ahead, 20 tables": partial(study, n=20, means=[1, 0], real=True),
    "1 of 12 ahead, 20 tables": partial(study, n=20, means=[1] + [0] * 11, real=True),
    "3 useful columns of 40, 5 outer folds": partial(assessment, cv=5, shift=1.5),
}


def rates(trials: dict[str, Trial], n_trials: int) -> list[dict[str, Any]]:
    """In percent. Each trial has its own seed, so a new row changes no other."""
    rows = []
    for case, trial in trials.items():
        rng = np.random.default_rng(list(case.encode()))
        rows.append({"case": case, **(100 * pd.DataFrame(trial(rng) for _ in range(n_trials)).mean())})
    return rows


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--n-trials", type=int, default=1000, help="simulated for each false-alarm rate")


def run(arguments: Namespace) -> common.Tables:
    false_alarms, power = rates(FALSE_ALARMS, arguments.n_trials), rates(POWER, arguments.n_trials // 4)
    return {"false_alarms": false_alarms, "power": power}
