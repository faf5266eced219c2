"""The seven algorithms. Each decomposes the features once, on the host, and then runs the same cycle.

The runs of one search share a decomposition, unless it is random.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxfs.algorithms.coevolution import by_clustering, by_uncertainty
from jaxfs.algorithms.coevolution.cycle import CYCLE, FIRST
from jaxfs.algorithms.coevolution.decomposition import Decomposition, as_columns, counts, cut, given
from jaxfs.algorithms.coevolution.settings import Cut, Projected, Settings
from jaxfs.algorithms.coevolution.subpopulations import Design, Grouping, Setup
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.state import MAX_BUDGET
from jaxfs.core.steps import DEFAULT_ITERATIONS

Decompose = Callable[..., Decomposition]
PerGroup = Int[np.ndarray, " s"]

_N_GENES = {"ga": 0, "steady_state": 0, "de": 1, "de_angle": 4}


def in_order(settings: Cut, problem: Problem) -> Decomposition:
    return Decomposition(cut(np.arange(problem.space.n_units), settings))


def projected(settings: Projected, problem: Problem) -> Decomposition:
    from jaxfs.algorithms.coevolution import by_projection  # its models are slow to import

    return by_projection.projected(settings, problem)


def set_up(
    decompose: Decompose, method: Method, problem: Problem, shuffles: bool = False, regroups: bool = False
) -> Prepared:
    settings = method.params
    if settings.subcomponents is None:
        decomposition = decompose(settings, problem)
    else:
        decomposition, shuffles, regroups = given(settings.subcomponents, problem), False, False
    filled = [len(group) > 0 for group in decomposition.groups]
    groups = [group for group in decomposition.groups if len(group)]
    sizes = _subpopulation_sizes(decomposition, settings, problem.population_size)[filled]
    design = Design(int(sizes.max()), _N_GENES[settings.optimizer], shuffles, regroups)
    setup = make_setup(settings, design, np.array([len(group) for group in groups]), sizes)

    if not shuffles:
        settings = settings._replace(subcomponents=as_columns(groups, problem.space))
    problem = replace(
        problem,
        space=problem.space.among(np.concatenate(groups)),
        population_size=int(sizes.sum()),
        max_evaluations=_budget(setup, settings.max_generations, problem.max_evaluations),
    )
    if not problem.space.is_feasible:
        raise ValueError("No subset of the features in the subcomponents is within max_cost.")
    reported = method.with_params(settings._replace(subpopulation_sizes=sizes.tolist()))
    algorithm = Algorithm(setup, init=FIRST, phases=(CYCLE,))
    return Prepared(algorithm, problem, reported, n_scored=decomposition.n_scored)


def make_setup(settings: Settings, design: Design, length: PerGroup, size: PerGroup) -> Setup:
    is_steady = settings.optimizer == "steady_state"
    pool = {"best": 1, "elite": settings.partner_pool, "random": design.n_rows}[settings.partner]
    n_survivors = size - 2 if is_steady else np.full_like(size, settings.elite_size)
    n_inherited = np.int32(settings.elite_size if design.regroups and not design.n_genes else 0)
    layout = design, Grouping._make(_members(length)), length, size, *_members(size)
    selection = np.minimum(size, pool), n_survivors, n_inherited, np.bool_(is_steady)
    rates = settings.crossover_rate, settings.mutation_rate, settings.scaling, settings.crossover_probability
    return Setup._make([*layout, *selection, np.int32(settings.tournament_size), *rates])


def _members(counts: PerGroup) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """For groups of these sizes: each member's group, and its position there."""
    return np.repeat(np.arange(len(counts)), counts), np.concatenate([np.arange(count) for count in counts])


def _subpopulation_sizes(decomposition: Decomposition, settings: Settings, default: int) -> PerGroup:
    n_groups = len(decomposition.groups)
    sizes = [default] if settings.subpopulation_sizes is None else settings.subpopulation_sizes
    sizes = counts("subpopulation_sizes", sizes)
    if len(sizes) not in {1, n_groups}:
        raise ValueError(
            f"subpopulation_sizes has {len(sizes)} entries, but there are {n_groups} subcomponents. "
            "Give one for each, or one for all."
        )
    is_steady = settings.optimizer == "steady_state"
    to_breed = (2, "steady-state breeding") if is_steady else (settings.elite_size, "elite_size")
    for_ga = max(to_breed, (settings.tournament_size, "tournament_size"))
    fewest, reason = (4, "DE") if _N_GENES[settings.optimizer] else for_ga
    if min(sizes) < fewest:
        raise ValueError(f"For {reason}, subpopulation_sizes must be at least {fewest}, not {min(sizes)}.")
    each = np.resize(sizes, n_groups)
    if decomposition.shares is None:
        return each
    by_merit = np.round(each.sum() * decomposition.shares).astype(int)
    return np.maximum(by_merit, max(fewest, settings.elite_size + 1))


def _budget(setup: Setup, max_generations: int | None, max_evaluations: int | None) -> int:
    if max_generations is None and max_evaluations is not None:
        return max_evaluations
    cost = int((setup.rank_of >= setup.n_inherited).sum()) * (2 if setup.design.n_genes else 1)
    n_generations = DEFAULT_ITERATIONS if max_generations is None else max_generations
    return min(len(setup.rank_of) + n_generations * cost, max_evaluations or MAX_BUDGET)


def _member(name: str, settings: Settings, decompose: Decompose, **how: Any) -> Method:
    return AlgorithmWithSetUp(settings, name, set_up=partial(set_up, decompose, **how))


cceafs = _member("cceafs", Cut(), in_order)
ccfsrfg1 = _member("ccfsrfg1", Cut(), in_order, shuffles=True)
ccfsrfg2 = _member("ccfsrfg2", Cut(partner="random"), in_order, shuffles=True, regroups=True)
ccsufg = _member("ccsufg", by_uncertainty.Ranked(), by_uncertainty.ranked)
ccfc = _member("ccfc", by_clustering.Clustered(), by_clustering.clustered)
ccilfg = _member("ccilfg", Settings(), by_uncertainty.interacting)
ccpstfg = _member("ccpstfg", Projected(), projected)
