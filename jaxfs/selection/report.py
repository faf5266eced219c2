"""`write_report`: one page on a selection, for whoever must judge it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from jaxfs._utils.text import one_line, recorded_warnings
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.rows import Sample, weighted_sample
from jaxfs.objectives.fitting import fit
from jaxfs.reports import answer_figures as figures
from jaxfs.reports.figures import picture
from jaxfs.reports.page import Page, Part, Section, Text
from jaxfs.reports.sheets import Sheet
from jaxfs.selection.assessment import OuterFolds
from jaxfs.selection.assessment_result import Assessment
from jaxfs.selection.intervals import with_interval
from jaxfs.selection.methods_text import methods
from jaxfs.selection.other_models import with_other_models
from jaxfs.selection.resampling import Choice, fitted_choice
from jaxfs.selection.stand_ins import stand_ins

_MOST_LISTED, _MOST_STAND_INS, _MOST_TARGETS = 200, 5, 4


def write_report(
    path: str | os.PathLike[str],
    selector: Estimator,
    X: TableLike,
    y: TargetLike,
    *,
    groups: TargetLike = None,
    sample_weight: TargetLike = None,
    verbose: bool = True,
    **options: Any,
) -> Assessment:
    """Assess a selector, and write its choice and the evidence for it as one self-contained HTML page.

    Parameters
    ----------
    path : path
        Of the page, such as "report.html".
    selector : estimator
        A `FeatureSelector`, or any scikit-learn selector. If it is not fitted, a clone is fitted on all rows.
    X, y, groups, sample_weight, verbose
        As for `assess`.
    **options
        The other options of `assess`: `cv`, `scoring`, `final_estimator`, `n_permutations`, `random_state`.

    Returns
    -------
    Assessment
        That which the page shows.

    Examples
    --------
    >>> import tempfile, jaxfs
    >>> X, y = jaxfs.read_table("iris")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = jaxfs.write_report(f"{folder}/report.html", jaxfs.FeatureSelector(random_state=0), X, y)
    >>> report.test_score > 0.9
    True
    """
    if (path := Path(path)).is_dir() or not path.parent.is_dir():
        raise ValueError(f"The report needs the name of a file in a folder that exists, not {str(path)!r}.")
    with recorded_warnings() as notices:
        folds = OuterFolds(selector, X, y, groups, sample_weight, **options)
        sample, _ = weighted_sample(X, y, groups, sample_weight)
        try:
            check_is_fitted(selector)
        except NotFittedError:
            selector = fit(clone(selector), sample)
        fitted_choice(selector, X)
        assessment = folds.with_permutations(folds.assess(), verbose)
    Report(selector, sample, folds, assessment, notices).write(path)
    return assessment


@dataclass(frozen=True)
class Report:
    selector: Estimator  # fitted
    sample: Sample
    folds: OuterFolds
    assessment: Assessment
    notices: list[str]
    source: str | None = None  # the table's name

    def write(self, path: Path) -> None:
        chapters = {
            "Chosen features": self._features(),
            "Score on unseen rows": self._scores(),
            "Score by number of features": self._by_size(),
            "Predictions on unseen rows": self._predictions(),
            "Other models": self._other_models(),
            "Warnings": self._warnings(),
            "Methods": map(Text, methods(self.selector, self._choice.search, self.folds, self.assessment)),
        }
        filled = {name: [Section(None, parts)] for name, each in chapters.items() if (parts := list(each))}
        title = f"Features that predict {', '.join(self.folds.targets)}" + (
            f" in {self.source}" if self.source else ""
        )
        count = len(self._notices)
        alert = [f"Read the {'warning' if count == 1 else f'{count} warnings'} below before relying on this."]
        Page(title, [], alert * bool(count), filled, lead=self._answer()).write(path)

    @cached_property
    def _choice(self) -> Choice:
        return fitted_choice(self.selector, self.sample.X)

    @cached_property
    def _notices(self) -> list[str]:
        return list(dict.fromkeys(map(one_line, [*self.assessment.warnings, *self.notices])))

    def _answer(self) -> str:
        report, size = self.assessment, self._choice.mask.sum()
        (low, high), total = report.gain_interval, len(report.feature_names)
        score = f"{report._score_name} is {with_interval(report.test_score, report.interval)} on unseen rows"
        everything = f"{report.all_features_score:.3g}"
        comparison = (
            "better than" if low > 0 else "worse than" if high < 0 else "not measurably different from"
        )
        against = f"against {everything}" if np.isnan(low) else f"{comparison} the {everything}"
        chance = "" if report.p_value is None else f"; against chance, {report._p_value_text}"
        chosen = f"{size} of the {total} features {'was' if size == 1 else 'were'} chosen"
        return f"{chosen}, and with such a choice the {score}, {against} with all features{chance}."

    def _features(self) -> Iterator[Part]:
        report, mask = self.assessment, self._choice.mask
        if verdict := vars(self.selector).get("verdict_"):
            yield Text(verdict)
        if not mask.any():
            return
        counts, names, n_folds = report.masks.sum(axis=0), np.array(report.feature_names), len(report.masks)
        order = np.flatnonzero(mask)[np.argsort(-counts[mask], kind="stable")][:_MOST_LISTED]
        frame = pd.DataFrame({"folds": [f"{count} of {n_folds}" for count in counts[order]]}, names[order])
        note = "The outer folds each chose again, from their own training rows."
        try:
            X, y, groups, weights = self.sample
            swaps = stand_ins(self.selector, X, y, groups=groups, sample_weight=weights)
            shown = swaps.stand_in.where(~swaps.is_chosen, swaps.stand_in + " (also chosen)")
            frame["stand-ins"] = [
                listing(shown[swaps.feature == name], _MOST_STAND_INS, str) or "none" for name in frame.index
            ]
            note += " A stand-in can take a feature's place at no measurable loss, so folds may pick either."
        except ValueError as error:
            note += f" Stand-ins could not be looked for: {error}"
        if mask.sum() > len(order):
            note += f" Only the first {len(order)} of {mask.sum()} are listed."
        yield Sheet("Chosen features", frame, note, is_prose=True)
        if len(others := names[~mask & (2 * counts > n_folds)]):
            yield Text(f"Not chosen from all rows, but by most folds: {listing(others, 10, str)}.")

    def _scores(self) -> Iterator[Part]:
        report = self.assessment
        yield Text(f"The {report._score_name}, by {report.validation}. Higher is better. {report.verdict}")
        yield Sheet("Score", pd.Series(report._facts(), name="").to_frame(), is_prose=True)
        rows = {
            "selected features": (report.test_score, *report.interval),
            "all features": (report.all_features_score, *report._all_features_interval),
        }
        frame = pd.DataFrame.from_dict(rows, "index", columns=["score", "low", "high"])
        if frame.notna().all(axis=None):
            yield picture("The scores and their 95% intervals", figures.scores, frame, report.scoring)

    def _by_size(self) -> Iterator[Part]:
        report, curve = self.assessment, self.assessment.by_size
        if curve is not None and len(curve) > 2 and curve.test_score.nunique() > 1:
            yield Text(
                "Each outer fold's best subset of each size, scored on its test rows. If you pick a size "
                "from this curve, its score here is a little too high."
            )
            own = report.masks.sum(axis=1).mean(), report.test_score
            yield picture("Score by number of features", figures.by_size, curve, *own, report.scoring)

    def _predictions(self) -> Iterator[Part]:
        frame, scorer = self.assessment.predictions, self.folds.resampler.scorer
        assert frame is not None
        classes, targets = scorer.target.classes, self.folds.targets
        if classes and f"probability_{classes[0]}" in frame and frame.target.nunique() > 1:
            shown = (
                classes if len(classes) > 2 else [classes[1 if scorer.positive is None else scorer.positive]]
            )
            shares = {
                label: frame[f"probability_{label}"] for label in shown if (frame.target == label).any()
            }
            yield Text(
                "ROC curves of a class against the rest. Each row is predicted by the fold that held it out."
            )
            yield picture("ROC curves", figures.roc, frame.target, shares)
        elif scorer.target.task == "regression" and frame.columns.str.startswith("prediction").any():
            yield Text("Residuals. Each row is predicted by the fold that held it out.")
            for name in targets[:_MOST_TARGETS]:
                end = f"_{name}" * (len(targets) > 1)
                columns = frame[f"target{end}"], frame[f"prediction{end}"]
                yield picture(f"Residuals of {name}", figures.residuals, *columns, name)

    def _other_models(self) -> Iterator[Part]:
        rows, notes = {}, ["Each outer fold's subset under another model, beside all features."]
        for name, outcome in with_other_models(self.folds, self.assessment):
            if isinstance(outcome, str):
                notes.append(f"{name} is left out: {outcome}")
            else:
                facts = outcome._facts()
                rows[name] = {key: facts[key] for key in ("selected features", "all features", "gain")}
        yield Text(" ".join(notes))
        if rows:
            yield Sheet("Other models", pd.DataFrame(rows), is_prose=True)

    def _warnings(self) -> Iterable[Part]:
        return map(
            Text, self._notices or ["There were none. That does not prove that the table has no leak."]
        )
