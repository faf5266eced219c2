"""A report's account of how a selection was made and scored, in words that a paper can use.

It has the items of the TRIPOD checklist (Collins et al., 2015) that jaxfs can know.
"""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import jax
import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone

import jaxfs
from jaxfs._utils.text import one_line
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator, Label
from jaxfs.data.frames import as_frame
from jaxfs.deployment.model import Model
from jaxfs.driver.result import Result
from jaxfs.evidence.assess import OuterFolds
from jaxfs.evidence.assessment import Assessment
from jaxfs.evidence.selection import Selection
from jaxfs.objectives.model_scorer import ModelScorer

_LIBRARIES = {"JAX": "jax", "scikit-learn": "scikit-learn", "NumPy": "numpy", "pandas": "pandas"}
_MOST_NAMED = 40


def methods(selection: Selection, model: Model | None) -> Iterator[str]:
    selector, search = selection.procedure.selector, selection.choice.search
    folds, report = selection.folds, selection.assessment
    assert folds is not None
    assert report is not None
    yield " ".join([*_table(folds), *_missing(selection)])
    yield " ".join([*_candidates(selection), *_selection(selector, search), *_model(selection, model)])
    yield " ".join([*_splits(folds), *_assessment(report)])
    versions = ", ".join(f"{name} {version(package)}" for name, package in _LIBRARIES.items())
    seeds = f"The outer folds' seed was {folds.folds.seed}" + (
        f", and the search's {search.seed}." if search else "."
    )
    yield (
        f"It ran with jaxfs {jaxfs.__version__}, {versions} and Python {platform.python_version()}, on a "
        f"{jax.default_backend().upper()}. {seeds}"
    )
    if selector is selection.procedure.search:  # with its default written out, which a release may change
        selector = clone(selector).set_params(objective=selection.procedure.objective.given)
    with config_context(print_changed_only=True):
        yield f"The selector was {one_line(repr(selector))}."


def _table(folds: OuterFolds) -> Iterator[str]:
    dataset, scorer = folds.procedure.dataset, folds.procedure.scorer
    rows = f"{dataset.n_rows:,} {'' if dataset.weights is None else 'weighted '}rows"
    yield f"The table had {rows} and {len(dataset.names):,} features, and the task was {dataset.target.task}."
    target = dataset.target
    if target.events is not None:
        yield (
            f"There were {target.events.sum():,} events, and {np.sum(~target.events):,} times were "
            f"censored. The median time was {np.median(target.values):g}, and the longest "
            f"{target.values.max():g}."
        )
    elif target.classes:
        counts = [
            f"{count:,} of {label!r}"
            for label, count in zip(target.classes, np.bincount(target.values), strict=False)
        ]
        yield f"The rows by class were {listing(counts, 10, str)}."
    elif target.values.ndim == 1:
        yield (
            f"The target had a mean of {target.values.mean():.4g} and a standard deviation of "
            f"{target.values.std(ddof=1):.4g}."
        )
    if scorer.pos_label is not None or (
        len(dataset.target.classes) == 2 and not callable(scorer.given_scoring)
    ):
        yield f"The positive class was {positive_label(scorer)!r}."
    if not dataset.findings.acts:
        yield "The safeguards were off, so the table was taken as it is."


def _missing(selection: Selection) -> Iterator[str]:
    dataset = selection.dataset
    if dataset.cells.sparse is not None:
        return
    is_missing = (
        as_frame(dataset.cells.X if dataset.cells.frame is None else dataset.cells.frame)
        .isna()
        .to_numpy(bool)
    )
    counts = pd.Series(is_missing.sum(axis=0), dataset.names)
    if not counts.any():
        yield "No cell was missing."
        return
    yield (
        f"{counts.sum():,} cells were missing, in {is_missing.any(axis=1).sum():,} rows, and no row was "
        "dropped for that."
    )
    if chosen := [f"{name} ({count:,})" for name, count in counts[selection.choice.mask].items() if count]:
        yield f"Among the chosen features, they were in {listing(chosen, _MOST_NAMED, str)}."


