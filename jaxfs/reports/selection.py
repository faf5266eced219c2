"""`write_report`: one page on a selection, for whoever must judge it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from jaxfs._utils import cluster
from jaxfs._utils.text import one_line, recorded_warnings, warn
from jaxfs.core.checks import listing
from jaxfs.core.space import Space
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.frames import own_copy
from jaxfs.deployment.model import Model, model_of
from jaxfs.evidence.alternatives import alternatives
from jaxfs.evidence.assess import OuterFolds, default_times
from jaxfs.evidence.assessment import Assessment
from jaxfs.evidence.calibration import risk_groups
from jaxfs.evidence.intervals import with_interval
from jaxfs.evidence.other_models import with_other_models
from jaxfs.evidence.selection import Selection
from jaxfs.reports import answer_figures as figures
from jaxfs.reports.figures import picture
from jaxfs.reports.methods_text import methods, positive_label
from jaxfs.reports.page import Page, Part, Section, Text
from jaxfs.reports.sheets import Sheet
from jaxfs.selection.procedure import Procedure

_MOST_LISTED, _MOST_STAND_INS, _MOST_TARGETS = 200, 5, 4


def write_report(
    path: str | os.PathLike[str],
    selector: Estimator,
    X: TableLike,
    y: TargetLike,
    *,
    groups: TargetLike = None,
    sample_weight: TargetLike = None,
    time: TargetLike = None,
    safeguards: bool = True,
    scheduler: cluster.Scheduler = None,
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
    X, y, groups, sample_weight, time, safeguards, scheduler, verbose
        As for `assess`.
    **options
        The other options of `assess`: `cv`, `scoring`, `final_estimator`, `times` and so on.

    Returns
    -------
    Assessment
        That which the page shows.

    Examples
    --------
    >>> import tempfile, jaxfs
    >>> X, y = jaxfs.read_table("iris")
    >>> selector = jaxfs.FeatureSelector(objective=jaxfs.KNN(), random_state=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = jaxfs.write_report(f"{folder}/report.html", selector, X, y)
    >>> report.test_score > 0.9
    True
    """
    if (path := Path(path)).is_dir() or not path.parent.is_dir():
        raise ValueError(f"The report needs the name of a file in a folder that exists, not {str(path)!r}.")
    try:
        check_is_fitted(selector)
        is_fitted = True
    except (NotFittedError, TypeError):  # which is no estimator, as `Procedure` will say
        is_fitted = False
    of_model = {name: options.pop(name, None) for name in ("final_estimator", "scoring")}
    checks = {"as_fitted": is_fitted, "time": time, "safeguards": safeguards, "cv": options.get("cv")}
    with cluster.using(scheduler):
        with recorded_warnings() as of_libraries:
            procedure = Procedure.of(selector, own_copy(X), y, groups, sample_weight, **of_model, **checks)
            options.setdefault("times", default_times(procedure))
            selection, model = Selection.made(OuterFolds(procedure, **options), is_fitted), None
            assessment = selection.assess(verbose)
            with suppress(ValueError):  # such as when no feature was chosen
                model = model_of(selection)
        warn(selection.notices)
        Report(selection, model, of_libraries).write(path)
    return assessment


