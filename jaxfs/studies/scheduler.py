"""Cells shared out among hosts and devices, and stored as they finish."""

import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import jax
from jax.sharding import Mesh

from jaxfs.studies.cells import Worker
from jaxfs.studies.folder import Folder
from jaxfs.studies.plan import Cell
from jaxfs.studies.progress import Progress
from jaxfs.studies.table_warnings import about_table

_POLL_SECONDS = 0.5


def run_cells(cells: list[Cell], folder: Folder, mesh: Mesh | None, verbose: bool) -> None:
    """Return once every cell has finished or failed, on whichever host."""
    devices = [None] if mesh is None else mesh.local_devices
    n_hosts, host = (jax.process_count(), jax.process_index()) if mesh and mesh.is_multi_process else (1, 0)
    # Tables of one width share the algorithms' compiled steps.
    cells, finished = sorted(cells, key=lambda cell: cell.table.dataset.features.size), folder.finished()
    mine = [cell for cell in cells[host::n_hosts] if cell.name not in finished]
    first_of_width = {cell.table.dataset.features.size: cell for cell in reversed(mine)}
    idle: SimpleQueue[Worker] = SimpleQueue()
    for device in devices:
        idle.put(Worker(device or jax.default_device.value or jax.local_devices()[0]))
    progress = Progress(cells, folder, verbose)

    def work(cell: Cell) -> None:
        worker = idle.get()
        try:
            progress.update(cell)
            if len(devices) == 1 and cell is first_of_width[cell.table.dataset.features.size]:
                with about_table(cell.table.name):
                    worker.compile_ahead([each for each in mine if each.fold is cell.fold])
            _run_and_store(worker, cell, folder)
        finally:
            idle.put(worker)

    with progress.bar(), ThreadPoolExecutor(len(devices)) as pool:
        # One device works in this thread, where Ctrl-C stops it at once. Several finish their cells first:
        # an error or Ctrl-C cancels those not yet started.
        list(map(work, mine) if len(devices) == 1 else pool.map(work, mine))
        while progress.update() and n_hosts > 1:
            time.sleep(_POLL_SECONDS)


def _run_and_store(worker: Worker, cell: Cell, folder: Folder) -> None:
    try:
        with about_table(cell.table.name):
            rows = worker.run(cell)
    except Exception as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        cause = {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
        folder.store_failure(cell.name, cell.key | cause)
    else:
        inputs = {"table_hash": cell.table.hash, "inputs": cell.inputs}
        folder.store(cell.name, [row | inputs for row in rows])
