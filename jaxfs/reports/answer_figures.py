"""The figures of one selection's report. Each is narrow enough to be read on a phone."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter
from sklearn.metrics import roc_auc_score, roc_curve

from jaxfs.evidence.calibration import kaplan_meier
from jaxfs.reports.figures import ACCENT_COLOUR, UNSEEN_COLOUR, label_of

_WIDTH, _MOST_CURVES, _MOST_POINTS = 4.4, 8, 1500


def scores(frame: pd.DataFrame, scoring: str) -> Figure:
    """From a row of `score`, `low` and `high` for each thing that was scored."""
    figure, ax = _figure(0.9 + 0.4 * len(frame))
    for place, (_, row) in enumerate(frame.iterrows()):
        colour = "0.4" if place else UNSEEN_COLOUR
        ax.plot([row.low, row.high], [place, place], color=colour, linewidth=2)
        ax.plot(row.score, place, "o", color=colour)
    ax.set_yticks(range(len(frame)), list(map(label_of, frame.index)))
    ax.set(ylim=(len(frame) - 0.5, -0.5), xlabel=label_of(scoring))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.tick_params(axis="y", length=0)
    return figure


def by_limit(curve: pd.DataFrame, size: float, score: float, scoring: str, limit: str) -> Figure:
    """By features or cost. The last row is all features, and `size` and `score` are the selector's."""
    figure, ax = _figure(3.2)
    some, everything = curve.iloc[:-1], curve.iloc[-1]
    ax.fill_between(
        some.index, some.low, some.high, color=UNSEEN_COLOUR, alpha=0.15, lw=0, label="95% interval"
    )
    ax.plot(some.index, some.test_score, ".-", color=UNSEEN_COLOUR)
    ax.axhline(everything.test_score, color="0.4", linestyle=":", label="all features")
    ax.plot(size, score, "*", color=ACCENT_COLOUR, markersize=12, label="the selector's own choice")
    if some.index[-1] > 12 * some.index[0] > 0:
        ax.set_xscale("log")
        ax.set_xticks(some.index)
        ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=f"{limit}, at most", ylabel=label_of(scoring))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def roc(truth: pd.Series, probabilities: dict[object, pd.Series]) -> Figure:
    """A curve for each of the commonest classes against the rest."""
    figure, ax = _figure(3.8)
    for label in sorted(probabilities, key=lambda label: -np.sum(truth == label))[:_MOST_CURVES]:
        member, shares = (truth == label).to_numpy(), probabilities[label]
        false, true, _ = roc_curve(member, shares)
        ax.plot(false, true, label=f"{label_of(label, 24)} (area {roc_auc_score(member, shares):.3f})")
    ax.plot([0, 1], [0, 1], ":", color="0.6")
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return figure


def residuals(truth: pd.Series, predicted: pd.Series, target: str) -> Figure:
    figure, ax = _figure(3.2)
    rows = np.random.default_rng(0).permutation(len(truth))[:_MOST_POINTS]
    x, y = predicted.to_numpy()[rows], truth.to_numpy()[rows]
    ax.plot(x, y - x, ".", color=UNSEEN_COLOUR, alpha=0.45, markersize=4)
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.set(xlabel=f"predicted {label_of(target)}", ylabel="true minus predicted")
    return figure


def survival(time: pd.Series, event: pd.Series, groups: np.ndarray) -> Figure:
    figure, ax = _figure(3.2)
    names = {1: ["all"], 2: ["lower", "higher"]}.get(groups.max() + 1, ["low", "middle", "high"])
    for group, (name, colour) in enumerate(zip(names, (UNSEEN_COLOUR, "0.45", ACCENT_COLOUR), strict=False)):
        rows = groups == group
        curve = kaplan_meier(time.to_numpy()[rows], event.to_numpy()[rows]).sf
        times = np.linspace(0, time[rows].max(), 300)
        ax.step(
            times, curve.evaluate(times), where="post", color=colour, label=f"{name} risk ({rows.sum()} rows)"
        )
    ax.set(xlabel="time", ylabel="share with no event yet", ylim=(0, 1.02))
    ax.legend(frameon=False, fontsize="small")
    return figure


def calibration(frame: pd.DataFrame) -> Figure:
    """From a row of `predicted`, `observed`, `low` and `high` for each group."""
    figure, ax = _figure(3.4)
    ax.vlines(frame.predicted, frame.low, frame.high, color=UNSEEN_COLOUR, alpha=0.5)
    ax.plot(frame.predicted, frame.observed, "o-", color=UNSEEN_COLOUR)
    top = min(1, 1.1 * frame[["predicted", "observed", "high"]].max(axis=None))
    ax.plot([0, top], [0, top], ":", color="0.6")
    ax.set(xlabel="predicted", ylabel="observed, with its 95% interval")
    return figure


def importances(shares: pd.Series) -> Figure:
    figure, ax = _figure(0.7 + 0.22 * len(shares))
    ax.bar_label(ax.barh(range(len(shares)), 100 * shares, color=UNSEEN_COLOUR), fmt="%.0f%%", padding=3)
    ax.set_yticks(range(len(shares)), [label_of(name, 24) for name in shares.index])
    ax.set(ylim=(len(shares) - 0.5, -0.5), xlabel="share of the importance, %")
    ax.tick_params(axis="y", length=0)
    return figure


def effects(curves: dict[str, pd.DataFrame], output: str) -> Figure:
    """A panel for each feature, with a line for each column of its frame."""
    n_rows, n_lines = (len(curves) + 1) // 2, next(iter(curves.values())).shape[1]
    figure = Figure((_WIDTH, 0.2 + 1.6 * n_rows + 0.4 * (n_lines > 1)), layout="constrained")
    axes = figure.subplots(n_rows, min(2, len(curves)), sharey=True, squeeze=False).ravel()
    for ax, (name, curve) in zip(axes, curves.items(), strict=False):
        if curve.index.dtype.kind == "f":
            lines = ax.plot(curve.index, curve)
            ax.xaxis.set_major_locator(MaxNLocator(3))
        else:
            lines = ax.plot(curve.to_numpy(), "o")
            ax.set_xticks(range(len(curve)), [label_of(each, 10) for each in curve.index], rotation=30)
            ax.set_xlim(-0.5, len(curve) - 0.5)
        ax.set_xlabel(label_of(name, 24))
    for ax in axes[len(curves) :]:
        ax.remove()
    figure.supylabel(label_of(output), fontsize="medium")
    if n_lines > 1:
        names = [label_of(each.partition("_")[2], 18) for each in curve]
        figure.legend(lines, names, loc="outside upper center", ncols=2, frameon=False)
    return figure


def _figure(height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()
