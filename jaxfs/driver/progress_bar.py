"""A search's progress, on standard error."""

import math
import sys
import warnings

from jaxfs.driver.job import Job

_LONG = 120  # seconds


def announce_duration(job: Job, budget: int) -> None:
    """For an evaluator that knows its speed: say how long the search may take, unasked if that is long."""
    each = job.problem.evaluator.seconds_per_mask
    if each is None:
        return
    n_masks = min(budget * job.n_all_runs, 2**job.problem.space.n_units)
    seconds = each * n_masks
    duration = f"{seconds:.0f} seconds" if seconds < _LONG else f"{seconds / 60:.0f} minutes"
    estimate = f"Scoring {n_masks} subsets may take about {duration}."
    if min(seconds, math.inf if job.max_time is None else job.max_time) > _LONG:
        warnings.warn(f"{estimate} Set n_jobs, max_evaluations or max_time to shorten it.", stacklevel=2)
    elif job.verbose:
        print(estimate, file=sys.stderr)


class ProgressBar:
    """Does nothing, and imports nothing, unless it is `shown`."""

    def __init__(self, label: str, total: int, shown: bool) -> None:
        self._display = None
        if shown:
            from rich import console, progress

            self._display = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=20),
                progress.MofNCompleteColumn(),
                progress.TextColumn("evaluations, best fitness {task.fields[fitness]}"),
                progress.TimeRemainingColumn(elapsed_when_finished=True),
                console=console.Console(stderr=True),
                redirect_stdout=False,
            )
            self._task = self._display.add_task(label, total=total, fitness="-")

    def __enter__(self) -> None:
        if self._display is not None:
            self._display.start()

    def update(self, spent: int, fitness: float) -> None:
        if self._display is not None:
            self._display.update(self._task, completed=spent, fitness=f"{fitness:.4g}")

    def __exit__(self, *error: object) -> None:
        if self._display is not None:
            self._display.stop()
