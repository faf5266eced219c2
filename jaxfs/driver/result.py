"""What a search found."""

import html
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.core.checks import check_count
from jaxfs.driver import plots, result_file
from jaxfs.driver.front import Front, Subset, rank_features
from jaxfs.driver.pareto import ParetoFront
from jaxfs.migrations import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Stored):
    """The best run of a search. `runs` holds one such result for each run.

    `fitness`, `error` and `search_score` come from the rows that guided the search, so they flatter the
    subset. They are no estimate of accuracy on new rows.

    Attributes
    ----------
    mask : bool[D]
        The chosen columns.
    fitness, error : float
        The objective's, of that subset.
    search_score : float or None
        `error` as the score named by `scoring`.
    history : float array
        The best so far of what the search minimises, after each iteration.
    history_evaluations : int array
        The evaluations spent at each entry of `history`.
    n_evaluations : int
        The masks proposed, repeats too.
    n_computed : int
        Those that were scored rather than looked up.
    n_extra_evaluations : int
        The masks scored outside the budget, for rankings and rescoring.
    stop_reason : str
        "max_evaluations", "max_time", "patience", "callback", "interrupted", "finished" or "running".
    front : mapping
        The best subset of each size, over all runs.
    pareto_front : sequence
        The subsets that no other beats in both error and size, or cost. It has `knee()`, `within(max_cost)`,
        `hypervolume()` and `to_frame()`.
    cost : float or None
        Of the chosen columns, if the search had `feature_costs`.
    feature_names : tuple of str
        Of all the columns.
    algorithm : str
        The name that was asked for.
    fallback : str or None
        The algorithm that ran in its place: for "auto", "memetic" on a function and "best_first" on a filter.
    settings : dict
        The algorithm's.
    seed : int
        As `random_state`, it repeats the search.
    task, scoring, validation : str or None
        The objective's. A plain function has none.
    guide : str or None
        In words, what the search went by, which may be a smoother score with penalties.
    n_rows : int or None
        The most rows that the choice drew on: of a long table, maybe a sample.
    n_screened_out : int
        The columns of a large sparse table that were set aside before the search.
    search_validation, n_search_rows : str and int, or None
        `validation` and `n_rows` of the search itself, if its best subsets were then compared on more rows.
    order : int[D] or None
        Each column's place, from 0, in `auto`'s own ranking or else by its correlation with the target.
    tuned : dict or None
        The objective's options that were picked with the subset, such as `{"n_neighbors": 3}`.
    seconds : float
        Of the whole search, compiling included.

    Examples
    --------
    >>> import jaxfs
    >>> result = jaxfs.search(jaxfs.CFS().prepare(*jaxfs.read_table("iris")))
    >>> result.algorithm, result.fallback, result.selected
    ('auto', 'best_first', ['petal length (cm)', 'petal width (cm)'])
    """

    mask: Bool[np.ndarray, " d"]
    fitness: float
    error: float
    search_score: float | None
    history: Float[np.ndarray, " steps"]
    history_evaluations: Int[np.ndarray, " steps"]
    n_evaluations: int
    n_computed: int
    n_extra_evaluations: int
    stop_reason: str
    front: Front
    feature_names: tuple[str, ...]
    algorithm: str
    fallback: str | None = None
    settings: dict[str, Any]
    seed: int
    task: str | None
    scoring: str | None
    validation: str | None
    guide: str | None = None
    n_rows: int | None = None
    n_screened_out: int = 0
    seconds: float
    order: Int[np.ndarray, " d"] | None = None
    search_validation: str | None = None
    n_search_rows: int | None = None
    tuned: dict[str, Any] | None = None
    _runs: tuple["Result", ...] = field(default=())

    @property
    def runs(self) -> tuple["Result", ...]:
        return self._runs or (self,)

    @property
    def selected(self) -> list[str]:
        """The names of the chosen columns, in the table's order."""
        return [self.feature_names[j] for j in np.flatnonzero(self.mask)]

    @property
    def ranking(self) -> Int[np.ndarray, " d"]:
        """1 for the chosen columns, then 2, 3 and so on by how many subsets of the fronts hold them.

        Ties go by `auto`'s own ranking, or else by each column's correlation with the target.
        """
        return rank_features(self.mask, self._share_of_fronts(), self.order)

    @property
    def strict_ranking(self) -> Int[np.ndarray, " d"]:
        """The ranking, with no tie among the chosen columns."""
        return rank_features(np.zeros_like(self.mask), self._share_of_fronts() + 2 * self.mask, self.order)

    @property
    def cost(self) -> float | None:
        return None if self.front.costs is None else float(self.front.costs.of(self.mask))

    @property
    def pareto_front(self) -> ParetoFront:
        return ParetoFront(self.front)

    @property
    def algorithm_run(self) -> str:
        """`algorithm`, with any `fallback`."""
        return self.algorithm + (f" (which ran {self.fallback})" if self.fallback else "")

    def with_subset(self, subset: Subset | int) -> "Result":
        """This result with another subset that the search saw as its choice.

        Parameters
        ----------
        subset : subset or int
            One of `front` or `pareto_front`, or a number of columns for the best subset of at most so many.
        """
        if not isinstance(subset, Subset):
            subset = self.front.best(check_count("The size of the subset", subset))
        seen = (
            each
            for each in (*self.front.values(), *self.pareto_front)
            if np.array_equal(each.mask, subset.mask)
        )
        if (own := next(seen, None)) is None:
            raise ValueError("The subset is not of this result's front or pareto_front.")
        score = None if self.search_score is None else self.search_score + self.error - own.error
        changed = replace(self, mask=own.mask, error=own.error, fitness=own.fitness, search_score=score)
        changed = changed if np.array_equal(own.mask, self.mask) else replace(changed, tuned=None)
        if self.n_search_rows:  # the front's scores are the search's
            changed = replace(changed, validation=self.search_validation, n_rows=self.n_search_rows)
        if not self._runs:
            return changed
        runs, best = list(self._runs), self._best_run()
        runs[best] = replace(changed, front=runs[best].front, _runs=())
        return replace(changed, _runs=tuple(runs))

    def to_frame(self) -> pd.DataFrame:
        """One row for each feature, in the table's order."""
        columns = {
            "selected": self.mask,
            "rank": self.ranking,
            "share_of_runs": np.mean([run.mask for run in self.runs], axis=0),
            "share_of_front": self._share_of_fronts(),
        }
        return pd.DataFrame(columns, pd.Index(self.feature_names, name="feature"))

    def plot_convergence(self, ax: "Axes | None" = None) -> "Axes":
        """Each run's `history` against the evaluations spent.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure. They are returned.
        """
        return plots.convergence(
            [(run.history_evaluations, run.history) for run in self.runs],
            self._best_run(),
            self.algorithm,
            ax,
        )

    def plot_front(self, ax: "Axes | None" = None) -> "Axes":
        """Error against size, or against cost if the search had `feature_costs`.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure. They are returned.
        """
        return plots.front(self.front, self.mask, self.error, ax)

    def plot_frequency(self, ax: "Axes | None" = None) -> "Axes":
        """The share of runs that chose each feature; for one run, the share of the front's subsets.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure. They are returned.
        """
        if len(self.runs) > 1:
            return plots.frequency(self.to_frame()["share_of_runs"], "runs", ax)
        return plots.frequency(self.to_frame()["share_of_front"], "the front's subsets", ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `Result.load` opens, in this release and in every later one.

        Parameters
        ----------
        path : path
            Of the file.

        Notes
        -----
        `result.save(path)` writes JSON, and `jaxfs.Result.load(path)` opens it, in every later release too.
        The file has `"format": "jaxfs.result"`, `"version": 2`, the fields that all runs share, and a list of
        `runs`. A run gives its subset as column positions, and the masks of its front as Base64 of
        `numpy.packbits`. Infinity is `"inf"`. With costs, it also has each column's `costs`, the
        `shared_costs`, and each run's `front_by_cost`.
        """
        result_file.write(Path(path), [vars(run) for run in self.runs], self._best_run())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Result":
        """Open what `save` wrote.

        Parameters
        ----------
        path : path
            Of the file.
        """
        runs, best = result_file.read(Path(path))
        return cls.of_runs([cls(**fields) for fields in runs], best)

    @staticmethod
    def of_runs(runs: list["Result"], best: int | None = None) -> "Result":
        """The `best` run, by default the fittest and then the smallest, carrying all of them.

        Parameters
        ----------
        runs : list of Result
            Of one search.
        best : int, optional
            A position in `runs`.
        """
        if len(runs) == 1:
            return runs[0]
        chosen = min(runs, key=lambda run: (run.fitness, run.mask.sum())) if best is None else runs[best]
        return replace(chosen, front=Front.merged([run.front for run in runs]), _runs=tuple(runs))

    def __repr__(self) -> str:
        title, facts = self._summary()
        return "\n".join([title, *(f"  {label:<14}{value}" for label, value in facts.items())])

    def _repr_html_(self) -> str:
        title, facts = self._summary()
        table = pd.Series(facts).to_frame().to_html(header=False)
        # The class keeps a notebook from reading the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b>{table}</div>'

    def _summary(self) -> tuple[str, dict[str, str]]:
        selected, n_runs = self.selected, len(self.runs)
        more = f" and {len(selected) - _NAMES_SHOWN} more" if len(selected) > _NAMES_SHOWN else ""
        facts = {"selected": ", ".join(map(repr, selected[:_NAMES_SHOWN])) + more}
        if self.front.costs is not None:
            facts["cost"] = f"{self.cost:g} of {self.front.costs.total:g}"
        facts |= {name: str(value) for name, value in (self.tuned or {}).items()}
        if self.search_score is not None:
            facts["search score"] = (
                f"{self.search_score:.4g} ({self.scoring} by {self.validation}; "
                "these rows guided the search, so it is no estimate for new ones)"
            )
        if self.n_rows is not None:
            facts["rows used"] = f"{self.n_rows:,}"
        if self.n_screened_out:
            facts["screening"] = f"{self.n_screened_out:,} columns were set aside by their correlation with y"
        facts["fitness"] = f"{self.fitness:.4g}" + (f", the best of {n_runs} runs" if n_runs > 1 else "")
        facts["evaluations"] = f"{self.n_evaluations} in {self.seconds:.1f} s ({self.stop_reason})"
        return f"Result of {self.algorithm_run}: {len(selected)} of {len(self.mask)} features", facts

    def _best_run(self) -> int:
        compared = "mask", "history", "n_computed"  # by value, since a pickle may not keep identity
        is_best = [
            all(np.array_equal(vars(run)[name], vars(self)[name]) for name in compared) for run in self.runs
        ]
        return is_best.index(True)

    def _share_of_fronts(self) -> Float[np.ndarray, " d"]:
        return np.mean([run.front.shares() for run in self.runs], axis=0)
