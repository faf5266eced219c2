"""One of PyCCEA's two TOML files: every key is checked, and those that nothing asks for can be listed."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jaxfs.core.checks import check_count, check_number

Source = str | os.PathLike[str] | Mapping[str, Any]
Check = Callable[[str, object], object]

REQUIRED = object()


def _one_of(*options: str | bool) -> Check:
    def check(key: str, value: object) -> None:
        if not any(value == option and type(value) is type(option) for option in options):
            raise ValueError(f"{key} must be one of {', '.join(map(json.dumps, options))}, not {value!r}.")

    return check


def _list_of(check_entry: Check) -> Check:
    def check(key: str, value: object) -> None:
        if not isinstance(value, list | tuple) or not value:
            raise ValueError(f"{key} must be a list in square brackets, not {value!r}.")
        for entry in value:
            check_entry(f"each entry of {key}", entry)

    return check


def _number(low: float, high: float) -> Check:
    return lambda key, value: check_number(key, str(value) if isinstance(value, bool) else value, low, high)


def _from(minimum: int) -> Check:
    return partial(check_count, minimum=minimum)


def _text(key: str, value: object) -> None:
    if not isinstance(value, str):
        raise ValueError(f"{key} must be text in quotes, not {value!r}.")


def _seed(key: str, value: object) -> None:
    check_number(key, check_count(key, value, 0), 0, 2**32 - 1)


_flag, _share, _mode = _one_of(True, False), _number(0, 1), _one_of("k_fold", "leave_one_out", "hold_out")

DATA_KEYS: dict[str, Check] = {
    "general.splitter_type": _mode,
    "general.seed": _seed,
    "general.verbose": _flag,
    "general.float_dtype": _one_of("float32", "float64"),
    "splitter.preset": _flag,
    "splitter.test_ratio": _share,
    "splitter.kfolds": _from(2),
    "splitter.stratified": _flag,
    "splitter.prefold": _flag,
    "normalization.normalize": _flag,
    "normalization.method": _one_of("min_max", "standard"),
    "preprocessing.drop_na": _flag,
    "preprocessing.winsorization": _flag,
    "preprocessing.quantiles": _list_of(_share),
}
ALGORITHM_KEYS: dict[str, Check] = {
    "coevolution.subpop_sizes": _list_of(_from(1)),
    "coevolution.n_subcomps": _from(1),
    "coevolution.subcomp_sizes": _list_of(_from(1)),
    "coevolution.max_gen": _from(0),
    "coevolution.max_gen_without_improvement": _from(1),
    "coevolution.seed": _seed,
    "coevolution.optimized_resource_allocation": _flag,
    "coevolution.max_best_context_vectors": _from(-(2**63)),
    "coevolution.memory_profile": _flag,
    "coevolution.memory_log_every": _from(0),
    "decomposition.method": _one_of("clustering", "elitist", "distributed"),
    "decomposition.clustering_model_type": _one_of("k_means", "agglomerative_clustering"),
    "decomposition.n_components": _from(1),
    "decomposition.max_n_pls_components": _from(3),
    "decomposition.max_n_clusters": _from(3),
    "decomposition.drop": _flag,
    "decomposition.binned": _flag,  # ours
    "decomposition.max_removal_quantile": _share,
    "decomposition.removal_quantile_step_size": _number(0.01, 1),
    "collaboration.method": _one_of("best", "random", "elite"),
    "collaboration.sample_size": _from(1),
    "wrapper.task": _one_of("classification", "regression"),
    "wrapper.model_type": _text,
    "wrapper.cache_size": _from(0),
    "wrapper.use_subprocess": _flag,
    "evaluation.fitness_function": _one_of("penalty", "distance"),
    "evaluation.eval_mode": _mode,
    "evaluation.eval_function": _text,
    "evaluation.weights": _list_of(_share),
    "evaluation.n_workers": _from(1),
    "optimizer.method": _one_of("GA", "DE"),
    "optimizer.selection_method": _one_of("generational", "steady-state"),
    "optimizer.mutation_rate": _share,
    "optimizer.crossover_rate": _share,
    "optimizer.tournament_sample_size": _from(1),
    "optimizer.elite_size": _from(0),
    "optimizer.scaling_factor": _number(0, 2),
    "optimizer.crossover_probability": _share,
    "optimizer.encoding": _one_of("heaviside", "angle_modulation"),
}


class Config:
    """Keys are named with their sections: `config("general.seed", default)`."""

    def __init__(self, source: Source, kind: str, known: dict[str, Check]) -> None:
        self.name = f"The {kind} settings" if isinstance(source, Mapping) else os.fspath(source)
        self._values = dict(_flattened(source if isinstance(source, Mapping) else self._read(Path(source))))
        self._asked: set[str] = set()
        if self._values and not self._values.keys() & known.keys():
            raise self.error(f"it has no key of PyCCEA's {kind} file. The data file comes first.")
        for key, value in self._values.items():
            if key in known:
                try:
                    known[key](key, value)
                except ValueError as error:
                    raise self.error(str(error)) from None
            elif meant := _nearest(key, known):
                raise self.error(f"there is no key {key}. Did you mean {meant}?")

    def __call__(self, key: str, default: object = REQUIRED) -> Any:
        self._asked.add(key)
        if key not in self._values and default is REQUIRED:
            raise self.error(f"the key {key} is missing.")
        return self._values.get(key, default)

    def choice(self, key: str, options: Mapping[str, Any], context: str) -> Any:
        if self(key) not in options:
            raise self.error(f"for {context}, {key} must be one of {', '.join(options)}, not {self(key)!r}.")
        return options[self(key)]

    def disregard(self, key: str) -> None:
        self._asked.discard(key)

    def without_effect(self) -> list[str]:
        return [key for key in self._values if key not in self._asked]

    def error(self, message: str) -> ValueError:
        return ValueError(f"{self.name}: {message}")

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
        except UnicodeError:
            raise self.error("it is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise self.error(f"it is not valid TOML. {error}{_line_of(error, text)}") from None


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value


def _nearest(key: str, known: Mapping[str, Any]) -> str | None:
    """The known key that this one is a slip for: misspelt, or under a wrong or misspelt section."""
    name_of = {each: each.partition(".")[2] for each in known}
    close = difflib.get_close_matches(key.rpartition(".")[2].lower(), set(name_of.values()), cutoff=0.65)
    candidates = [each for each in known if name_of[each] in close]
    return next(iter(difflib.get_close_matches(key.lower(), candidates, n=1, cutoff=0)), None)


def _line_of(error: Exception, text: str) -> str:
    """The faulty line shows the key, which tomllib's message lacks."""
    number = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n")[: int(number[1])] if number else text.split("\n")
    return f": {next((line.strip()[:80] for line in reversed(lines) if line.strip()), '')}"
