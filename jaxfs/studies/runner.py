"""`run`: plan a study, see what its folder already holds, and run the rest."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from jaxfs._utils import cluster
from jaxfs._utils.devices import Devices, resolve_devices
from jaxfs._utils.identity import differences
from jaxfs.core.checks import listing
from jaxfs.migrations.defaults import written_out
from jaxfs.objectives.registry import default_objective
from jaxfs.studies.design import Study, StudySource, read_study
from jaxfs.studies.duplicates import find_duplicates
from jaxfs.studies.folder import Document, Folder
from jaxfs.studies.plan import NOW_ENFORCED, Cell, cells_of, check_objectives, manifest_of
from jaxfs.studies.results import Results, load
from jaxfs.studies.scheduler import run_cells
from jaxfs.studies.table_warnings import about_table, naming_tables
from jaxfs.studies.tables import MissingTable, load_table

_WHEN_UNSET = {
    "avoid_repeats": None,
    "costs": None,
    "record": None,
}  # inputs that a cell lists only if it has them
_UNPLANNED = "it is not in this study"


def run(
    study: StudySource,
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    quick: bool = False,
    redo: bool = False,
    devices: Devices = "all",
    scheduler: cluster.Scheduler = None,
    report: bool = True,
    verbose: bool = False,
    **changes: Any,
) -> Results:
    """Run a study, or what is left of it. A cell that fails is listed in `failures`, and the rest go on.

    Parameters
    ----------
    study : str, path or dict
        A TOML file, one of `presets()`, or the same keys in a dict, which may hold objects in place of names.
    out : str or path
        A new or empty folder, or the one that this study was started in.
    data : str or path, optional
        The folder of the tables. By default that of the study's file, or else the current one.
    quick : bool, default=False
        Run the study's small size.
    redo : bool, default=False
        If the folder holds results of other tables, settings or code, set them aside rather than refuse.
    devices : "all", int, list of jax.Device or None, default="all"
        Each runs one cell, which is all runs of one algorithm on one split, at a time. None is JAX's default
        device.
    scheduler : str or dask Client, optional
        A Dask cluster, by its address or a client. Its workers then run the cells, in place of `devices`.
    report : bool, default=True
        Write the report at the end.
    verbose : bool, default=False
        Show progress and the time left on standard error.
    **changes : dict
        Keys of the study that override its own, such as `n_runs=5`.

    Returns
    -------
    Results
        All that the folder holds of this study, earlier calls' cells included.

    Raises
    ------
    ValueError
        If the study is invalid, or the folder is in use or holds another study's results.
    OSError
        If the cluster cannot be reached, or is lost. Finished cells are stored.

    Notes
    -----
    An import path, such as `"my_module:pbil"`, is looked for beside the study's file first, and runs that
    module's code. It may name an algorithm, or a scikit-learn selector or model. A model is tested as it is,
    and its features are those in its `support_`, if any. An estimator gets a seed for each run. One of
    jaxfs's also gets the study's budget, and the constraints that the study sets, even inside a Pipeline, a
    grid search or a consensus. There each of its fits has the whole budget. jaxfs's estimators and Pipelines
    get the table's own columns; any other gets scaled numbers.

    A table named `sonar` is a file `sonar.*`, in any format, in the `--data` folder or in its `tables/`.
    Failing that it is a bundled table, or comes from OpenML if its id is known. Any other is left out, and
    listed with where to get it. A table that is there twice draws a warning, even if it is reordered,
    rescaled or only a part of the other, though not if its categories are recoded.

    You may add tables, algorithms or repeats. Any other change is refused, with what changed; `--redo` moves
    the cells that it outdates to `outdated/`, and runs them again. Your algorithm or estimator counts as
    changed when its bytecode does, or that of any helper or constant of yours that it names, so a new version
    of Python may cause that too. An installed package counts by its version. Cells from different versions or
    devices are kept, and the report says so.

    A table may have at most 100,000 cells.

    The folder holds:

    - `report.html`: The whole report, in one file.
    - `report/`: Its tables as CSV and as LaTeX (for `booktabs` and `graphicx`), its figures as SVG, and
      `runs.csv`.
    - `study.json`: The protocol, the tables and the planned cells.
    - `cells/*.jsonl`: For `pandas.read_json(path, lines=True)`. Each line also has its `seed`, `table_hash`,
      `inputs` and `versions`.
    - `failed/*.json`: Each failure's error and traceback.

    The JSON files name their `format` and `version`, now 2. `jaxfs.studies.load(folder)` opens them in every
    later release. A selector that names no objective keeps the default that the study began with.

    Examples
    --------
    >>> import tempfile
    >>> from jaxfs import studies
    >>> study = dict(tables=["iris"], algorithms=["ga"], outer_cv=2, n_runs=1, max_evaluations=30)
    >>> with tempfile.TemporaryDirectory() as out:
    ...     results = studies.run(study, out, report=False)
    >>> list(results.table().columns)
    ['ga', 'random', 'all features']
    """
    design, folder = read_study(study, quick, changes), Folder(Path(out).expanduser())
    mesh = resolve_devices(devices)
    if mesh is not None and mesh.is_multi_process:
        raise ValueError("A study's devices must be this host's own. For many hosts, give a Dask scheduler.")
    with cluster.using(scheduler), naming_tables():
        defaults = folder.defaults() or written_out(default_objective())
        home = design.home if data is None else Path(data).expanduser()
        cells, manifest = _plan(design.with_defaults(defaults), home, defaults)
        with folder.locked():
            _check_stored_cells(folder, cells, manifest["missing"], redo)
            folder.begin(manifest)
            run_cells(cells, folder, mesh, scheduler is not None, verbose)
            results = load(folder.path)
            if len(failures := results.failures):
                first = "the first being {algorithm} on {table}: {error}".format_map(failures.iloc[0])
                warnings.warn(f"{len(failures)} of {len(cells)} cells failed, {first}", stacklevel=2)
            if report:
                results.write_report()
    return results


def _plan(study: Study, data: Path, defaults: Document) -> tuple[list[Cell], Document]:
    if not data.is_dir():
        raise ValueError(f"There is no folder of tables {str(data)!r}.")
    tables, cells, missing = [], [], {}
    for entry in study.tables:
        with about_table(entry.name):
            try:
                tables.append(load_table(entry, data, study.objective.objective, study.safeguards))
                cells += cells_of(study, tables[-1], defaults)
            except MissingTable as where:
                missing[entry.name] = str(where)
                warnings.warn(f"Missing, so left out. {where}", stacklevel=3)
            except ValueError as error:
                raise ValueError(f"The table {entry.name!r}: {error}") from error
    if not tables:
        raise ValueError(f"None of the study's tables is in {str(data)!r}. Name their folder with --data.")
    check_objectives(cells)
    notices = list(find_duplicates(tables))
    for notice in notices:
        warnings.warn(notice, stacklevel=3)
    return cells, manifest_of(study, cells, missing, notices, defaults)


def _check_stored_cells(folder: Folder, cells: list[Cell], missing: Collection[str], redo: bool) -> None:
    """Each stored cell must be one that this study would compute. So a study may grow, but not change."""
    if folder.holds_study:
        folder.manifest()  # which must not be of a later release
    planned, outdated = {cell.name: cell for cell in cells}, {}
    for name in sorted(folder.finished()):
        stored = folder.rows(name)[0]
        if stored["table"] in missing:  # it is checked when its table is back
            continue
        if change := _change(stored["inputs"], planned[name].inputs) if name in planned else _UNPLANNED:
            outdated[name] = f"{stored['algorithm']} on {stored['table']}: {change}"
    if outdated and not redo:
        held = f"{len(outdated)} cells of another study. {listing(outdated.values(), most=1)}"
        remedy = "Name a new folder, or set them aside with --redo."
        raise ValueError(f"{str(folder.path)!r} holds {held}. {remedy}")
    if outdated:
        folder.set_aside(list(outdated))


def _change(stored: Document, planned: Document) -> str | None:
    if NOW_ENFORCED in planned.keys() - stored.keys():
        limits = ", ".join(planned[NOW_ENFORCED])
        return next(differences(stored, planned), f"an earlier jaxfs ran it without the study's {limits}")
    return next(differences(_WHEN_UNSET | stored, _WHEN_UNSET | planned), None)
