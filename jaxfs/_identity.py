"""What tables, settings and users' code are, in a form that shows when they have changed."""

import hashlib
import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from jaxfs._files import jsonable

_VERSIONED = ("builtins", "jax", "jaxfs", "numpy", "scipy", "sklearn")  # their versions stand for their code
_LONGEST_SHOWN = 40


def digest(*parts: Any) -> str:
    """Of arrays of numbers, and of whatever JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hashed.update(json.dumps(part.shape if is_array else part).encode())
        hashed.update(part.tobytes() if is_array else b"")
    return hashed.hexdigest()[:32]


def describe(value: Any) -> Any:
    """For JSON. An object becomes a dict of its name and options, with a digest of any code of the user's."""
    if isinstance(value, Mapping):
        return [[describe(key), describe(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if inspect.isroutine(value) or inspect.isclass(value):
        return _of_code(value)
    if hasattr(value, "tolist") or not hasattr(value, "__dict__") or inspect.ismodule(value):
        return jsonable(value)
    if hasattr(value, "__wrapped__"):
        return describe(value.__wrapped__)
    options = value.get_params(deep=False) if hasattr(value, "get_params") else vars(value)
    return {name: describe(option) for name, option in options.items()} | _of_code(type(value))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Between descriptions, in words. An option that one lacks came or went with a release, and is none."""
    for name in filter(new.__contains__, old):
        before, now = old[name], new[name]
        if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
            pairs = list(zip(before, now, strict=True))
        else:
            pairs = [(before, now)]
        for one, other in pairs:
            if isinstance(one, dict) and isinstance(other, dict):
                yield from (f"{name}: {difference}" for difference in differences(one, other))
            elif one != other:
                is_brief = len(f"{before!r}{now!r}") <= _LONGEST_SHOWN
                yield f"{name} was {before!r} and is now {now!r}" if is_brief else f"{name} has changed"
                break


def _of_code(code: Any) -> dict[str, Any]:
    description = {"kind": code.__qualname__}
    if (code.__module__ or "builtins").partition(".")[0] in _VERSIONED:
        return description
    captured = [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
    captured = [each for each in captured if each is not code]
    return description | {"code": digest(_source(code), describe(captured))}


def _source(code: Any) -> list[str]:
    """Its whole module, so as to cover its helpers. A notebook has none, but its functions have source."""
    functions = [code] if inspect.isroutine(code) else filter(inspect.isfunction, vars(code).values())
    for parts in [sys.modules.get(code.__module__)], functions:
        try:
            return [inspect.getsource(part) for part in parts]  # type: ignore[arg-type]
        except (OSError, TypeError):
            continue
    raise ValueError(
        f"The source of {code.__qualname__} cannot be read, so a change to it would go unnoticed. "
        "Put it in a file."
    )
