"""How the outer folds' subsets serve a linear and a boosted model."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

from jaxfs.data.dataset import Dataset
from jaxfs.evidence.assess import OuterFolds
from jaxfs.evidence.assessment import Assessment
from jaxfs.objectives.base import Objective
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.objectives.registry import OBJECTIVES, boosting

_MOST_FOLDS, _MOST_CELLS, _MOST_BOOSTED_COLUMNS = 25, 2**25, 5000
_MOST_BOOSTED_OUTPUTS = 50  # classes or targets, over all folds


def with_other_models(folds: OuterFolds, report: Assessment) -> Iterator[tuple[str, Assessment | str]]:
    """Each model's name, and its assessment or why it has none."""
    scorer, report = folds.procedure.scorer, replace(report, permutation_scores=None)
    linear = {"survival": "Cox regression", "regression": "Ridge regression"}
    for name, is_boosted in (
        (linear.get(scorer.dataset.target.task, "Logistic regression"), False),
        ("Boosting", True),
    ):
        try:
            _check_size(scorer.dataset, len(folds.trains), is_boosted)
            other = replace(scorer, objective=_objective(scorer, is_boosted))
            is_fitted = repr(other.model(scorer.dataset)) == repr(scorer.model(scorer.dataset))
            with warnings.catch_warnings(action="ignore"):  # of models that the user did not choose
                outcome: Assessment | str = report if is_fitted else folds.with_model(report, other)
        except (ValueError, AttributeError) as error:  # a user's scorer may ask for what only its model has
            outcome = str(error)
        yield name, outcome


def _objective(scorer: ModelScorer, is_boosted: bool) -> Objective:
    if not is_boosted:
        linear = OBJECTIVES["linear"]
        return scorer.objective if isinstance(scorer.objective, linear) else linear()
    if scorer.dataset.target.events is not None:
        raise ValueError("scikit-learn's takes no survival target.")
    objective = boosting(scorer.dataset.target)
    objective.takes_table_as_given = False  # which only a search needs, and which would read it for each fit
    return objective


def _check_size(dataset: Dataset, n_folds: int, is_boosted: bool) -> None:
    """Boosting fits trees for each class, and a linear model has a column for each category."""
    if n_folds > _MOST_FOLDS:
        raise ValueError(f"it would be fitted on each of {n_folds} folds, and the limit is {_MOST_FOLDS}.")
    n_rows, width, target = dataset.n_rows, len(dataset.names), dataset.target
    n_outputs = len(target.classes) if len(target.classes) > 2 else target.values[0].size
    if is_boosted and n_outputs * n_folds > _MOST_BOOSTED_OUTPUTS:
        kind = "classes" if target.classes else "targets"
        raise ValueError(
            f"growing trees for each of {n_outputs} {kind} in {n_folds} folds would take too long."
        )
    if n_rows * width <= _MOST_CELLS:
        width = width * n_outputs if is_boosted else width + dataset.schema.n_categories.sum()
    if n_rows * width > _MOST_CELLS or (is_boosted and width > _MOST_BOOSTED_COLUMNS):
        raise ValueError("on all features of so large a table, it would take too long.")