class Report:
    def __init__(
        self, selection: Selection, model: Model | None, other_warnings: list[str], source: str | None = None
    ) -> None:
        """`other_warnings` are those of the file's reader and other libraries. `source` names the table."""
        assert selection.folds is not None
        assert selection.assessment is not None
        self.selection, self.folds, self.model = selection, selection.folds, model
        self.assessment, self.source = selection.assessment, source
        notices = [*self.assessment.warnings, *other_warnings, *selection.notices]
        self._notices = list(dict.fromkeys(map(one_line, notices)))

    def write(self, path: Path) -> None:
        chapters = {
            "Chosen features": self._features(),
            "Coefficients": self._coefficients(),
            "Score on unseen rows": self._scores(),
            "Cost": self._cost(),
            "Score by number of features": self._by_size(),
            "Predictions on unseen rows": self._predictions(),
            "Other models": self._other_models(),
            "Warnings": self._warnings(),
            "Methods": map(Text, methods(self.selection, self.model)),
        }
        filled = {name: [Section(None, parts)] for name, each in chapters.items() if (parts := list(each))}
        title = f"Features that predict {', '.join(self.selection.dataset.target_names)}" + (
            f" in {self.source}" if self.source else ""
        )
        count = len(self._notices)
        alert = [f"Read the {'warning' if count == 1 else f'{count} warnings'} below before relying on this."]
        Page(title, [], alert * bool(count), filled, lead=self._answer()).write(path)

    def _answer(self) -> str:
        report, size = self.assessment, self.selection.choice.mask.sum()
        (low, high), total = report.gain_interval, len(report.feature_names)
        score = f"{report.score_name} is {with_interval(report.test_score, report.interval)} on unseen rows"
        everything = f"{report.all_features_score:.3g}"
        comparison = (
            "better than" if low > 0 else "worse than" if high < 0 else "not measurably different from"
        )
        against = f"against {everything}" if np.isnan(low) else f"{comparison} the {everything}"
        against = f", {against} with all features" if np.isfinite(report.all_features_score) else ""
        if report.boosting_score is not None:
            against += f"; boosting on all features gets {report.boosting_score:.3g}"
        if report.naive_score is not None:
            against += f"; a naive forecast, {report.naive_forecast}, gets {report.naive_score:.3g}"
        chance = "" if report.p_value is None else f"; against chance, {report.p_value_text}"
        chosen = f"{size} of the {total} features {'was' if size == 1 else 'were'} chosen"
        if (search := self.selection.choice.search) and search.front.costs:
            chosen += f", at a cost of {search.cost:g} out of {search.front.costs.total:g}"
        return f"{chosen}, and with such a choice the {score}{against}{chance}."

    def _features(self) -> Iterator[Part]:
        report, mask = self.assessment, self.selection.choice.mask
        if verdict := self.selection.choice.verdict:
            yield Text(verdict)
        if not mask.any():
            return
        counts, names, n_folds = report.masks.sum(axis=0), np.array(report.feature_names), len(report.masks)
        order = np.argsort(-counts[mask], kind="stable")[:_MOST_LISTED]
        frame = pd.DataFrame({"folds": self.selection.votes}, names[mask]).iloc[order]
        note, space = (
            "The outer folds each chose again, from their own training rows.",
            self.selection.procedure.space,
        )
        frame["folds"] = frame.folds.mask(space.columns(space.kept)[mask][order], "forced")
        if space.costs:
            frame["cost"] = np.array(_cost_texts(space))[mask][order]
        try:
            swaps = alternatives(self.selection.procedure, self.selection.choice)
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

    def _coefficients(self) -> Iterator[Part]:
        if self.model is None or (frame := self.model.coefficients) is None:
            return
        shown = pd.DataFrame({"coefficient": _with_intervals(frame[["coefficient", "low", "high"]])})
        for name in frame.columns.intersection(["odds_ratio", "hazard_ratio"]):
            shown[name.replace("_", " ")] = _with_intervals(frame[[name, "ratio_low", "ratio_high"]])
        if frame.reference.notna().any():
            shown["against"] = frame.reference
        odds = (
            f" The odds are those of {self.model.classes_[1].item()!r}."
            if "odds_ratio" in frame and frame.index.nlevels == 1
            else ""
        )
        yield Sheet(
            "Coefficients",
            shown.head(_MOST_LISTED).rename_axis([None] * frame.index.nlevels),
            f"For one unit of each column, with the others held fixed.{odds} The 95% intervals in brackets "
            "allow for the selection, and so are wider than a plain regression's. They show associations, "
            "not causes.",
            is_prose=True,
        )

    def _cost(self) -> Iterator[Part]:
        report, search = self.assessment, self.selection.choice.search
        if (curve := report.by_cost) is None or search is None:
            return
        yield Text(
            "What a lower budget would lose. Each outer fold kept its best subset within that cost, and "
            "was scored on its test rows. To deploy a row of the table, select again with --choose "
            "cost=COST, or with choice={'cost': COST}. If you pick from this curve, its score here is a "
            "little too high."
        )
        costs = self.selection.procedure.space.costs
        assert costs is not None
        own = costs.of(report.masks).mean(), report.test_score
        if len(curve) > 1:
            yield picture("Score by cost", figures.by_limit, curve, *own, report.scoring, "cost")
        front = search.pareto_front
        features = [
            "all"
            if cost == costs.total
            else listing(front.within(cost).selected, 12, str)
            if cost >= front.costs[0]
            else ""
            for cost in curve.index
        ]
        frame = pd.DataFrame({report.scoring: _with_intervals(curve), "features": features})
        yield Sheet(
            "Score by cost", frame.rename(index="{:.10g}".format).rename_axis("cost, at most"), is_prose=True
        )

    def _scores(self) -> Iterator[Part]:
        report = self.assessment
        yield Text(f"The {report.score_name}, by {report.validation}. Higher is better. {report.verdict}")
        yield Sheet("Score", pd.Series(report.facts(), name="").to_frame(), is_prose=True)
        rows = {
            "selected features": (report.test_score, *report.interval),
            "all features": (report.all_features_score, *report.all_features_interval),
        }
        if (boosting := report.boosting_scores) is not None and len(boosting) > 1:
            rows["boosting on all"] = boosting.mean(), *report.sampling.interval(boosting, None)
        frame = pd.DataFrame.from_dict(rows, "index", columns=["score", "low", "high"])
        if frame.notna().all(axis=None):
            yield picture("The scores and their 95% intervals", figures.scores, frame, report.scoring)
        if report.fold_times is not None:
            folds = report.by_fold.rename(
                columns=lambda name: name.replace("_", " "), index=lambda fold: fold + 1
            )
            note = "Each fold is tested on later rows than it was trained on."
            if report.naive_forecast:
                note += f" The naive forecast is {report.naive_forecast}. To forecast further, give a gap."
            yield Sheet("Folds", folds, note, is_prose=True)

    def _by_size(self) -> Iterator[Part]:
        report, scorer = self.assessment, self.selection.procedure.scorer
        if scorer.objective.is_ensemble:  # which would take too long at every size
            if scorer.objective.too_large(scorer.dataset):
                return
            plain = clone(scorer.objective).set_params(ensemble=False)
            report = self.folds.with_model(report, replace(scorer, objective=plain))
        if (curve := report.by_size) is not None and len(curve) > 2 and curve.test_score.nunique() > 1:
            yield Text(
                f"Each outer fold's best subset of each size, scored by {report.model} on its test rows. "
                "If you pick a size from this curve, its score here is a little too high."
            )
            own = report.masks.sum(axis=1).mean(), report.test_score
            yield picture(
                "Score by number of features", figures.by_limit, curve, *own, report.scoring, "features"
            )

    def _predictions(self) -> Iterator[Part]:
        frame, scorer = self.assessment.predictions, self.selection.procedure.scorer
        assert frame is not None
        classes, targets = scorer.dataset.target.classes, self.selection.dataset.target_names
        if classes and f"probability_{classes[0]}" in frame and frame.target.nunique() > 1:
            shown = classes if len(classes) > 2 else [positive_label(scorer)]
            shares = {
                label: frame[f"probability_{label}"] for label in shown if (frame.target == label).any()
            }
            yield Text(
                "ROC curves of a class against the rest. Each row is predicted by the fold that held it out."
            )
            yield picture("ROC curves", figures.roc, frame.target, shares)
        elif scorer.dataset.target.task == "regression" and frame.columns.str.startswith("prediction").any():
            yield Text("Residuals. Each row is predicted by the fold that held it out.")
            for name in targets[:_MOST_TARGETS]:
                end = f"_{name}" * (len(targets) > 1)
                columns = frame[f"target{end}"], frame[f"prediction{end}"]
                yield picture(f"Residuals of {name}", figures.residuals, *columns, name)
        elif "event" in frame and "prediction" in frame:
            yield from self._survival(frame)

    def _survival(self, frame: pd.DataFrame) -> Iterator[Part]:
        yield Text("Survival by third of predicted risk. Each row is predicted by the fold that held it out.")
        by_fold = frame.prediction.groupby(frame.fold.to_numpy() * (not self.folds.folds.is_pooled))
        groups = risk_groups(by_fold.rank(pct=True).to_numpy(), 3)
        yield picture(
            "Kaplan-Meier curves by risk group", figures.survival, frame.target, frame.event, groups
        )
        for time in self.folds.times[:_MOST_TARGETS]:
            yield Text(
                f"The predicted risk by time {time:g}, against that observed in groups of similar risk."
            )
            yield picture(f"Calibration at {time:g}", figures.calibration, self.assessment.calibration(time))

    def _other_models(self) -> Iterator[Part]:
        if self.selection.procedure.scorer.objective.is_ensemble:  # which holds them
            return
        rows, notes = {}, ["Each outer fold's subset under another model, beside all features."]
        for name, outcome in with_other_models(self.folds, self.assessment):
            if isinstance(outcome, str):
                notes.append(f"{name} is left out: {outcome}")
            else:
                facts = outcome.facts()
                rows[name] = {key: facts[key] for key in ("selected features", "all features", "gain")}
        yield Text(" ".join(notes))
        if rows:
            yield Sheet("Other models", pd.DataFrame(rows), is_prose=True)

    def _warnings(self) -> Iterable[Part]:
        return map(
            Text, self._notices or ["There were none. That does not prove that the table has no leak."]
        )


def _with_intervals(frame: pd.DataFrame) -> pd.Series:
    """From a value and the two ends of its interval."""
    texts = (
        f"{value:.3g}" + f" ({low:.3g} to {high:.3g})" * bool(high >= low)
        for value, low, high in frame.to_numpy()
    )
    return pd.Series(texts, frame.index)


def _cost_texts(space: Space) -> list[str]:
    """Of each column."""
    assert space.costs is not None
    costs, sizes = space.costs.per_unit(space.units), np.bincount(space.units)
    is_shared = (costs.members[costs.members.sum(axis=1) > 1].any(axis=0)) | (sizes > 1)
    return [f"{costs.alone[unit]:g}" + ", shared" * bool(is_shared[unit]) for unit in space.units]