def _candidates(selection: Selection) -> Iterator[str]:
    dataset, space = selection.dataset, selection.procedure.space
    names, is_kept = np.array(dataset.names), space.columns(space.kept)
    if left_out := names[~dataset.candidates].tolist():
        yield f"Left out, since their values would not recur in new rows: {listing(left_out, 10)}."
    if free := names[dataset.candidates & ~is_kept].tolist():
        yield f"The {len(free):,} candidates were {listing(free, _MOST_NAMED, str)}."
    if is_kept.any():
        yield (
            "Forced into every model, and so not selected: "
            f"{listing(names[is_kept].tolist(), _MOST_NAMED, str)}."
        )
    if space.limits_size:
        yield f"At most {space.most} features were allowed."
    if space.max_cost is not None:
        yield f"Together they could cost at most {space.max_cost:g}."


def _model(selection: Selection, model: Model | None) -> Iterator[str]:
    if (rule := vars(selection.procedure.search or selection).get("choice")) is not None:
        yield f"Of the subsets that the search saw, one was kept by the rule {rule!r}, in each fold too."
    if model is None:
        return
    yield (
        f"The final model, {selection.procedure.scorer.model_name}, was fitted on all rows with "
        f"{len(model.features):,} features."
    )
    yield selection.procedure.scorer.objective.fitting_text(model.estimator)
    if model.coefficients is not None:
        yield (
            "The intervals of chosen features' coefficients are simultaneous over all candidates "
            "(Bonferroni), and are corrected for the penalty's shrinkage."
        )
        if selection.dataset.target.events is not None:
            yield "Tied times and the baseline hazard are by Breslow's method."


def _splits(folds: OuterFolds) -> Iterator[str]:
    dataset = folds.procedure.dataset
    if (groups := dataset.groups) is not None and not folds.folds.divides(groups):
        source = (
            "that were given" if dataset.stated.groups is not None else "of copies or of one subject's rows"
        )
        yield f"No split divided any of the {groups.max() + 1:,} groups {source}."
    if folds.folds.in_time_order and (folds.in_time or dataset.time is not None):
        yield "Every fold was tested on rows later than its training rows."
    elif dataset.dependence.is_serial and not folds.folds.divides_neighbours:
        yield "Since rows resemble their neighbours, contiguous blocks of them were held out."


def positive_label(scorer: ModelScorer) -> Label:
    """That of the score. For a score that treats two classes alike, it is the table's own."""
    labels = scorer.pos_label, scorer.dataset.findings.pos_label, scorer.dataset.target.classes[-1]
    return next(label for label in labels if label is not None)


def _selection(selector: Estimator, search: Result | None) -> Iterator[str]:
    if search is None:
        yield f"Features were chosen from all rows by {type(selector).__name__}."
        return
    guide = f"the merit of {search.validation}" if search.scoring == "merit" else search.guide
    chosen = f"Features were chosen from all rows by the algorithm {search.algorithm_run} of jaxfs"
    yield f"{chosen}, guided by {guide}." if guide else f"{chosen}."
    if search.validation and search.scoring != "merit":
        yield f"The search score is from {search.validation}."
    if search.stop_reason in {"interrupted", "max_time", "callback"}:
        yield f"The search was cut short ({search.stop_reason})."
    if search.n_screened_out:
        yield f"First, {search.n_screened_out:,} columns were set aside by their correlation with the target."


def _assessment(report: Assessment) -> Iterator[str]:
    yield (
        f"To estimate the score on unseen rows, the whole selection was repeated on the training rows of "
        f"{report.validation}. There {report.model} was fitted on the chosen features, with any imputing and "
        f"scaling, and scored on the test rows by {report.scoring}. So the score belongs to this way of "
        "choosing, and not to one subset."
    )
    source = "over folds" if report.jackknife is None else "from a jackknife of the test rows"
    floor = ", and are no narrower than Wilson's" * bool(report.n_trials)
    floor += ", and allow for a long tail of errors" * bool(report.tail_loss)
    yield (
        f"The 95% intervals use the variance {source}, corrected for shared training rows as by Nadeau and "
        f"Bengio (2003){floor}."
    )
    if report.permutation_scores is not None:
        yield f"The p-value is from repeating this on {len(report.permutation_scores)} shuffled targets."
    yield "This is internal validation: the model was not tested on another table."
