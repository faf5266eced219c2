"""A search's scores on disk, so that it can be resumed.

A search is decided by its seed and by the scores that it gets. So a checkpoint keeps only those, and a
resumed search replays its steps with every score looked up. That serves searches of any shape, and holds no
algorithm's state for a later release to outdate. Every version of the file must go on opening.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxfs._utils.devices import resolve_devices, shared_seed
from jaxfs._utils.identity import describe, differences, digest
from jaxfs.driver.checkpoint_file import FORMAT, VERSION, opened
from jaxfs.driver.job import Checkpoint, Job, SearchOptions
from jaxfs.driver.score_log import StoredScores, agree

_N_PROBES = 5


def stored_header(options: SearchOptions) -> dict[str, Any] | None:
    """Of the search that these options resume, if there is one."""
    if options.checkpoint is None:
        return None
    with _opened(options.checkpoint, resolve_devices(options.devices)) as (_, header):
        return header


def begun_with(options: SearchOptions) -> dict[str, Any]:
    """The defaults of the search that these options resume."""
    return (stored_header(options) or {}).get("defaults") or {}


def seed_of(options: SearchOptions) -> int:
    """The same on all hosts. One that was drawn for a checkpoint is not drawn again."""
    seed = options.random_state
    if not isinstance(seed, Integral | jax.Array) and (header := stored_header(options)):
        seed = header["search"]["seed"]
    return shared_seed(seed, resolve_devices(options.devices))


def is_resuming(options: SearchOptions, names: tuple[str, ...]) -> bool:
    """Whether the checkpoint holds a search over just these columns."""
    header = stored_header(options)
    return header is not None and header["search"]["the list of columns"] == digest(names)


@contextmanager
def checkpointed(job: Job) -> Iterator[Job]:
    """The job, with a log that looks up what the file holds, and adds the rest."""
    if (checkpoint := job.checkpoint) is None:
        yield job
        return
    with _opened(checkpoint, job.mesh) as (database, stored):
        header = {
            "format": FORMAT,
            "version": VERSION,
            "search": _describe(job),
            "probe": _probe(job),
            "defaults": job.defaults,
        }
        if stored is None:
            database.execute("INSERT INTO header VALUES (?)", [json.dumps(header)])
            database.commit()
        elif change := _change(stored, header):
            raise ValueError(
                f"The checkpoint {Path(checkpoint).name} is of another search: {change}. Name a new file."
            )
        log = StoredScores(database, job.mesh, is_noisy=(stored or header)["probe"] is None)
        try:
            yield replace(job, problem=replace(job.problem, log=log), new_seconds=log.new_seconds)
            log.check_best()
        finally:
            database.commit()


def _opened(checkpoint: Checkpoint, mesh: Mesh | None) -> AbstractContextManager[tuple[Connection, Any]]:
    """Each host keeps a file of its own."""
    if not isinstance(checkpoint, str | os.PathLike):
        raise ValueError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
    path = Path(checkpoint).expanduser()
    if mesh is not None and mesh.is_multi_process and jax.process_index():
        path = path.with_name(f"{path.name}.{jax.process_index()}")
    return opened(path)


def _describe(job: Job) -> dict[str, Any]:
    """`max_time` and `patience` only say when to stop, so they may change."""
    method, problem = job.method, job.problem
    limits, table = problem.space, problem.table
    return {
        "seed": problem.seed,
        "algorithm": method.name,
        "settings": {name: describe(value) for name, value in method.settings.items()},
        "population_size": problem.population_size,
        "max_evaluations": problem.max_evaluations,
        "n_runs": job.n_runs,
        "min_features": int(limits.fewest),
        "max_features": int(limits.most),
        "keep or feature_groups": digest(limits.kept, describe(limits.unit_of_column)),
        "feature_costs or max_cost": digest(*map(describe, limits.cost_arrays)),
        "avoid_repeats": problem.avoid_repeats,
        "the list of columns": digest(problem.names),
        "the table": table and digest(table.values, table.target.single.values.astype(float)),
        "scoring": problem.evaluator.scoring,
        "validation": problem.evaluator.validation,
    }


def _probe(job: Job) -> list[float] | None:
    """A few scores, which show a change in an objective of any kind. None if it is noisy."""
    limits = job.problem.space
    merits = np.sin(np.outer(np.arange(1, 1 + _N_PROBES), np.arange(1, 1 + limits.n_units) ** 2))
    sizes = np.geomspace(limits.fewest, limits.most, _N_PROBES).round()
    masks = np.vstack([limits.prefixes(merit, [size]) for merit, size in zip(merits, sizes, strict=True)])
    first, second = (job.problem.score(limits.columns(masks))[:, 1] for _ in range(2))
    return first.tolist() if agree(first, second) else None


def _change(stored: dict[str, Any], header: dict[str, Any]) -> str | None:
    same_scores = stored["probe"] is None or agree(stored["probe"], header["probe"] or np.nan)
    otherwise = None if same_scores else "the objective scores subsets differently"
    return next(differences(stored["search"], header["search"]), otherwise)
