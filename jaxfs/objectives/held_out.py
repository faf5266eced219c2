"""Any model's predictions for the test rows, to scores. The metric is data, so it compiles nothing."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.core.algorithm import AnyArray
from jaxfs.core.fitness import weigh
from jaxfs.core.programs import jit, quick_to_compile
from jaxfs.data.target import CLASSIFICATION, MULTILABEL, REGRESSION
from jaxfs.objectives.metrics import (
    Survivors,
    concordant_pairs,
    confidence_scores,
    decision_scores,
    label_scores,
    regression_errors,
)
from jaxfs.objectives.scoring import METRICS, perfect_score
from jaxfs.objectives.survival import BrierWeights

Predictions = Float[AnyArray, "folds p k q"]
Eta = Float[Array, "k q"]
ByQuery = Float[Array, " q"]

_OF_RANKS = "roc_auc", "average_precision"
_PAIRS_AT_ONCE = 2**16


class Classes(NamedTuple):
    member: Bool[AnyArray, "classes q"]
    focus: Bool[AnyArray, " classes"]

    def errors(self, eta: Eta, weight: ByQuery, wanted: Int[AnyArray, " 2"]) -> Float[Array, " 2"]:
        logits = jnp.concatenate([jnp.zeros_like(eta), eta]) if len(eta) == 1 else eta
        chosen = logits.argmax(axis=0) == jnp.arange(len(logits))[:, None]
        members, others = jnp.where(self.member, weight, 0), jnp.where(self.member, 0, weight)
        counts = jnp.where(chosen, members, 0), jnp.where(chosen, weight, 0), members
        scores = decision_scores((each.sum(axis=1) for each in counts), weight.sum(), self.focus)
        scores |= confidence_scores((members, others, jax.nn.softmax(logits, axis=0)), self.focus)

        def of_ranks() -> dict[str, AnyArray]:
            ranked = confidence_scores(_levels(logits, members, others), self.focus)
            return {name: ranked[name] for name in _OF_RANKS}

        names = METRICS[CLASSIFICATION]
        must_sort = jnp.array([name in _OF_RANKS for name in names])[wanted].any()
        if jax.default_backend() == "cpu":
            scores |= lax.cond(must_sort, of_ranks, lambda: dict.fromkeys(_OF_RANKS, jnp.float32(0)))
        else:  # where a branch would wait for the host
            scores |= of_ranks()
        return jnp.stack([perfect_score(name) - scores[name] for name in names])[wanted]


class Numbers(NamedTuple):
    """As `metrics.in_units` and `metrics.relative_unit` give them."""

    truth: Float[AnyArray, "k q"]
    magnitude: Float[AnyArray, "k q"]
    unit: Float[AnyArray, " k"]
    relative_unit: Float[AnyArray, " k"]

    def errors(self, eta: Eta, weight: ByQuery, wanted: Int[AnyArray, " 2"]) -> Float[Array, " 2"]:
        truth, magnitude, *units = map(jnp.asarray, self)
        of_targets = jax.vmap(regression_errors, (0, 0, None, None, 0, 0))
        both = [
            of_targets((eta - truth)[..., None], truth, weight, weight > 0, magnitude, unit) for unit in units
        ]
        return jnp.array([[errors[name].mean() for errors in both] for name in METRICS[REGRESSION]])[
            wanted[0]
        ]


class Labels(NamedTuple):
    """A label is predicted where its output is above zero."""

    member: Bool[AnyArray, "labels q"]

    def errors(self, eta: Eta, weight: ByQuery, wanted: Int[AnyArray, " 2"]) -> Float[Array, " 2"]:
        scores = label_scores(self.member, eta > 0, weight)
        return jnp.stack([perfect_score(name) - scores[name] for name in METRICS[MULTILABEL]])[wanted]


class Times(NamedTuple):
    rank: Int[AnyArray, " q"]  # of the time, which float32 might tie with another
    event: Bool[AnyArray, " q"]
    factor: Float[AnyArray, " q"]  # of the pairs in which the row has the earlier event

    def errors(self, eta: Eta, weight: ByQuery, wanted: Int[AnyArray, " 2"]) -> Float[Array, " 2"]:
        rows = Survivors(self.rank, self.event, weight, eta[0])

        def pairs_of(row: Survivors) -> tuple[AnyArray, AnyArray]:
            return concordant_pairs(Survivors._make(each[None] for each in row), rows)

        concordant, comparable = lax.map(
            pairs_of,
            rows._replace(weight=weight * self.factor),
            batch_size=max(1, _PAIRS_AT_ONCE // len(weight)),
        )
        return jnp.full(2, 1 - concordant.sum() / comparable.sum())


class Curves(NamedTuple):
    """For the integrated Brier score: a fold's test rows, and its training rows for the baseline hazard.

    They are in order of falling time, as for `Cox`.
    """

    trained: Float[AnyArray, " q"]  # the weight of a training row
    last: Int[AnyArray, " q"]  # of the rows of equal time
    events: Float[AnyArray, "q times"]  # the weight of a training row whose event has come
    weights: BrierWeights

    def errors(self, eta: Eta, weight: ByQuery, wanted: Int[AnyArray, " 2"]) -> Float[Array, " 2"]:
        risk = jnp.exp(jnp.clip(eta[0] - eta[0].max(where=self.trained > 0, initial=-jnp.inf), -60, 20))
        at_risk = jnp.maximum(jnp.cumsum(self.trained * risk)[self.last], 1e-30)
        hazard = (self.events / at_risk[:, None]).sum(axis=0)
        return jnp.full(2, self.weights.loss(-jnp.expm1(-risk[:, None] * hazard)))


Truth = Classes | Labels | Numbers | Times | Curves


class Tests(NamedTuple):
    """Leave-one-out has one group of rows that are scored together. Otherwise each fold is one."""

    truth: Truth  # stacked by group
    weight: Float[AnyArray, "groups q"]
    fold: Int[AnyArray, "groups q"]
    place: Int[AnyArray, "groups q"]  # among the fold's test rows
    is_tested: Bool[AnyArray, " folds"]
    metrics: Int[AnyArray, " 2"]  # of the error and the surrogate, as positions in `METRICS`
    alpha: Float[AnyArray, ""]


@partial(jit, compiler_options=lambda *_: quick_to_compile())
def score_predictions(
    tests: Tests, predictions: Predictions, feature_ratio: Float[Array, " p"]
) -> Float[Array, "p 4"]:
    if len(predictions) > len(tests.weight):
        predictions = predictions[tests.fold, :, :, tests.place].transpose(0, 2, 3, 1)
    weight = jnp.where(tests.is_tested[tests.fold], tests.weight, 0)

    def of_group(truth: Truth, eta: Float[AnyArray, "p k q"], weight: ByQuery) -> Array:
        return jax.vmap(partial(truth.errors, weight=weight, wanted=tests.metrics))(jnp.asarray(eta))

    with jax.numpy_rank_promotion("allow"):
        errors = jax.vmap(of_group)(tests.truth, predictions, weight)
    error, smooth = errors.mean(axis=0, where=(weight > 0).any(axis=1)[:, None, None]).T
    surrogate = weigh(smooth, feature_ratio, tests.alpha).fitness
    scores = weigh(error, feature_ratio, tests.alpha, smooth if isinstance(tests.truth, Numbers) else None)
    return jnp.stack(scores._replace(surrogate=surrogate), axis=1)


def _levels(logits: Eta, members: Eta, others: Eta) -> tuple[Eta, Eta, Eta]:
    """The counts for `confidence_scores`, by log odds, since float32 would round many probabilities to 1."""
    top, is_top = logits.max(axis=0), logits.argmax(axis=0) == jnp.arange(len(logits))[:, None]
    odds, rest = jnp.exp(logits - top), jax.nn.logsumexp(logits, axis=0, where=~is_top)
    against = jnp.where(is_top, rest - top, jnp.log(odds.sum(axis=0) - odds) + top - logits)
    against, *counts = lax.sort((against, members, others), dimension=1)
    is_last = jnp.pad(against[:, 1:] > against[:, :-1], ((0, 0), (0, 1)), constant_values=True)
    so_far = lax.cummax(jnp.where(is_last, jnp.stack(counts).cumsum(axis=2), 0), axis=2)
    members, others = jnp.diff(so_far, prepend=jnp.float32(0))
    return members, others, against
