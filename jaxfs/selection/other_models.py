"""How the outer folds' subsets serve a linear and a boosted model."""

from collections.abc import Iterator
from dataclasses import replace

from jaxfs.data.features import Schema
from jaxfs.data.leaks import without_warnings
from jaxfs.objectives import Linear, Wrapper
from jaxfs.objectives.boosting import boosting_model
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.selection.assessment import OuterFolds
from jaxfs.selection.assessment_result import Assessment

_MOST_FOLDS, _MOST_CELLS, _MOST_BOOSTED_COLUMNS = 25, 2**25, 5000


def with_other_models(folds: OuterFolds, report: Assessment) -> Iterator[tuple[str, Assessment | str]]:
    """Each model's name, and its assessment or why it has none."""
    scorer, report = folds.resampler.scorer, replace(report, permutation_scores=None)
    linear = {"classification": "Logistic regression", "regression": "Ridge regression"}
    for name, is_boosted in (linear.get(scorer.target.task, "Cox regression"), False), ("Boosting", True):
        try:
            _check_size(scorer, len(folds.folds), is_boosted)
            other = scorer.for_objective(_objective(folds, is_boosted))
            with without_warnings():
                outcome: Assessment | str = folds.with_model(report, other)
        except (ValueError, AttributeError) as error:  # a user's scorer may ask for what only its model has
            outcome = str(error)
        yield name, outcome


def _objective(folds: OuterFolds, is_boosted: bool) -> Linear | Wrapper:
    own, target = folds.resampler.scorer.objective, folds.resampler.scorer.target
    if not is_boosted:
        return own if isinstance(own, Linear) else Linear(nominal=vars(own).get("nominal"))
    if target.events is not None:
        raise ValueError("scikit-learn's takes no survival target.")
    return Wrapper(boosting_model(target))


def _check_size(scorer: ModelScorer, n_folds: int, is_boosted: bool) -> None:
    """Boosting fits trees for each class, and a linear model has a column for each category."""
    if n_folds > _MOST_FOLDS:
        raise ValueError(f"it would be fitted on each of {n_folds} folds, and the limit is {_MOST_FOLDS}.")
    n_rows, width = len(scorer.y), len(scorer.names)
    if n_rows * width <= _MOST_CELLS:
        n_classes = len(scorer.target.classes)
        width = (
            width * (n_classes if n_classes > 2 else 1)
            if is_boosted
            else width + Schema(scorer.X).n_categories.sum()
        )
    if n_rows * width > _MOST_CELLS or (is_boosted and width > _MOST_BOOSTED_COLUMNS):
        raise ValueError("on all features of so large a table, it would take too long.")
