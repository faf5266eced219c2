"""`auto` for an objective whose own model ranks the features: `Linear`, `Wrapper` and `Kernel`.

1. Without each part of the validation rows, follow each of the model's paths, which give a subset of every
   size. Score those subsets on the part that they never saw.
2. Choose a path and a size from those errors, as `size_choice` says.
3. Follow that path on all rows. That subset is the result, since a search adds nothing on unseen rows.
   Only with `max_evaluations`, or with costs, which the paths ignore, does `refinement` follow. Its
   penalties have the largest error of step 1 as their unit, and only costs have a size penalty.

`Kernel` ranks the features and chooses a size in its own way, in place of steps 1 and 2.
A slow model's path halves the size, and the sizes between are tried only around the one that is chosen. A
k-NN's ranking is one more path for it, tried at the sizes where it could win.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils import threads
from jaxfs._utils.sizes import padded, padded_width
from jaxfs.algorithms.learned.feature_weights import prepare_training, train
from jaxfs.algorithms.learned.refinement import N_GENERATIONS, Params, initial_subset, refinement
from jaxfs.algorithms.learned.size_choice import choose
from jaxfs.algorithms.problem import Prepared, Problem, Start
from jaxfs.core.costs import Costs
from jaxfs.core.fitness import Fitness
from jaxfs.data.aliases import Rows
from jaxfs.data.evaluators import Merits, Orders, PathEvaluator, Paths, Priors, RankingEvaluator, Sizes

Kind = TypeVar("Kind")
Merit = Float[np.ndarray, " u"]
Rankings = Float[np.ndarray, "parts u"]
Errors = Float[np.ndarray, "parts sizes"]

_KNN, _AS_RANKED = "k-NN", "as ranked"
_N_SIZES, _SLOW_SIZE_RATIO, _N_KNN_SIZES = 31, 1.3, 2
_N_RANKED_SIZES, _EVERY_SIZE_UP_TO = 11, 16
_N_SLOW_FIRST, _N_SLOW_GENERATIONS, _N_DEAREST, _N_BUDGETS = 3, 3, 5, 6


@dataclass(frozen=True)
class _SetUp(Generic[Kind]):
    problem: Problem
    evaluator: Kind
    leniency: float  # 1 by default; more gives smaller subsets
    params: Params
    fitness: Fitness  # with the penalties still to be put in the unit of the errors

    def start(
        self, masks: Bool[np.ndarray, "p u"], merit: Merit, whole_merit: Merit, largest_error: float
    ) -> Start:
        """The first mask is the initial subset. `merit` is for its size, `whole_merit` for the largest."""
        if self.problem.space.costs is not None:
            cheaper = [
                *self.within_budgets(whole_merit, masks[0]),
                *self.without_dearest(whole_merit, masks[0]),
            ]
            masks = np.vstack([masks[0], *cheaper, *masks[1:]])
        place = np.argsort(np.lexsort((-merit, ~masks[0])))
        first = padded(masks[: self.problem.population_size], *self.params.first.shape)
        return Start(
            self.params._replace(first=first),
            self.fitness.in_unit_of(np.asarray(largest_error, np.float32))._replace(initial=first[0]),
            padded(-place.astype(np.float32), first.shape[1]),
        )

    @cached_property
    def unit_costs(self) -> Costs:
        assert self.problem.space.costs is not None
        return self.problem.space.costs.per_unit(self.problem.space.units)

    def within_budgets(self, merit: Merit, initial: Bool[np.ndarray, " u"]) -> Iterator[np.ndarray]:
        """The best-ranked units that lower budgets can pay for, which fill the cheap end of the front."""
        costs, space = self.unit_costs, self.problem.space
        least, most = costs.alone[costs.alone > 0].min(), costs.of(initial)
        for budget in np.append(0, np.geomspace(least, max(least, most), _N_BUDGETS, endpoint=False)):
            if (cheaper := space.within(costs.of(space.kept) + budget)).is_feasible:
                yield from filter(space.allows, cheaper.prefixes(merit, [initial.sum()]))

    def without_dearest(self, merit: Merit, initial: Bool[np.ndarray, " u"]) -> Iterator[np.ndarray]:
        """The path without each of the dearest units of the subset, which may make room for two others."""
        units, members = np.flatnonzero(initial), self.unit_costs.members
        for unit in units[np.argsort(-self.unit_costs.alone[units], kind="stable")][:_N_DEAREST]:
            is_demoted = (np.arange(len(merit)) == unit) | members[members[:, unit]].any(axis=0)
            yield from self.problem.space.prefixes(
                np.where(is_demoted, -np.inf, merit), len(units) + np.arange(2)
            )


class _FromRanking(_SetUp[RankingEvaluator]):
    n_scored = 2

    def __call__(self) -> Start:
        problem, space = self.problem, self.problem.space
        merit, size = self.evaluator.ranking(space, self.leniency)
        sizes = [
            *space.log_sizes(_N_RANKED_SIZES),
            *range(space.fewest, min(int(space.most), _EVERY_SIZE_UP_TO)),
        ]
        masks = space.prefixes(merit, [size, *np.setdiff1d(sizes, size)])
        largest_error = 1.0  # which counts only if a search follows
        if np.isfinite(self.fitness.change_penalty):
            ends = np.vstack([masks[0], space.prefixes(merit, [1])])
            largest_error = problem.score(space.columns(ends))[:, 2].max()
        return self.start(masks, merit, merit, largest_error)


class _FromPaths(_SetUp[PathEvaluator]):
    @property
    def n_scored(self) -> int:
        return len(self.parts) * len(self.sizes) * len(self.evaluator.path_kinds)

    @cached_property
    def parts(self) -> list[tuple[Rows, object]]:
        return self.evaluator.parts(self.problem.seed)

    @cached_property
    def sizes(self) -> Sizes:
        space = self.problem.space
        # Few wide subsets can win, and each doubling of the size compiles a program.
        return np.union1d(space.log_sizes(_N_SIZES, max(15, len(self.parts[0][0]) // 2)), space.most)

    def paths(self, kind: str, row_sets: list[Rows], priors: Priors) -> Paths:
        return self.evaluator.paths(kind, row_sets, self.problem.space, self.sizes, priors)

    def subsets(self, merits: Merits, positions: Int[np.ndarray, " p"]) -> Bool[np.ndarray, "p u"]:
        """The merits may be those of several paths, one after another."""
        sizes = np.resize(self.sizes, len(merits))
        return np.vstack([self.problem.space.prefixes(merits[i], sizes[[i]]) for i in positions])

    def held_out_errors(self, merits: Float[np.ndarray, "parts sizes u"], known: Errors) -> Errors:
        """The `known` ones, with each NaN filled in."""
        errors = known.copy()
        for (_, part), own_merits, own in zip(self.parts, merits, errors, strict=True):
            if len(unknown := np.flatnonzero(np.isnan(own))):
                masks = self.problem.space.columns(self.subsets(own_merits, unknown))
                on_part = replace(self.problem, evaluator=self.evaluator.on_part(part))
                own[unknown] = on_part.score(masks)[:, 0]
        return errors

    def for_orders(self) -> Callable[[Orders], Bool[np.ndarray, "p d"]] | None:
        """The results alone, with the features' rows in each of a batch of orders, if no search follows."""
        space, kinds = self.problem.space, self.evaluator.path_kinds
        reordered = self.evaluator.reordered(space, self.sizes)
        if reordered is None or np.isfinite(self.fitness.change_penalty):
            return None

        def masks_of(orders: Orders) -> Bool[np.ndarray, "p d"]:
            table, which, errors = reordered(orders), np.arange(len(orders)), []
            for rows, part in self.parts:
                merits = np.hstack([table.paths(kind, rows, which) for kind in kinds])
                masks = np.stack([self.subsets(each, np.arange(len(each))) for each in merits])
                errors.append(table.errors(rows, part, space.columns(masks)))
            by_path = np.stack(errors, axis=1).reshape(len(orders), len(errors), len(kinds), -1)
            path, size = np.transpose([choose(each, space.limits_size, self.leniency) for each in by_path])
            rows, chosen = np.arange(orders.shape[1]), np.empty((len(orders), space.n_units), bool)
            for number in np.unique(path):
                some = which[path == number]
                for i, merits in zip(some, table.paths(kinds[number], rows, some), strict=True):
                    chosen[i] = self.subsets(merits, size[[i]])
            return space.columns(chosen)

        return masks_of

    def choose(self, errors: dict[str, Errors]) -> tuple[str, int]:
        """A path, and a position among the sizes."""
        by_path = np.stack(list(errors.values()), axis=1)
        path, size = choose(by_path, self.problem.space.limits_size, self.leniency)
        return list(errors)[path], size

    def __call__(self) -> Start:
        row_sets, kinds = [rows for rows, _ in self.parts], self.evaluator.path_kinds
        paths = zip(*(self.paths(kind, row_sets, None) for kind in kinds), strict=True)
        together = self.held_out_errors(*map(np.hstack, paths))  # which fills the evaluator's blocks better
        errors = dict(zip(kinds, np.hsplit(together, len(kinds)), strict=True))
        kind, chosen = self.choose(errors)
        merits = self.paths(kind, [np.arange(self.evaluator.layout.dataset.n_rows)], None)[0][0]
        others = np.linspace(0, len(self.sizes) - 1, self.problem.population_size).astype(int)
        return self.start_at(merits, chosen, others, errors)

    def start_at(
        self, merits: Merits, chosen: int, others: Int[np.ndarray, " p"], errors: dict[str, Errors]
    ) -> Start:
        means = np.ma.masked_invalid(np.hstack(list(errors.values()))).mean(axis=0)
        masks = self.subsets(merits, np.append(chosen, np.setdiff1d(others, chosen)))
        return self.start(masks, merits[chosen], merits[-1], largest_error=abs(means).filled(0).max())


