"""A study's runs, aggregated for each table and algorithm. `Results` and the report both read these."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from jaxfs.core.checks import check_name
from jaxfs.studies.folder import Document
from jaxfs.studies.statistics import Comparison, compare

_OF_TEST = (
    "test_score",
    "test_accuracy",
    "test_balanced_accuracy",
    "test_sensitivity",
    "test_specificity",
    "test_auroc",
    "test_r2",
    "test_rmse",
    "test_mae",
    "test_concordance",
    "test_fisher_score",
)
_SIZES, _COSTS = ("n_selected", "feature_ratio", "cost"), ("n_evaluations", "seconds", "compile_seconds")
MEASURES = (
    *_OF_TEST,
    *_SIZES,
    "search_score",
    "fitness",
    "gap",
    "hypervolume",
    "igd",
    "stability",
    "exploration",
    *_COSTS,
)
LOWER_IS_BETTER = {"test_rmse", "test_mae", *_SIZES, "fitness", "gap", "igd", *_COSTS}
_HEADINGS = {
    "test_score": "on unseen rows",
    "search_score": "on guiding rows",
    "feature_ratio": "share of features",
    "seconds": "seconds a split",
}


@dataclass(frozen=True, eq=False)
class Findings:
    runs: pd.DataFrame  # of all models
    manifest: Document
    model: str | None = None  # the one to aggregate; by default the first

    @cached_property
    def comparable(self) -> pd.DataFrame:
        """The model's runs, of the algorithms that have finished all of a table's splits."""
        model = self.manifest["models"][0] if self.model is None else self.model
        check_name("model", model, self.manifest["models"])
        runs = self.runs[self.runs.model == model]
        n_splits = {cell["table"]: cell["split"] + 1 for cell in self.manifest["cells"]}
        n_finished = runs.groupby(["table", "algorithm"]).split.transform("nunique")
        return runs[n_finished == runs.table.map(n_splits)]

    def names(self, kind: str) -> pd.Index:
        """Of each "table" or "algorithm", in the study's order."""
        return pd.Index([each["name"] for each in self.manifest[f"{kind}s"]], name=kind)

    def table(self, measure: str = "test_score", statistic: str = "mean") -> pd.DataFrame:
        check_name("measure", measure, MEASURES)
        check_name("statistic", statistic, ("mean", "std", "min", "max", "median"))
        frame = self.comparable.groupby(["table", "algorithm"])[measure].agg(statistic).unstack()
        frame = frame.reindex(index=self.names("table"), columns=self.names("algorithm"))
        return frame.dropna(how="all").dropna(how="all", axis=1)

    def comparison(self, measure: str = "test_score", fewest_tables: int = 1) -> Comparison | None:
        """None unless two algorithms or more all have the measure on so many tables."""
        scores = self.table(measure).dropna()
        if len(scores) < fewest_tables or scores.shape[1] < 2:
            return None
        return compare(scores, higher_is_better=measure not in LOWER_IS_BETTER)

    def summary(self) -> pd.DataFrame:
        scores, runs = self.table().dropna(), self.runs
        kinds = runs[runs.table.isin(scores.index)].drop_duplicates("table").test_scoring.mode()
        alike = runs[runs.test_scoring.isin(kinds[:1])]
        search_scores = alike.search_score.where(alike.search_scoring == alike.test_scoring)
        of_alike = replace(self, runs=alike.assign(search_score=search_scores))
        means = {name: of_alike.table(each).reindex_like(scores).mean() for each, name in _HEADINGS.items()}
        ranks = found.ranks if (found := self.comparison()) else float("nan")
        return pd.DataFrame({"rank": ranks, **means}).sort_values("rank", kind="stable")
