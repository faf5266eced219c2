"""A study's progress and time left, on standard error."""

import sys
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from time import perf_counter

from rich import progress
from rich.console import Console

from jaxfs._utils.text import printable
from jaxfs.studies.folder import Folder
from jaxfs.studies.plan import Cell

_SECONDS_BETWEEN_LINES = 30  # in a log or a notebook, where there is no bar
# A rough cost of an evaluation, in units of its fixed part, and of a cell's compiling in the same units.
_FEATURES_A_UNIT, _PRODUCTS_A_UNIT, _COMPILING = 500, 2e7, 1e5


class Progress:
    def __init__(self, cells: list[Cell], folder: Folder, shown: bool) -> None:
        self._folder, self._shown, self._n_cells = folder, shown, len(cells)
        finished = folder.finished()
        self._costs = {cell.name: _cost(cell) for cell in cells if cell.name not in finished}
        self._started, self._last_line = perf_counter(), -float("inf")
        columns = progress.BarColumn(20), progress.TextColumn("{task.description}", markup=False)
        self._bar = progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._task = self._bar.add_task("", total=self._n_cells)

    def bar(self) -> AbstractContextManager:
        """On a terminal, progress shows as a bar inside this block."""
        return self._bar if self._shown and sys.stderr.isatty() else nullcontext()

    def update(self, current: Cell | None = None) -> None:
        if not self._shown:
            return
        failed, now = self._folder.failed(), perf_counter()
        left = self._costs.keys() - self._folder.finished() - failed
        n_done = self._n_cells - len(left)
        line = f"{n_done} of {self._n_cells} cells" + f", {len(failed)} failed" * bool(failed)
        if not left:
            line += f", in {timedelta(seconds=round(now - self._started))}"
        elif len(left) < len(self._costs):
            to_do, total = sum(self._costs[name] for name in left), sum(self._costs.values())
            seconds_left = (now - self._started) * to_do / (total - to_do)
            line += f", about {timedelta(seconds=round(seconds_left))} left"
        if current:
            line += printable(f": {current.method.label} on {current.table.name}")
        if self._bar.live.is_started:
            self._bar.update(self._task, completed=n_done, description=line)
        elif not left or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            print(line, file=sys.stderr, flush=True)


def _cost(cell: Cell) -> float:
    options, n_rows, n_features = cell.study.search, len(cell.fold[0]), cell.table.dataset.features.size
    n_masks = options["n_runs"] * options["max_evaluations"] if cell.method.algorithm else 0
    each = 1 + n_features / _FEATURES_A_UNIT + n_rows**2 * (n_features + 32) / _PRODUCTS_A_UNIT
    return _COMPILING + min(n_masks, 2**n_features) * each
