"""Plots of a search. Each draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxfs.core.evaluator import Mask
from jaxfs.driver.front import Front
from jaxfs.driver.pareto import ParetoFront

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BARS, _MAX_LABEL = 25, 40


def convergence(
    curves: list[tuple[np.ndarray, np.ndarray]], best: int, algorithm: str, ax: Axes | None
) -> Axes:
    """From each run's evaluations and history."""
    ax, marker = _axes(ax), "o" if len(curves[best][0]) == 1 else None
    if len(curves) > 1:
        for curve in curves:
            (line,) = ax.step(*curve, where="post", color="0.8", linewidth=0.8)
        line.set_label(f"all {len(curves)} runs")
    ax.step(*curves[best], where="post", marker=marker, label="best run")
    ax.set(xlabel="evaluations", ylabel="best score so far (lower is better)")
    ax.set_title(f"Convergence of {algorithm}", parse_math=False)
    if len(curves) > 1:
        ax.legend()
    return ax


def front(subsets: Front, mask: Mask, error: float, ax: Axes | None) -> Axes:
    ax, label = _axes(ax), "error on the rows that guided the search"
    if subsets.costs is not None:
        pareto = ParetoFront(subsets)
        ax.step(pareto.costs, pareto.errors, ".-", where="post", label="best up to that cost")
        ax.plot(subsets.costs.of(mask), error, "*", markersize=14, label="chosen")
        ax.set(xlabel="cost", ylabel=label, title="Error against cost")
        ax.legend()
        return ax
    sizes, errors = list(subsets), np.array([subset.error for subset in subsets.packed.values()])
    ax.plot(sizes, errors, ".", color="0.6", label="best seen of each size")
    ax.step(sizes, np.fmin.accumulate(errors), where="post", label="best up to that size")
    ax.plot(mask.sum(), error, "*", markersize=14, label="chosen")
    if sizes[-1] > 100 * sizes[0]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        ax.locator_params("x", integer=True)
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
    from matplotlib import pyplot  # which is slow to import

    return pyplot.subplots(layout="constrained")[1]
