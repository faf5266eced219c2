"""`auto` for an objective whose own model ranks the features: `Linear`, and `Wrapper`.

1. Without each part of the validation rows, follow each of the model's paths, which give a subset of every
   size. Score those subsets on the part that they never saw.
2. Choose a path and a size from those errors, as `size_choice` says.
3. Follow that path on all rows for the initial subset, and search by `swaps`. The toll is `auto`'s, with
   the largest error of step 1 as its unit.

A slow model gets few sizes and few swaps. A k-NN's ranking is one more path for it, tried at the sizes where
it could win.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from jaxfs._utils.sizes import padded, padded_width
from jaxfs.algorithms.learned.feature_weights import prepare_training, train
from jaxfs.algorithms.learned.gates import log_sizes
from jaxfs.algorithms.learned.size_choice import choose
from jaxfs.algorithms.learned.swaps import Start, swaps
from jaxfs.algorithms.problem import Prepared, Problem
from jaxfs.core.state import MAX_BUDGET
from jaxfs.data.evaluators import Merits, PathEvaluator, Sizes
from jaxfs.data.splits import Rows

Errors = Float[np.ndarray, "parts *candidates"]

_KNN = "k-NN"
_N_SIZES, _SLOW_SIZE_RATIO, _N_KNN_SIZES = 31, 1.3, 2
_N_ITERATIONS, _PATIENCE = 20, 3
_N_SLOW_FIRST, _N_SLOW_SWAPS = 3, 12


@dataclass(frozen=True)
class _SetUp:
    problem: Problem
    evaluator: PathEvaluator
    leniency: float  # 1 by default; more gives smaller subsets
    toll: float

    @cached_property
    def parts(self) -> list[tuple[Rows, object]]:
        return self.evaluator.parts(self.problem.seed)

    @property
    def has_limit(self) -> bool:
        return bool(self.problem.constraints.most < self.problem.constraints.n_real)

    @cached_property
    def sizes(self) -> Sizes:
        constraints = self.problem.constraints
        if self.evaluator.is_slow:
            count = np.log(constraints.most / constraints.fewest) / np.log(_SLOW_SIZE_RATIO)
            return log_sizes(constraints, 1 + int(np.ceil(count)))
        # Few wide subsets can win, and each doubling of the size compiles a program.
        most = np.clip(max(15, len(self.parts[0][0]) // 2), constraints.fewest, constraints.most)
        return np.union1d(log_sizes(replace(constraints, most=most), _N_SIZES), constraints.most)

    @cached_property
    def knn_merits(self) -> Float[np.ndarray, "parts u"]:
        problem, row_sets = self.problem, [rows for rows, _ in self.parts]
        training, draws = prepare_training(self.evaluator, problem.constraints, row_sets, problem.seed)
        return np.stack([train(training, each) for each in draws])[:, : problem.constraints.n_units]

    def paths(self, kind: str, row_sets: list[Rows], sizes: Sizes, priors: np.ndarray | None) -> np.ndarray:
        """The merits of each size, with its error beside them. A checkpoint keeps both."""

        def follow(*_: np.ndarray) -> np.ndarray:
            merits, errors = self.evaluator.paths(kind, row_sets, self.problem.constraints, sizes, priors)
            return np.dstack([merits, errors])

        return self.problem.log.shortcut(follow, sizes) if self.evaluator.is_slow else follow()

    def held_out_errors(
        self, merits: Float[np.ndarray, "parts sizes u"], sizes: Sizes, errors: Errors
    ) -> Errors:
        """With those filled in that are NaN."""
        constraints, errors = self.problem.constraints, errors.copy()
        for (_, part), own_merits, own in zip(self.parts, merits, errors, strict=True):
            if (unknown := np.isnan(own)).any():
                masks = constraints.columns(self.subsets(own_merits[unknown], sizes[unknown]))
                own[unknown] = replace(self.problem, evaluator=self.evaluator.on_part(part)).score(masks)[
                    :, 0
                ]
        return errors

    def subsets(self, merits: Merits, sizes: Sizes) -> np.ndarray:
        return np.vstack(
            [self.problem.constraints.prefixes(*each) for each in zip(merits, sizes[:, None], strict=True)]
        )

    def choose(self, errors: dict[str, Errors]) -> tuple[str, int]:
        """A path, and a position among the sizes."""
        path, size = choose(np.stack(list(errors.values()), axis=1), self.has_limit, self.leniency)
        return list(errors)[path], size

    def __call__(self) -> Start:
        sizes, row_sets, errors = self.sizes, [rows for rows, _ in self.parts], {}
        priors = self.knn_merits if self.evaluator.is_slow else None
        for kind in self.evaluator.path_kinds:
            found = self.paths(kind, row_sets, sizes, priors)
            errors[kind] = self.held_out_errors(found[..., :-1], sizes, found[..., -1])
        kind, chosen = self.choose(errors)
        if priors is not None:
            distance = chosen - np.arange(len(sizes))
            unknown = np.tile(
                np.where((distance >= 0) & (distance < _N_KNN_SIZES), np.nan, np.inf), (len(priors), 1)
            )
            errors[_KNN] = self.held_out_errors(priors[:, None].repeat(len(sizes), axis=1), sizes, unknown)
            (kind, chosen), priors = self.choose(errors), priors.mean(axis=0, keepdims=True)
        if priors is not None and kind == _KNN:
            merits = priors.repeat(len(sizes), axis=0)
        else:
            merits = self.paths(kind, [self.evaluator.all_rows], sizes, priors)[0, :, :-1]
        defined = [each[np.isfinite(each)] for each in np.hstack(list(errors.values())).T]
        return self.start(merits, chosen, max((abs(each.mean()) for each in defined if len(each)), default=0))

    def start(self, merits: Merits, chosen: int, largest_error: float) -> Start:
        problem, sizes, is_slow = self.problem, self.sizes, self.evaluator.is_slow
        n_first = min(problem.population_size, _N_SLOW_FIRST if is_slow else len(sizes))
        others = np.linspace(0, chosen if is_slow else len(sizes) - 1, n_first, endpoint=not is_slow).astype(
            int
        )
        first = np.append(chosen, np.setdiff1d(others[is_slow:], chosen))[:n_first]
        masks, width = self.subsets(merits[first], sizes[first]), padded_width(len(problem.names))
        place = np.argsort(np.lexsort((-merits[chosen], ~masks[0])))
        appeal = np.where(problem.constraints.kept, -np.inf, -np.log1p(np.maximum(0, place - sizes[chosen])))
        can_swap = problem.constraints.kept.sum() < sizes[chosen] < problem.constraints.n_real
        patience = (
            MAX_BUDGET if problem.max_evaluations else _PATIENCE if self.has_limit or not is_slow else 0
        )
        return Start(
            padded(masks, problem.population_size, width),
            padded(-place.astype(np.float32), width),
            padded(appeal.astype(np.float32), width, fill=-np.inf),
            np.float32(self.toll * largest_error),
            np.int32(patience * can_swap),
        )


def set_up(problem: Problem, evaluator: PathEvaluator, leniency: float, toll: float) -> Prepared:
    start = _SetUp(problem, evaluator, leniency, toll)
    budget = (
        _N_SLOW_FIRST + _N_SLOW_SWAPS if evaluator.is_slow else problem.population_size * (1 + _N_ITERATIONS)
    )
    constraints = problem.constraints.padded(padded_width(len(problem.names)))
    blank = start.start(np.zeros((len(start.sizes), problem.constraints.n_units)), 0, 0)
    return Prepared(
        swaps(blank),
        replace(
            problem, constraints=constraints, max_evaluations=problem.max_evaluations or budget, smooth=True
        ),
        n_scored=len(start.parts)
        * (len(start.sizes) * len(evaluator.path_kinds) + _N_KNN_SIZES * evaluator.is_slow),
        start=start,
    )
