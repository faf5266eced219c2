"""The three answers at the top of a selection's report. Together they fit a phone's screen."""

import re
import textwrap

import numpy as np

from jaxfs.evidence.assessment import Assessment
from jaxfs.evidence.intervals import with_interval
from jaxfs.evidence.selection import Selection
from jaxfs.reports.figures import label_of
from jaxfs.reports.page import Answer

_MOST_NAMES, _MOST_WARNINGS, _LONGEST_WARNING = 10, 3, 200


def which_features(selection: Selection, ranked: list[str]) -> Answer:
    size, total = len(ranked), len(selection.choice.mask)
    heading = f"{size} of the {total} features {'was' if size == 1 else 'were'} chosen"
    if (search := selection.choice.search) and search.front.costs:
        heading += f", at a cost of {search.cost:g} out of {search.front.costs.total:g}"
    more = [f"and {size - _MOST_NAMES} more"] * (size > _MOST_NAMES)
    return Answer(heading, "Chosen features", [], [*map(label_of, ranked[:_MOST_NAMES]), *more])


def how_good(report: Assessment) -> Answer:
    score = with_interval(report.test_score, report.interval)
    sentences, (low, high) = (
        [f"With the chosen features, the {report.score_name} is {score}."],
        report.gain_interval,
    )
    if np.isfinite(report.all_features_score):
        outcome = "lower" if low > 0 else "higher" if high < 0 else "not measurably different"
        outcome = "" if np.isnan(low) else f", which is {outcome}"
        sentences.append(f"With all features it is {report.all_features_score:.3g}{outcome}.")
    if report.boosting_score is not None:
        sentences.append(f"Boosted trees on all features get {report.boosting_score:.3g}.")
    if report.naive_score is not None:
        sentences.append(f"A naive forecast, {report.naive_forecast}, gets {report.naive_score:.3g}.")
    if report.p_value is not None:
        sentences.append(f"Against chance, {report.p_value_text}.")
    return Answer("How good the model is on unseen rows", "Score on unseen rows", [" ".join(sentences)])


def what_to_doubt(notices: list[str]) -> Answer:
    """Each notice's first sentence says what happened, and its others how to change that."""
    shown = [textwrap.shorten(re.split(r"(?<=\.) (?=[A-Z])", each)[0], _LONGEST_WARNING) for each in notices]
    n_more = len(shown[_MOST_WARNINGS:])
    shown[_MOST_WARNINGS:] = [
        f"The section Warnings has {f'{n_more} more, and ' * bool(n_more)}the details."
    ] * bool(shown)
    nothing = ["No check found a reason to change the table or to doubt the score."]
    return Answer(
        "What was done to the data, and what to doubt", "Warnings", shown or nothing, (), bool(notices)
    )