class _FromSlowPaths(_FromPaths):
    """Its subsets are nested, so a path is one ranking. A size that was not tried has an infinite error."""

    @property
    def n_scored(self) -> int:
        """About: the sizes that are tried depend on the errors."""
        return len(self.parts) * min(len(self.sizes) + _N_KNN_SIZES, len(self.coarse) + 2 * _N_KNN_SIZES)

    @cached_property
    def sizes(self) -> Sizes:
        space = self.problem.space
        count = np.log(space.most / space.fewest) / np.log(_SLOW_SIZE_RATIO)
        return space.log_sizes(1 + int(np.ceil(count)))

    @cached_property
    def coarse(self) -> list[int]:
        """Positions of sizes, each of which is at least half of the next, if there is such a one."""
        found = [len(self.sizes) - 1]
        while found[0]:
            found.insert(0, min(int(self.sizes.searchsorted(self.sizes[found[0]] // 2)), found[0] - 1))
        return found

    def knn_merits(self) -> Rankings:
        problem, row_sets = self.problem, [rows for rows, _ in self.parts]
        training, draws = prepare_training(self.evaluator, problem.space, row_sets, problem.seed)
        trainings = [threads.submit(train, training, each) for each in draws]
        return np.stack([each.result() for each in trainings])[:, : problem.space.n_units]

    def follow(self, kind: str, row_sets: list[Rows], sizes: Sizes, priors: Rankings) -> Paths:
        """A checkpoint keeps it, as one array."""

        def follow(sizes: Sizes) -> Float[np.ndarray, "sets sizes u+1"]:
            return np.dstack(self.evaluator.paths(kind, row_sets, self.problem.space, sizes, priors))

        found = self.problem.log.shortcut(follow, sizes)
        return found[..., :-1], found[..., -1]

    def try_sizes(self, kind: str, priors: Rankings, positions: list[int], errors: Errors) -> Rankings:
        """Fills in the errors there."""
        row_sets = [rows for rows, _ in self.parts]
        merits, errors[:, positions] = self.follow(kind, row_sets, self.sizes[positions], priors)
        errors[:] = self.held_out_errors(merits[:, :1].repeat(len(self.sizes), axis=1), errors)
        return merits[:, 0]

    def __call__(self) -> Start:
        (kind,), priors, n_sizes = self.evaluator.path_kinds, self.knn_merits(), len(self.sizes)
        errors = {each: np.full((len(priors), n_sizes), np.inf) for each in (kind, _KNN)}
        rankings, tried = self.try_sizes(kind, priors, self.coarse, errors[kind]), self.coarse
        while between := _halfway(tried, chosen := self.choose({kind: errors[kind]})[1]):
            self.try_sizes(_AS_RANKED, rankings, between, errors[kind])
            tried = sorted(tried + between)
        near = list(range(chosen + 1))[-_N_KNN_SIZES:]
        self.try_sizes(_AS_RANKED, priors, near, errors[_KNN])
        (kind, chosen), merit = self.choose(errors), priors.mean(axis=0)
        if kind != _KNN:  # in small steps near the chosen size, and one more, which ranks that subset
            sizes = self.sizes[max(0, chosen - 1) :]
            every_row = [np.arange(self.evaluator.layout.dataset.n_rows)]
            merit = self.follow(kind, every_row, sizes[sizes <= 2 * self.sizes[chosen]], merit[None])[0][0, 0]
        others = chosen * np.arange(1, _N_SLOW_FIRST) // _N_SLOW_FIRST
        start = self.start_at(np.tile(merit, (n_sizes, 1)), chosen, others, errors)
        return start._replace(n_scored=len(priors) * (len(tried) + len(near)))


def _halfway(tried: list[int], chosen: int) -> list[int]:
    """From the chosen position to the nearest on either side that was tried."""
    return [(low + high) // 2 for low, high in pairwise(tried) if chosen in (low, high) and high > low + 1]


def set_up(
    problem: Problem,
    evaluator: PathEvaluator | RankingEvaluator,
    leniency: float,
    size_penalty: float,
    change_penalty: float,
) -> Prepared:
    width, has_costs = padded_width(len(problem.names)), problem.space.costs is not None
    searches, blank = has_costs or problem.max_evaluations is not None, Params.blank(problem, width)
    penalties = size_penalty * has_costs, change_penalty if searches else np.inf
    fitness = problem.fitness.with_penalties(problem.space, width, *penalties)
    given = leniency, blank, fitness
    start: _FromPaths | _FromRanking
    n_first, n_generations = problem.population_size, N_GENERATIONS
    if not isinstance(evaluator, PathEvaluator):
        start = _FromRanking(problem, evaluator, *given)
    elif evaluator.is_slow:
        start = _FromSlowPaths(problem, evaluator, *given)
        n_first, n_generations = _N_SLOW_FIRST if searches or problem.needs_front else 1, _N_SLOW_GENERATIONS
    else:
        start = _FromPaths(problem, evaluator, *given)
    budget = problem.max_evaluations or n_first + searches * n_generations * problem.population_size
    problem = replace(
        problem, space=problem.space.padded(width), fitness=fitness, max_evaluations=budget, smooth=True
    )
    algorithm = refinement(blank) if searches else initial_subset(blank)
    return Prepared(algorithm, problem, n_scored=start.n_scored, start=start)


def for_orders(prepared: Prepared) -> Callable[[Orders], Bool[np.ndarray, "p d"]] | None:
    """What a permutation test may run in place of the whole search."""
    return prepared.start.for_orders() if isinstance(prepared.start, _FromPaths) else None
