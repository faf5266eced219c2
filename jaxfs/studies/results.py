"""What a study found, read back from its folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from jaxfs.studies.behaviour import inverted_distances, stabilities
from jaxfs.studies.findings import LOWER_IS_BETTER, MEASURES, Findings
from jaxfs.studies.folder import Document, Folder
from jaxfs.studies.statistics import Comparison, compare

_KEY = ["table", "split", "algorithm"]
_OTHERS = ["objective", "test_scoring", "search_scoring", "selected", "history", "history_evaluations"]
_OTHERS += ["n_neighbors", "diversity", "front"]
_RECORDS = ["seed", "table_hash", "inputs", "versions"]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A study's results so far, as `run` and `load` return them.

    Attributes
    ----------
    folder : Path
        Where the study is stored.
    runs : DataFrame
        A row for each table, split, algorithm, run and model. Columns named test_... are from unseen rows.
        `search_score`, `fitness`, `gap`, `hypervolume` and `igd` are from the rows that guided the search, so
        they are optimistic.
    failures : DataFrame
        The table, split, algorithm, error and traceback of each cell that failed.
    missing : dict of str to str
        The tables that were not found, and where to get them.
    n_unfinished : int
        Cells that have neither finished nor failed.

    Examples
    --------
    >>> import tempfile
    >>> from jaxfs import studies
    >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
    >>> with tempfile.TemporaryDirectory() as out:
    ...     results = studies.run(study, out, report=False)
    >>> len(results.runs), len(results.failures), results.n_unfinished
    (6, 0, 0)
    """

    folder: Path
    runs: pd.DataFrame
    failures: pd.DataFrame
    missing: dict[str, str]
    n_unfinished: int
    _manifest: Document = field(kw_only=True)

    def table(
        self, measure: str = "test_score", statistic: str = "mean", *, model: str | None = None
    ) -> pd.DataFrame:
        """Aggregate a measure over splits and runs.

        Parameters
        ----------
        measure : str, default="test_score"
            A measure among the columns of `runs`, such as "test_auroc", "n_selected" or "seconds".
        statistic : {"mean", "std", "min", "max", "median"}, default="mean"
            How to aggregate it.
        model : str, optional
            The label of one of the study's `models`. By default the first.

        Returns
        -------
        DataFrame
            A row for each table and a column for each algorithm. It is NaN where a split is lacking.

        Examples
        --------
        >>> import tempfile
        >>> from jaxfs import studies
        >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
        >>> with tempfile.TemporaryDirectory() as out:
        ...     results = studies.run(study, out, report=False)
        >>> float(results.table("n_selected", "max").loc["iris", "all features"])
        4.0
        """
        return Findings(self.runs, self._manifest, model).table(measure, statistic)

    def compare(self, measure: str = "test_score", *, model: str | None = None) -> Comparison:
        """Rank and test the algorithms' means, over the tables on which every algorithm has one.

        Parameters
        ----------
        measure : str, default="test_score"
            As for `table`. Errors, sizes and times rank best when lowest.
        model : str, optional
            The label of one of the study's `models`. By default the first.

        Returns
        -------
        Comparison
            The mean ranks, and tests at the level 0.05.

        Examples
        --------
        >>> import tempfile
        >>> from jaxfs import studies
        >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
        >>> with tempfile.TemporaryDirectory() as out:
        ...     results = studies.run(study, out, report=False)
        >>> sorted(results.compare("n_selected").ranks.index)
        ['all features', 'ga', 'random']
        """
        scores = self.table(measure, model=model).dropna()
        return compare(scores, higher_is_better=measure not in LOWER_IS_BETTER)

    def summary(self, *, model: str | None = None) -> pd.DataFrame:
        """Summarise each algorithm, over the tables on which all have a score.

        Unlike scores are not averaged: the means are of the tables that have the commonest `test_scoring`,
        and a search's own score shows only if it is of that kind too.

        Parameters
        ----------
        model : str, optional
            The label of one of the study's `models`. By default the first.

        Returns
        -------
        DataFrame
            A row for each algorithm, best first: its mean rank, scores, share of features and seconds.

        Examples
        --------
        >>> import tempfile
        >>> from jaxfs import studies
        >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
        >>> with tempfile.TemporaryDirectory() as out:
        ...     results = studies.run(study, out, report=False)
        >>> list(results.summary().columns)
        ['rank', 'on unseen rows', 'on guiding rows', 'share of features', 'seconds a split']
        """
        return Findings(self.runs, self._manifest, model).summary()

    def write_report(self) -> Path:
        """Write report.html in the study's folder, and its tables and figures under report/.

        Returns
        -------
        Path
            The page.

        Examples
        --------
        >>> import tempfile
        >>> from jaxfs import studies
        >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
        >>> with tempfile.TemporaryDirectory() as out:
        ...     studies.run(study, out, report=False).write_report().name
        'report.html'
        """
        from jaxfs.studies.report import write_report  # which imports Matplotlib

        return write_report(
            self.folder, Findings(self.runs, self._manifest), self.failures, self.n_unfinished
        )

    def __repr__(self) -> str:
        counts = {"tables missing": len(self.missing), "cells failed": len(self.failures)}
        counts["cells unfinished"] = self.n_unfinished
        lacking = "".join(f"; {what}: {count}" for what, count in counts.items() if count)
        return f"<Results of {self._manifest['title']!r}: {len(self.runs)} rows{lacking}>"


def load(folder: str | os.PathLike[str]) -> Results:
    """Open a study's folder, finished or not, of this release or an earlier one.

    Parameters
    ----------
    folder : str or path
        What `run` was given as `out`. Neither the tables nor the study's own code are needed.

    Returns
    -------
    Results
        The cells that have finished or failed so far.

    Raises
    ------
    ValueError
        If the folder holds no study, a damaged one, or one in a later format.

    Examples
    --------
    >>> import tempfile
    >>> from jaxfs import studies
    >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
    >>> with tempfile.TemporaryDirectory() as out:
    ...     _ = studies.run(study, out, report=False)
    ...     studies.load(out)
    <Results of 'A study': 6 rows>
    """
    stored = Folder(Path(folder).expanduser())
    manifest, finished, failed = stored.manifest(), stored.finished(), stored.failed()
    cells = manifest["cells"]
    done = [cell for cell in cells if cell["name"] in finished]
    runs = _frame(stored, [cell for cell in done if not cell["is_optimum"]])
    optima = _frame(stored, [cell for cell in done if cell["is_optimum"]])
    errors = [stored.failure(cell["name"]) for cell in cells if cell["name"] in failed - finished]
    problem = ["table", "split", "objective"]
    best = runs[problem].merge(optima.drop_duplicates(problem), how="left", on=problem)
    runs["gap"] = runs.fitness - best.fitness
    runs["igd"] = inverted_distances(runs)
    runs["stability"] = stabilities(
        runs, {table["name"]: len(table["features"]) for table in manifest["tables"]}
    )
    failures = pd.DataFrame(errors, columns=[*_KEY, "error", "traceback"])
    n_unfinished = len(cells) - len(done) - len(errors)
    return Results(stored.path, runs, failures, manifest["missing"], n_unfinished, _manifest=manifest)


def _frame(stored: Folder, cells: list[Document]) -> pd.DataFrame:
    rows = [row for cell in cells for row in stored.rows(cell["name"])]
    frame = pd.DataFrame(rows, columns=[*_KEY, "run", "model", *MEASURES, *_OTHERS, *_RECORDS])
    return frame.astype(dict.fromkeys(MEASURES, float) | {"objective": object})
