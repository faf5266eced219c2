"""Figures that compare algorithms, and any figure as SVG for a page. Its text stays text."""

import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxfs._utils.text import printable

Styles = dict[str, dict]  # each algorithm's line, the same in every figure

_SETTINGS: dict = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxfs",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_FEATURES, _LONGEST_LABEL, _LEGEND_ROWS = 20, 36, 18
UNSEEN_COLOUR, ACCENT_COLOUR = "#1f5fa8", "#d9620f"


class Picture(NamedTuple):
    title: str
    svg: str

    def files(self) -> dict[str, str]:
        return {".svg": self.svg}


def picture(title: str, draw: Callable[..., Figure], *arguments: object) -> Picture:
    """Of `draw(*arguments)`, which is called under the reports' Matplotlib settings."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(), io.StringIO() as text:
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's browser supplies the font
        draw(*arguments).savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        return Picture(title, text.getvalue())


def styles_of(algorithms: Iterable[str], baselines: Styles) -> Styles:
    colours = [matplotlib.colormaps["tab10"](i) for i in (0, 1, 2, 3, 4, 5, 6, 8, 9)]  # grey is for baselines
    lines = cycle({"color": c, "linestyle": dashes} for dashes in ("-", "--", "-.", ":") for c in colours)
    return {name: baselines.get(name) or next(lines) for name in algorithms}


def critical_difference(ranks: pd.Series, difference: float) -> Figure:
    """Demšar's (2006) diagram of sorted mean ranks. A bar joins those within `difference` of each other."""
    m, reach = len(ranks), np.searchsorted(ranks, ranks + difference, side="right") - 1
    bars = [(i, last) for i, last in enumerate(reach) if last > i and (i == 0 or last > reach[i - 1])]
    first_line, half = 0.8 + 0.35 * len(bars), (m + 1) // 2
    figure = Figure((9, 1.1 + 0.24 * (first_line + half)), layout="constrained")
    ax = figure.add_subplot(xlim=(1, m), ylim=(first_line + half, 0), yticks=[])
    ax.spines[:].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.xaxis.tick_top()
    ax.set_xticks(range(1, m + 1, 1 + m // 25))
    ax.set_title(f"Mean rank on unseen rows (1 is best). The critical difference is {difference:.2f}.")
    for place, (name, rank) in enumerate(ranks.items()):
        edge, row, side, shift = (1, place, "right", -4) if place < half else (m, m - 1 - place, "left", 4)
        depth, text = first_line + row, f"{label_of(name)}  {rank:.2f}"
        ax.plot([rank, rank, edge], [0, depth, depth], color="0.45", linewidth=0.8, clip_on=False)
        ax.annotate(text, (edge, depth), (shift, 0), ha=side, va="center", textcoords="offset points")
    for level, ends in enumerate(bars):
        ax.plot(ranks.iloc[list(ends)], [0.4 + 0.35 * level] * 2, color="black", linewidth=3, clip_on=False)
    return figure


def radar(values: pd.DataFrame, styles: Styles, title: str, limits: tuple[float, float]) -> Figure:
    """A spoke for each row and a ring for each column. `limits` are the values at the centre and the rim."""
    figure = Figure((6.3, 5.2), layout="constrained")
    ax = figure.add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    angles = np.linspace(0, 2 * np.pi, len(values) + 1)
    for name in values:
        ax.plot(
            angles, np.resize(values[name], len(angles)), marker=".", label=label_of(name), **styles[name]
        )
    ax.set_xticks(angles[:-1], list(map(label_of, values.index)), fontsize="small")
    for angle, label in zip(angles, ax.get_xticklabels(), strict=False):
        label.set(ha="center" if abs(np.sin(angle)) < 0.1 else "left" if angle < np.pi else "right")
    ax.set_ylim(*limits)
    ax.tick_params(axis="y", labelsize="x-small", colors="0.4")
    ax.set_title(title, pad=16)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def convergence(runs: pd.DataFrame, styles: Styles) -> Figure:
    """A panel for each objective: the mean over runs of the best fitness so far."""
    groups = runs[runs.n_evaluations.notna()].groupby("objective", sort=False)
    n_columns = 1 + groups.algorithm.nunique().max() // _LEGEND_ROWS
    figure = Figure((5.5 + 2.5 * n_columns, 3.6 * len(groups)), layout="constrained")
    for panel, (objective, its_runs) in enumerate(groups, 1):
        ax = figure.add_subplot(len(groups), 1, panel)
        for name, each in its_runs.groupby("algorithm", sort=False):
            _curve(ax, each, styles[name]).set_label(label_of(name))
        if (optimum := (its_runs.fitness - its_runs.gap).groupby(its_runs.split).mean()).notna().all():
            ax.axhline(optimum.mean(), color="black", linewidth=0.8, label="proven optimum")
        _zoom_past_the_start(ax, its_runs.n_evaluations.max())
        ax.set(xlabel="evaluations", ylabel="mean best fitness, on guiding rows")
        ax.set_title(f"Convergence under {label_of(objective, 80)}", loc="left")
        ax.legend(ncols=n_columns, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def diversity(curves: dict[str, np.ndarray], styles: Styles) -> Figure:
    """From each algorithm's mean diversity at evenly spaced shares of its evaluations."""
    figure = Figure((10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, curve in curves.items():
        spent = np.linspace(0, 100, len(curve))
        left.plot(spent, curve, label=label_of(name), linewidth=1.2, **styles[name])
        right.plot(spent, 100 * curve / (curve.max() or 1), linewidth=1.2, **styles[name])
    left.set(xlabel="% of the evaluations", ylabel="population diversity")
    right.set(xlabel="% of the evaluations", ylabel="% exploration", ylim=(0, 102))
    right.secondary_yaxis("right", (lambda share: 100 - share,) * 2).set_ylabel("% exploitation")
    figure.legend(loc="outside right upper", fontsize="small", frameon=False)
    return figure


def fronts(points: dict[str, np.ndarray], styles: Styles) -> Figure:
    """From each algorithm's shares of the columns and errors."""
    figure = Figure((8, 3.6), layout="constrained")
    ax = figure.add_subplot(xlabel="share of the features, or of their cost", ylabel="error on guiding rows")
    for name, front in points.items():
        ax.step(*front.T, where="post", marker=".", label=label_of(name), linewidth=1.2, **styles[name])
    ax.set_xscale("log" if min(front[:, 0].min() for front in points.values()) > 0 else "linear")
    ax.set_title("The best front of all runs, on the first split", loc="left")
    figure.legend(loc="outside right upper", fontsize="small", frameon=False)
    return figure


def box_plots(runs: pd.DataFrame) -> Figure:
    """The score on unseen rows, beside the one on guiding rows where that is the same kind of score."""
    groups, scoring = runs.groupby("algorithm", sort=False), runs.test_scoring.iloc[0]
    figure = Figure((max(8, 0.3 * len(groups)), 3.6), layout="constrained")
    ax, places = figure.add_subplot(ylabel=label_of(scoring)), np.arange(len(groups))
    alike = runs.search_score.where(runs.search_scoring == scoring)
    unseen = "unseen rows", runs.test_score, -0.18, UNSEEN_COLOUR
    guiding = "guiding rows (too high)", alike, 0.18, ACCENT_COLOUR
    for label, values, shift, colour in unseen, guiding:
        pens: dict = {f"{part}props": {"color": colour} for part in ("box", "whisker", "cap", "median")}
        data = [values[each.index].dropna() for _, each in groups]
        fliers = {"marker": ".", "markersize": 3, "markeredgecolor": colour}
        drawn = ax.boxplot(data, positions=places + shift, widths=0.3, flierprops=fliers, **pens)
        drawn["boxes"][0].set_label(label if values.notna().any() else None)
    _name_columns(ax, [name for name, _ in groups])
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    ax.set_title("Scores of all runs", loc="left")
    return figure


def frequencies(shares: pd.DataFrame) -> Figure:
    """From a frame of features by algorithms."""
    shown = shares.iloc[np.argsort(-shares.mean(axis=1).to_numpy(), kind="stable")[:_MOST_FEATURES]]
    figure = Figure((max(8, 3 + 0.25 * shown.shape[1]), 1.8 + 0.17 * len(shown)), layout="constrained")
    ax = figure.add_subplot()
    image = ax.imshow(shown, aspect="auto", cmap="Blues", vmin=0, vmax=1, interpolation="none")
    figure.colorbar(image, label="share of runs")
    ax.set_yticks(range(len(shown)), list(map(label_of, shown.index)), fontsize="small")
    _name_columns(ax, shown.columns)
    cut = f": the top {len(shown)} of {len(shares)}" if len(shown) < len(shares) else ""
    ax.set_title(f"Selection frequency{cut}", loc="left")
    return figure


def _curve(ax: Axes, runs: pd.DataFrame, style: dict) -> Line2D:
    """A point, for an algorithm that follows a surrogate score."""
    if not all(isinstance(history, list) and history for history in runs.history):
        return ax.plot(runs.n_evaluations.mean(), runs.fitness.mean(), "D", color=style["color"], ms=5)[0]
    evaluations = np.unique(np.concatenate([*runs.history_evaluations, [runs.n_evaluations.max()]]))
    evaluations = evaluations[evaluations >= max(spent[0] for spent in runs.history_evaluations)]
    best = [
        np.array(history)[np.searchsorted(spent, evaluations, side="right") - 1]
        for spent, history in zip(runs.history_evaluations, runs.history, strict=True)
    ]
    return ax.step(evaluations, np.mean(best, axis=0), where="post", linewidth=1.2, **style)[0]


def _zoom_past_the_start(ax: Axes, n_evaluations: float) -> None:
    """The first steps of a greedy search would flatten all other curves."""
    curves = [np.asarray(line.get_xydata()) for line in ax.lines]
    top = max(np.interp(n_evaluations / 30, *curve.T) for curve in curves)
    bottom = min(curve[:, 1].min() for curve in curves)
    if top > bottom:
        ax.set_ylim(bottom - 0.05 * (top - bottom), top + 0.05 * (top - bottom))


def _name_columns(ax: Axes, names: Sequence[str]) -> None:
    ax.set_xticks(range(len(names)), map(label_of, names), rotation=35, ha="right", rotation_mode="anchor")


def label_of(name: object, longest: int = _LONGEST_LABEL) -> str:
    """Matplotlib may leave a label out of a legend for its leading underscore."""
    text = printable(name)
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return f" {text}" if text.startswith("_") else text
