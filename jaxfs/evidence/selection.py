"""`Selection`: the one account of a finished selection, which the terminal, JSON, report and `Model` read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Self

from jaxfs._utils.text import with_nulls
from jaxfs.data.dataset import Dataset
from jaxfs.evidence.assess import OuterFolds
from jaxfs.evidence.assessment import Assessment
from jaxfs.selection.procedure import Choice, Procedure


@dataclass(eq=False)
class Selection:
    procedure: Procedure
    choice: Choice  # from all rows
    folds: OuterFolds | None = None
    assessment: Assessment | None = None
    notices: list[str] = field(default_factory=list)
    _of_folds: Iterator[Choice] | None = None  # which an accelerator has made in the same batch

    @classmethod
    def made(cls, folds: OuterFolds, is_fitted: bool = False) -> Self:
        """Chosen from all rows, unless the selector has done that. It is still to be assessed."""
        procedure = folds.procedure
        choices = procedure.select(folds.trains if is_fitted else [procedure.dataset, *folds.trains])
        choice = procedure.fitted_choice() if is_fitted else next(choices)
        return cls(procedure, choice, folds, None, [*folds.notices, *choice.notices], choices)

    def assess(self, verbose: bool) -> Assessment:
        """If the permutations are interrupted, the assessment stands without them."""
        assert self.folds is not None
        self.assessment, notices = self.folds.assess(self._of_folds)
        self.notices += notices
        self.assessment = self.folds.with_permutations(self.assessment, verbose)
        return self.assessment

    @property
    def dataset(self) -> Dataset:
        return self.procedure.dataset

    @property
    def votes(self) -> list[str]:
        """For each chosen column, in how many of the outer folds it was chosen too."""
        assert self.assessment is not None
        masks = self.assessment.masks
        return [f"{count} of {len(masks)}" for count in masks.sum(axis=0)[self.choice.mask]]

    def summary(self) -> dict[str, object]:
        """For JSON, of a selector that searches."""
        dataset, result, report = self.dataset, self.choice.search, self.assessment
        assert result is not None
        return {
            "selected": result.selected,
            "cost": result.cost,
            "tuned": result.tuned,
            "n_rows": dataset.n_rows if dataset.kept is None else len(dataset.kept),
            "n_rows_used": result.n_rows,
            "n_features": len(dataset.names),
            "n_screened_out": result.n_screened_out,
            "target": dataset.target_names if len(dataset.target_names) > 1 else dataset.target_names[0],
            "task": result.task,
            "scoring": result.scoring if report is None else report.scoring,
            "search_scoring": result.scoring,
            "search_score": result.search_score,
            "test_score": report and report.test_score,
            "test_score_std": report and report.test_score_std,
            "all_features_score": report and report.all_features_score,
            "all_features_score_std": report and report.all_features_score_std,
            "boosting_score": report and report.boosting_score,
            "naive_score": report and report.naive_score,
            "naive_forecast": report and report.naive_forecast,
            "folds": report and tuple(map(with_nulls, report.by_fold.map(_plain).to_dict("records"))),
            "pos_label": report and report.pos_label,
            "stability": report and report.stability,
            "chance_stability": report and report.chance_stability,
            "verdict": report and report.verdict,
            "model": report and report.model,
            "test_score_interval": report and report.interval,
            "gain_interval": report and report.gain_interval,
            "p_value": report and report.p_value,
            "warnings": () if report is None else report.warnings,
            "algorithm": result.algorithm,
            "fallback": result.fallback,
            "n_evaluations": result.n_evaluations,
            "seed": result.seed,
        }


def _plain(cell: object) -> object:
    return cell if isinstance(cell, Real) else str(cell)
