"""A selector's search of one table: screening if it is large and sparse, and a race if it is long."""

from dataclasses import dataclass, replace

from jaxfs.core.algorithm import Method
from jaxfs.data.rows import Sample
from jaxfs.data.sparse import SparseTable
from jaxfs.data.splits import Rows
from jaxfs.driver.checkpoint import is_resuming
from jaxfs.driver.job import Job, SearchOptions, make_job
from jaxfs.driver.result import Result
from jaxfs.objectives import CFS, KNN, Consistency, Linear, Objective, Wrapper, evaluator_of, prepare_on_rows
from jaxfs.selection.samples import Samples
from jaxfs.selection.screening import Screening

_SCREENED = KNN, Linear, Wrapper, CFS, Consistency


@dataclass(frozen=True)
class Selection:
    job: Job
    screening: Screening | None

    @classmethod
    def of(
        cls,
        algorithm: str | Method,
        objective: Objective,
        options: SearchOptions,
        sample: Sample,
        seed: int,
        rows: Rows | None = None,
        table: SparseTable | None = None,
    ) -> "Selection":
        """Of these rows alone, or of all. A caller with many sets of rows gives X's sparse `table`."""
        table, screening = SparseTable.if_large(sample.X) if rows is None else table, None
        # A user's objective may know its columns by position. A checkpoint of release 0.1 has them all.
        if table and type(objective) in _SCREENED and not is_resuming(options, table.names):
            screening = Screening.of(table, sample, rows, objective, options)
            sample = sample._replace(X=screening.table(sample.X, objective))
            objective, options = screening.objective(objective), screening.options(options)
        samples = Samples.if_long(objective, sample, rows, seed)
        if samples is None or (evaluator := samples.first()) is None:
            evaluator = (
                evaluator_of(objective, sample, seed)
                if rows is None
                else prepare_on_rows(objective, sample, rows, seed)
            )
        job = make_job(evaluator, algorithm, options, seed)
        return cls(replace(job, larger_samples=samples.larger() if samples else ()), screening)

    def over_all_columns(self, result: Result) -> Result:
        return result if self.screening is None else self.screening.result(result)
