"""A stored model's score on another table, and the columns whose distribution has shifted there."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats

from jaxfs._utils.text import printable
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator, Label, Rows, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.rows import refuse_cells
from jaxfs.data.target import REGRESSION, Target, as_column, encode_target
from jaxfs.deployment.inputs import CATEGORY, Input
from jaxfs.deployment.new_table import NewTable
from jaxfs.evidence.calibration import calibration
from jaxfs.evidence.intervals import (
    Interval,
    Sampling,
    independent_units,
    jackknife_blocks,
    n_trials,
    with_interval,
)
from jaxfs.evidence.series import time_steps
from jaxfs.evidence.tails import ROWS_OF_A_TAIL, tail_loss
from jaxfs.migrations import Stored
from jaxfs.objectives.conventions import predict
from jaxfs.objectives.model_scorer import ModelScorer, Trial
from jaxfs.objectives.registry import default_objective
from jaxfs.objectives.survival import risks_at

_LEAST_SHIFT, _LEVEL, _RARE = 0.1, 0.001, 0.02
_TRAINING_ROWS = "These seem to be the rows that the model was fitted on, so the score is too high."
_NO_SUMMARIES = "The model was stored without summaries of its columns. Fit it again to see their shifts."


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Stored):
    """What `Model.validate` found.

    Attributes
    ----------
    score : float
        Of the stored model on the new rows. Higher is better.
    interval : pair of float
        Its 95% interval, from a jackknife over the rows or groups.
    scoring : str
        The score's name.
    n_rows : int
        That were scored.
    shifted : dict
        For each column whose distribution has shifted, how it has, from the largest shift.
    calibration : dict
        In survival, for each of the `times`, a frame of the predicted and the observed risks.
    warnings : tuple of str
        Reasons to doubt the score.
    """

    score: float
    interval: Interval
    scoring: str
    n_rows: int
    shifted: dict[str, str]
    calibration: dict[float, pd.DataFrame]
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [f"On {self.n_rows:,} rows, {self.scoring} is {with_interval(self.score, self.interval)}."]
        lines += ["Columns that have shifted:"] * bool(self.shifted)
        lines += [printable(f"  {name}: {change}") for name, change in self.shifted.items()]
        for time, frame in self.calibration.items():
            lines += [f"Risk by time {time:g}:", frame.to_string(index=False, float_format="%.3f")]
        return "\n".join([*lines, *(f"Warning: {printable(each)}" for each in self.warnings)])


class Labelled(NamedTuple):
    """New rows with their targets, in the order of any time, and without those of weight zero."""

    table: NewTable
    dataset: Dataset  # which has no features
    trials: list[Trial]  # a batch each

    @classmethod
    def of(
        cls,
        model: Estimator,
        table: NewTable,
        target: Target,
        groups: TargetLike,
        weights: TargetLike,
        time: TargetLike,
    ) -> Self:
        numbers = np.arange(len(table.frame))
        dataset = Dataset.of(numbers[:, None], numbers, groups, weights, time=time, task=None)
        rows = np.ravel(dataset.X)
        table = table._replace(frame=table.frame.iloc[rows])
        trials = [Trial(model, table.frame.iloc[some], numbers[some]) for some in table.batches]
        return cls(table, dataset.with_target(target.take(rows)), trials)

    def score(self, scoring: str | None, pos_label: Label) -> float:
        return float(self._scorer(scoring, pos_label).scores(self.trials, pooled=True)[0])

    def validation(
        self,
        scoring: str | None,
        pos_label: Label,
        times: list[float],
        inputs: Sequence[Input],
        n_trained: int,
        notices: list[str],
    ) -> Validation:
        dataset, scorer, (frame, _, _, doubts, _) = self.dataset, self._scorer(scoring, pos_label), self.table
        units = independent_units(dataset.groups, time_steps(dataset), dataset.n_rows)
        if np.isnan(score := self.score(scoring, pos_label)):
            raise ValueError(
                f"The score {scorer.scoring} is undefined on these rows. Name another with --scoring."
            )
        share = len(np.unique(units)) / dataset.n_rows  # of independent rows, taken to be alike in training
        shifted = shifts(inputs, frame, share / (1 / dataset.n_rows + 1 / max(1, n_trained)))
        are_alike = (
            each.shares is None or np.allclose(each.shares, each.shares_of(frame[each.name]))
            for each in inputs
        )
        notices = [*notices, *doubts, *[_TRAINING_ROWS] * (n_trained == dataset.n_rows and all(are_alike))]
        notices += [_NO_SUMMARIES] * (not n_trained)
        interval, curves = self._interval(scorer, score, units), self._calibration(times)
        return Validation(score, interval, scorer.scoring, dataset.n_rows, shifted, curves, tuple(notices))

    def _scorer(self, scoring: str | None, pos_label: Label) -> ModelScorer:
        if callable(scoring):
            raise ValueError("scoring takes a score's name here. Call a scorer of your own with the model.")
        return ModelScorer(self.dataset, default_objective(task=self.dataset.target.task), scoring, pos_label)

    def _interval(self, scorer: ModelScorer, score: float, units: Rows) -> Interval:
        """The model is fixed, so only the rows vary."""
        target, blocks, tail = self.dataset.target, jackknife_blocks(units), 0.0
        jackknife, missed = np.full(len(blocks), np.nan), target.strata > 0
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # the rest may lack a class
            jackknife = scorer.partial_scores(self.trials, blocks)
        if target.classes:
            missed = np.concatenate([predict(model, X) for model, X, _ in self.trials]) != target.y
        elif target.task == REGRESSION and len(units) <= ROWS_OF_A_TAIL:
            tail = tail_loss(scorer, self.trials, np.arange(len(units)), units)
        count = n_trials(scorer.scoring, scorer.positive, target, units, missed)
        return Sampling(1, scorer.scoring, count, tail).interval(np.array([score]), jackknife)

    def _calibration(self, times: list[float]) -> dict[float, pd.DataFrame]:
        if not times or (events := self.dataset.target.events) is None:
            return {}
        risks = np.concatenate([risks_at(model, X, np.array(times)) for model, X, _ in self.trials])
        return {
            at: calibration(self.dataset.target.values, events, each, at)
            for at, each in zip(times, risks.T, strict=True)
        }


def known_target(y: TargetLike, n_rows: int, task: str, classes: tuple[Label, ...], n_targets: int) -> Target:
    """In the model's own classes, however they are written."""
    if not classes:
        target = encode_target(y, n_rows, task)
        if target.events is None and target.values[0].size != n_targets:
            raise ValueError(f"The model predicts {n_targets} targets, but y has {target.values[0].size}.")
        return target
    column = as_column("y", "label", y, n_rows)
    labels, is_new = Input(str(column.name or "y"), 0, CATEGORY, list(classes), False, False).conformed(
        column
    )
    refuse_cells(column, labels.isna() | is_new, f"The model's classes are {listing(classes, 10)}")
    return Target(pd.Index(classes, object).get_indexer(labels), classes)


