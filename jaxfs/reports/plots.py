"""Plots of a search. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

if TYPE_CHECKING:
    from jaxfs.driver.result import Result

_MAX_BARS, _MAX_LABEL = 25, 40


def convergence(result: "Result", ax: Axes | None) -> Axes:
    ax = _axes(ax)
    if len(result.runs) > 1:
        for run in result.runs:
            others = ax.step(run.history_evaluations, run.history, where="post", color="0.8", linewidth=0.8)
        others[0].set_label(f"all {len(result.runs)} runs")
    marker = "o" if len(result.history) == 1 else None
    ax.step(result.history_evaluations, result.history, where="post", marker=marker, label="best run")
    ax.set(xlabel="evaluations", ylabel="best score so far (lower is better)")
    ax.set_title(f"Convergence of {result.algorithm}", parse_math=False)
    if len(result.runs) > 1:
        ax.legend()
    return ax


def front(result: "Result", ax: Axes | None) -> Axes:
    ax, label = _axes(ax), "error on the rows that guided the search"
    if result.cost is not None:
        pareto = result.pareto_front
        ax.step(pareto.costs, pareto.errors, ".-", where="post", label="best up to that cost")
        ax.plot(result.cost, result.error, "*", markersize=14, label="chosen")
        ax.set(xlabel="cost", ylabel=label, title="Error against cost")
        ax.legend()
        return ax
    sizes, errors = list(result.front), np.array([subset.error for subset in result.front.packed.values()])
    ax.plot(sizes, errors, ".", color="0.6", label="best seen of each size")
    ax.step(sizes, np.fmin.accumulate(errors), where="post", label="best up to that size")
    ax.plot(result.mask.sum(), result.error, "*", markersize=14, label="chosen")
    if sizes[-1] > 100 * sizes[0]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="features", ylabel=label, title="Error against size")
    ax.legend()
    return ax


def frequency(shares: pd.Series, of_what: str, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    chosen = shares[shares > 0].sort_values(ascending=False, kind="stable")
    shown = chosen.iloc[:_MAX_BARS]
    labels = [name if len(name) <= _MAX_LABEL else f"{name[: _MAX_LABEL - 1]}…" for name in shown.index]
    ax.barh(range(len(shown)), shown.to_numpy())
    ax.set_yticks(range(len(shown)), labels, fontsize="small", parse_math=False)
    cut = f": the top {len(shown)} of {len(chosen)}" if len(shown) < len(chosen) else ""
    ax.set(xlim=(0, 1), ylim=(len(shown), -1), xlabel=f"share of {of_what}")
    ax.set_title(f"Selection frequency{cut}")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
