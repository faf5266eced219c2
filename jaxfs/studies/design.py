"""What a study is to do, from a TOML file, a preset or a dict, checked before any work starts."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from jaxfs._utils.seeds import resolve_seed
from jaxfs.core.checks import check_count, check_name, check_number, unknown_name
from jaxfs.core.transfer import Transfer
from jaxfs.migrations.defaults import as_begun
from jaxfs.studies.entries import as_dict, as_list, check_distinct
from jaxfs.studies.methods import OWN_TRANSFER, StudyMethod, read_methods
from jaxfs.studies.models import Model, Objective, read_models, read_objective
from jaxfs.studies.tables import TableEntry, read_table_entry

_PRESETS = Path(__file__).parent / "presets"
_OF_SEARCH = {
    "n_runs": 10,
    "population_size": 30,
    "max_evaluations": 3030,
    "patience": None,
    "min_features": None,
    "max_features": None,
}
_DEFAULTS: dict[str, Any] = {
    "title": "A study",
    "about": "",
    "tables": None,
    "algorithms": None,
    "add": [],
    "record": [],
    "objective": "knn",
    "models": None,
    "transfer": "s2",
    "seed": 0,
    "outer_cv": 5,
    "n_repeats": 1,
    "max_rows": None,
    "safeguards": True,
    **_OF_SEARCH,
    "avoid_repeats": None,
}
_QUICK_TABLES, _QUICK_RUNS = 3, 3

StudySource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    title: str
    about: str
    home: Path  # the folder of its file
    tables: list[TableEntry]
    methods: list[StudyMethod]
    objective: Objective
    models: list[Model]
    seed: int
    outer_cv: int | float
    n_repeats: int
    max_rows: int | None
    safeguards: bool
    search: dict[str, Any]  # options of `search`, the same for all
    limits: dict[str, int]  # those that the study sets, which replace an estimator's own
    record: list[str]  # what each run stores beyond its scores

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Study":
        """Its objectives go on with the defaults that its folder began with."""

        def kept(part: Any) -> Any:
            if isinstance(part, StudyMethod | Objective | Model):
                return type(part)(*map(kept, part))
            return as_begun(part, defaults) if isinstance(part, BaseEstimator) else part

        methods, models = list(map(kept, self.methods)), list(map(kept, self.models))
        safeguards = self.safeguards and defaults.get("safeguards", True)
        return replace(
            self, methods=methods, objective=kept(self.objective), models=models, safeguards=safeguards
        )


def presets() -> dict[str, Path]:
    """List the studies that come with jaxfs.

    Returns
    -------
    dict of str to Path
        Each preset's name, which `run` takes, and its TOML file, which you may copy and change.

    Examples
    --------
    >>> from jaxfs import studies
    >>> studies.presets()["demo"].name
    'demo.toml'
    """
    return {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}


def check_keys(changes: Mapping[str, Any]) -> dict[str, Any]:
    return as_dict("the study", changes, _DEFAULTS)


def read_study(source: StudySource, quick: bool, changes: Mapping[str, Any]) -> Study:
    given, home = _load(source)
    keys = _DEFAULTS | as_dict("the study", given, [*_DEFAULTS, "quick"])
    smaller = as_dict("quick", keys.pop("quick", {}), _DEFAULTS)
    tables = _read_tables(keys["tables"], [], "Name one otherwise, and give its file.")
    if quick:
        n_runs = min(check_count("n_runs", keys["n_runs"]), _QUICK_RUNS)
        first = [table.name for table in tables[:_QUICK_TABLES]]
        keys |= {"tables": first, "n_runs": n_runs, "n_repeats": 1} | smaller
    keys |= check_keys(changes)
    if quick or "tables" in changes:
        tables = _read_tables(keys["tables"], tables, "List it once.")

    def count(name: str) -> Any:
        return None if keys[name] is None is _DEFAULTS[name] else check_count(name, keys[name])

    transfer = keys["transfer"] if keys["transfer"] == OWN_TRANSFER else Transfer(keys["transfer"]).name
    objective = read_objective(keys["objective"], home)
    models = read_models(keys["models"], objective, home)
    options = {name: count(name) for name in _OF_SEARCH}
    if keys["avoid_repeats"] is not None:
        check_name("value of avoid_repeats:", keys["avoid_repeats"], (False, True))
        options["avoid_repeats"] = keys["avoid_repeats"]
    added, record = (as_list(name, keys[name]) if keys[name] else [] for name in ("add", "record"))
    for name in record:
        check_name("entry of record:", name, ("diversity", "fronts"))
    return Study(
        str(keys["title"]) + " (quick)" * quick,
        str(keys["about"]),
        home,
        tables,
        read_methods([*as_list("algorithms", keys["algorithms"]), *added], objective, transfer, home),
        objective,
        models,
        resolve_seed(check_count("seed", keys["seed"], minimum=0)),
        _outer_cv(keys["outer_cv"]),
        count("n_repeats"),
        count("max_rows"),
        keys["safeguards"],
        options | {"min_features": options["min_features"] or 1},
        {name: value for name, value in options.items() if value is not None} | {"n_runs": 1},
        sorted(set(record)),
    )


def _load(source: StudySource) -> tuple[Mapping[str, Any], Path]:
    if not isinstance(source, str | os.PathLike):
        return source, Path.cwd()
    path = Path(source).expanduser()
    home = path.absolute().parent
    if not path.is_file():
        if str(source) not in presets():
            raise unknown_name("study file or preset", str(source), presets())
        path = presets()[str(source)]
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), home
    except ValueError as error:
        raise ValueError(f"{path.name} cannot be read as TOML in UTF-8: {error}") from error


def _read_tables(entries: object, known: list[TableEntry], remedy: str) -> list[TableEntry]:
    """The bare name of a `known` table keeps that table's options."""
    by_name, listed = {table.name: table for table in known}, as_list("tables", entries)
    tables = [(isinstance(each, str) and by_name.get(each)) or read_table_entry(each) for each in listed]
    check_distinct("tables", [table.name for table in tables], remedy)
    return tables


def _outer_cv(value: object) -> int | float:
    if isinstance(value, Integral):
        return check_count("outer_cv", value, minimum=2)
    if not isinstance(value, float) or check_number("outer_cv", value, 0, 1) in {0, 1}:
        raise ValueError(f"outer_cv is a number of folds, or a share of rows to set aside, not {value!r}.")
    return value
