"""Cells shared out among a machine's devices or a cluster's workers, and stored as they finish."""

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from queue import SimpleQueue

import jax
from jax.sharding import Mesh

from jaxfs._utils import cluster
from jaxfs.studies.cells import Row, Worker
from jaxfs.studies.folder import Folder
from jaxfs.studies.plan import Cell
from jaxfs.studies.progress import Progress
from jaxfs.studies.table_warnings import about_table


def run_cells(cells: list[Cell], folder: Folder, mesh: Mesh | None, on_cluster: bool, verbose: bool) -> None:
    """Return once every cell has finished or failed."""
    progress, finished = Progress(cells, folder, verbose), folder.finished()
    # Tables of one width share the algorithms' compiled steps.
    left = sorted((cell for cell in cells if cell.name not in finished), key=_width)
    with progress.bar():
        if left and on_cluster:
            _on_cluster(left, folder, progress)
        else:
            _on_devices(left, folder, progress, [_default_device()] if mesh is None else mesh.local_devices)
        progress.update()


def _on_devices(cells: list[Cell], folder: Folder, progress: Progress, devices: list[jax.Device]) -> None:
    first_of_width = {_width(cell): cell for cell in reversed(cells)}
    idle: SimpleQueue[Worker] = SimpleQueue()
    for device in devices:
        idle.put(Worker(device))

    def work(cell: Cell) -> None:
        worker = idle.get()
        try:
            progress.update(cell)
            if len(devices) == 1 and cell is first_of_width[_width(cell)]:
                with about_table(cell.table.name):
                    worker.compile_ahead([each for each in cells if each.fold is cell.fold])
            _store(cell, partial(worker.run, cell), folder)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(devices)) as pool:
        # One device works in this thread, where Ctrl-C stops it at once. Several finish their cells first:
        # an error or Ctrl-C cancels those not yet started.
        list(map(work, cells) if len(devices) == 1 else pool.map(work, cells))


def _on_cluster(cells: list[Cell], folder: Folder, progress: Progress) -> None:
    """Only this process writes, so the workers need not see the folder."""
    ended = cluster.as_completed(_Remote(cells), list(range(len(cells))), cells[0].study.home)
    with closing(ended):  # which cancels the rest after an error or Ctrl-C
        for number, rows in ended:
            progress.update(cells[number])
            _store(cells[number], rows, folder)


@dataclass
class _Remote:
    """Runs cells by their numbers, on the device of the process that it is sent to."""

    cells: list[Cell]

    @cached_property
    def _worker(self) -> Worker:
        return Worker(_default_device())

    def __call__(self, number: int) -> list[Row]:
        return self._worker.run(self.cells[number])


def _width(cell: Cell) -> int:
    return cell.table.dataset.features.size


def _default_device() -> jax.Device:
    return jax.default_device.value or jax.local_devices()[0]


def _store(cell: Cell, outcome: Callable[[], list[Row]], folder: Folder) -> None:
    try:
        with about_table(cell.table.name):
            rows = outcome()
    except cluster.ClusterError:
        raise
    except Exception as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        cause = {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
        folder.store_failure(cell.name, cell.key | cause)
    else:
        inputs = {"table_hash": cell.table.hash, "inputs": cell.inputs}
        folder.store(cell.name, [row | inputs for row in rows])