def shifts(inputs: Iterable[Input], table: pd.DataFrame, n_rows: float) -> dict[str, str]:
    """By the population stability index of a column's bins, if that is over 0.1 and beyond chance.

    `n_rows` is one over the sum of one over the two tables' numbers of independent rows.
    """
    found = []
    for each in (each for each in inputs if each.shares is not None):
        shares = np.array([each.shares, each.shares_of(table[each.name])])
        is_rare = shares.max(axis=0) < _RARE
        before, now = np.column_stack([shares[:, ~is_rare], shares[:, is_rare].sum(axis=1)]) + 0.5 / n_rows
        index = (now - before) @ np.log(now / before)
        if index > max(_LEAST_SHIFT, stats.chi2.isf(_LEVEL, max(1, np.sum(~is_rare) - 1)) / n_rows):
            found.append((-index, each.name, max(_changes(each, *shares), key=lambda change: change[0])[1]))
    return {name: change for _, name, change in sorted(found)}


def _changes(column: Input, *shares: Float[np.ndarray, " bins"]) -> Iterator[tuple[float, str]]:
    """Ways to put the shift in words, each with its size."""
    if column.kind == CATEGORY:
        kinds, parts = (
            [*(f"are {each!r}" for each in column.categories), "are new categories"],
            np.array(shares)[:, :-1],
        )
    else:
        kinds = [f"are {side} {cut:.6g}" for cut in column.cuts or [] for side in ("at least", "above")]
        parts = np.array(shares)[:, -2:0:-1].cumsum(axis=1)[:, ::-1]
    for kind, before, now in zip(
        [*kinds, "are missing"], *np.column_stack([parts, np.array(shares)[:, -1]]), strict=True
    ):
        yield abs(now - before), f"{now:.0%} of the rows {kind}, against {before:.0%} in training"
