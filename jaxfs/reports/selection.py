"""`write_report`: one page on a selection, for whoever must judge it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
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
from jaxfs.evidence.other_models import with_other_models
from jaxfs.evidence.selection import Selection
from jaxfs.reports import answer_figures as figures
from jaxfs.reports.effects import Effects
from jaxfs.reports.figures import picture
from jaxfs.reports.methods_text import methods, positive_label
from jaxfs.reports.page import Answer, Page, Part, Section, Text
from jaxfs.reports.predictions import predictions
from jaxfs.reports.sheets import Sheet
from jaxfs.reports.summary import how_good, what_to_doubt, which_features
from jaxfs.selection.procedure import Procedure

_MOST_LISTED, _MOST_ALTERNATIVES, _MOST_BARS, _MOST_PANELS, _MOST_LINES = 200, 5, 20, 6, 4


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

    Notes
    -----
    For the default, the curve by size is that of the kernel ridge alone, since the ensemble would take too
    long at every size. For any other objective, the page also scores each fold's subset under a linear and a
    boosted model. Those are left out, with the reason, above 25 folds or 33 million cells, and boosting above
    5,000 columns (counted once for each of three or more classes).

    Importances and effects are those of the final model on up to 200 rows, and are left out above 200
    features.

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
            "Importance and effects": self._effects(),
            "Coefficients": self._coefficients(),
            "Score on unseen rows": self._scores(),
            "Cost": self._cost(),
            "Score by number of features": self._by_size(),
            "Predictions on unseen rows": predictions(self.selection),
            "Other models": self._other_models(),
            "Warnings": self._warnings(),
            "Methods": map(Text, methods(self.selection, self.model)),
        }
        filled = {name: [Section(None, parts)] for name, each in chapters.items() if (parts := list(each))}
        title = f"Features that predict {', '.join(self.selection.dataset.target_names)}" + (
            f" in {self.source}" if self.source else ""
        )
        summary = [self._which(), how_good(self.assessment), what_to_doubt(self._notices)]
        Page(title, [], [], filled, summary).write(path)

    def _which(self) -> Answer:
        names = np.array(self.assessment.feature_names)[self.selection.choice.mask].tolist()
        ranked = names if self._importances is None else list(self._importances.index)
        return which_features(self.selection, ranked)

    @cached_property
    def _dependence(self) -> Effects | None:
        if self.model is None or len(self.model.features) > _MOST_LISTED:
            return None
        return Effects(self.model, self.selection.dataset.columns(self.selection.choice.mask))

    @cached_property
    def _importances(self) -> pd.Series | None:
        return self._dependence and self._dependence.importances().sort_values(ascending=False, kind="stable")

    def _effects(self) -> Iterator[Part]:
        if self._dependence is None or (shares := self._importances) is None:
            return
        yield Text(
            "A feature's importance is how far the final model's predictions move when its values are "
            "shuffled. The panels show the mean prediction as one feature varies and the others stay as they "
            "are. Both describe the model, and neither shows a cause."
        )
        yield picture("Importance of each feature", figures.importances, shares.head(_MOST_BARS))
        scorer = self.selection.procedure.scorer
        target = scorer.dataset.target
        curves = {name: self._dependence.partial_dependence(name) for name in shares.index[:_MOST_PANELS]}
        if not (curves := {name: curve for name, curve in curves.items() if not curve.empty}):
            return
        outputs = next(iter(curves.values())).columns
        if outputs[0].startswith("probability"):
            shown, label = list(outputs[:_MOST_LINES]), "probability"
            if len(target.classes) == 2:
                shown, label = (
                    [f"probability_{positive_label(scorer)}"],
                    f"probability of {positive_label(scorer)}",
                )
        elif target.classes:
            return
        else:  # several targets may differ in unit, so the first is shown
            shown, label = [outputs[0]], f"predicted {self.selection.dataset.target_names[0]}"
        label = label if target.events is None else "log of the relative risk"
        curves = {name: curve[shown] for name, curve in curves.items()}
        yield picture("Effect of each feature", figures.effects, curves, label)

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
            "The selection was repeated in each fold of the cross-validation. The table counts the folds "
            "that agree.",
            self.selection.procedure.space,
        )
        frame["folds"] = frame.folds.mask(space.columns(space.kept)[mask][order], "forced")
        if space.costs:
            frame["cost"] = np.array(_cost_texts(space))[mask][order]
        try:
            swaps = alternatives(self.selection.procedure, self.selection.choice)
            shown = swaps.stand_in.where(~swaps.is_chosen, swaps.stand_in + " (also chosen)")
            frame["alternatives"] = [
                listing(shown[swaps.feature == name], _MOST_ALTERNATIVES, str) or "none"
                for name in frame.index
            ]
            note += " An alternative can replace the feature at no measurable loss, so folds may pick either."
        except ValueError as error:
            note += f" No alternatives could be looked for: {error}"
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
