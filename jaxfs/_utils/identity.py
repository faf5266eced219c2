"""What tables, settings and users' code are, in a form that shows when they have changed."""

import dataclasses
import hashlib
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cached_property, partial
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from jaxfs._utils.files import jsonable

_VERSIONED = ("jax", "jaxfs", "numpy", "pandas", "scipy", "sklearn")  # whose versions a study records anyway
_INSTALLED = {"site-packages", "dist-packages"}
_PLACES = re.compile(r" at 0x\w+| from '.*'")  # in memory or on disk, as a repr may show them
_LONGEST_SHOWN, _LONGEST_LISTED = 40, 100


def digest(*parts: Any) -> str:
    """Of arrays of numbers, and of whatever JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hashed.update(json.dumps(part.shape if is_array else part).encode())
        hashed.update(part.tobytes() if is_array else b"")
    return hashed.hexdigest()[:32]


def hash_of_rows(table: pd.DataFrame | pd.Series) -> np.ndarray:
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """For JSON. An object becomes a dict of its kind and options, with a digest of any code of the user's."""
    if id(value) in within:
        return "itself"
    inner = partial(describe, within=(*within, id(value)))
    match value:
        case Mapping():
            return [inner(pair) for pair in value.items()]
        case Set():
            return sorted(map(inner, value), key=repr)
        case list() | tuple():
            return list(map(inner, value))
        case pd.DataFrame() | pd.Series():
            return digest(hash_of_rows(value))
        case partial():
            return inner([value.func, value.args, value.keywords])
        case property() | cached_property():
            return inner(value.fget if isinstance(value, property) else value.func)
        case np.random.RandomState():
            return digest(inner(value.get_state()))
        case np.random.Generator():
            return digest(inner(value.bit_generator.state))
        case CodeType():
            return [value.co_code.hex(), value.co_names, inner(value.co_consts)]
    if inspect.isclass(value) or inspect.isfunction(value):
        return _of_code(value, inner)
    if inspect.ismethod(value):
        return inner([value.__func__, value.__self__])
    if hasattr(value, "__wrapped__"):
        return inner(value.__wrapped__)
    if (options := _options(value)) is not None:
        return {name: inner(option) for name, option in options.items()} | _of_code(type(value), inner)
    plain = jsonable(value)
    if isinstance(plain, list) and np.size(value) > _LONGEST_LISTED:
        return digest(plain)
    is_repr = isinstance(plain, str) and not isinstance(value, str)
    return _PLACES.sub("", plain) if is_repr else plain


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Between descriptions, in words. An option that one lacks came or went with a release, and is none."""
    for name in filter(new.__contains__, old):
        before, now = old[name], new[name]
        are_aligned = isinstance(before, list) and isinstance(now, list) and len(before) == len(now)
        for one, other in zip(before, now, strict=True) if are_aligned else [(before, now)]:
            if isinstance(one, dict) and isinstance(other, dict):
                yield from (f"{name}: {difference}" for difference in differences(one, other))
            elif one != other:
                is_brief = len(f"{before!r}{now!r}") <= _LONGEST_SHOWN
                yield f"{name} was {before!r} and is now {now!r}" if is_brief else f"{name} has changed"
                break


def _options(value: Any) -> Mapping[str, Any] | None:
    if hasattr(value, "get_params"):
        return value.get_params(deep=False)
    is_open = dataclasses.is_dataclass(value) or _is_users(type(value).__module__)
    return getattr(value, "__dict__", None) if is_open else None


def _of_code(code: Any, inner: Callable[[object], object]) -> dict[str, Any]:
    """The user's code is taken as it is in memory, where it runs, with all of theirs that it names."""
    description, package = {"kind": code.__qualname__}, (code.__module__ or "builtins").partition(".")[0]
    if not _is_users(code.__module__):
        version = None if package in _VERSIONED else getattr(sys.modules.get(package), "__version__", None)
        return description | ({} if version is None else {"version": str(version)})
    if inspect.isclass(code):
        # Python adds data such as __slotnames__ to a class as it is used.
        members = {k: v for k, v in vars(code).items() if callable(v) or not k.startswith("__")}
        return description | {"code": digest(inner([code.__bases__, members]))}
    captured = [cell.cell_contents for cell in code.__closure__ or ()]
    named = _named(sorted(set(_names_in(code.__code__))), code.__globals__)
    parts = [code.__code__, code.__defaults__, code.__kwdefaults__, captured, named]
    return description | {"code": digest(inner(parts))}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for nested in filter(inspect.iscode, code.co_consts):
        yield from _names_in(nested)


def _named(names: list[str], scope: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the names that the scope holds, and those in any of the user's modules among them."""
    found = {name: scope[name] for name in names if name in scope and not name.startswith("__")}
    for name, module in found.items():
        if inspect.ismodule(module) and _is_users(module.__name__):
            found[name] = _named([other for other in names if other != name], vars(module))
    return found


def _is_users(module: str | None) -> bool:
    package = (module or "builtins").partition(".")[0]
    if package in _VERSIONED or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "__main__" or _INSTALLED.isdisjoint(Path(file).parts)
