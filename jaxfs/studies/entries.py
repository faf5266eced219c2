"""A study names a thing by a word, an import path or the object itself, and may add options in a dict."""

import importlib
import pkgutil
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from sklearn.base import clone

from jaxfs.core.checks import check_name


def as_list(what: str, entries: object) -> list[Any]:
    if not isinstance(entries, list | tuple) or not entries:
        raise ValueError(f"{what} must be a list of at least one entry, not {entries!r}.")
    return list(entries)


def as_dict(what: str, value: object, keys: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{what} must be a table of keys and values, not {value!r}.")
    for key in value if keys else ():
        check_name(f"key of {what}:", key, keys)
    return dict(value)


def as_entry(what: str, given: object, keys: Collection[str] = ()) -> dict[str, Any]:
    """With the thing itself under "name"."""
    entry = as_dict(what, given if isinstance(given, Mapping) else {"name": given}, keys)
    if "name" not in entry:
        raise ValueError(f"The entry of {what} with the keys {', '.join(entry)} has no name.")
    return entry


def check_distinct(what: str, labels: Iterable[str], remedy: str = "Give each its own label.") -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise ValueError(f"The study has {count} {what} called {label!r}. {remedy}")


def find(what: str, name: object, known: Mapping[str, Any], home: Path) -> Any:
    """An import path, "module:attribute", is looked for in the study's folder first."""
    if not isinstance(name, str):
        return name
    if ":" not in name:
        check_name(what, name, known)
        return known[name]
    sys.path.insert(0, str(home))
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's code
        raise ValueError(f"The {what} {name!r} cannot be imported: {error!r}") from error
    finally:
        sys.path.remove(str(home))


def configured(estimator: Any, settings: Mapping[str, Any]) -> Any:
    """From an estimator or its class."""
    try:
        if isinstance(estimator, type):
            return clone(estimator(**settings))
        for name in settings:
            check_name(f"setting of {type(estimator).__name__}:", name, estimator.get_params())
        return clone(estimator).set_params(**settings)
    except (AttributeError, TypeError) as error:
        raise ValueError(f"{estimator!r} is no estimator that takes {dict(settings)}: {error}") from error


def label_of(name: object, settings: Mapping[str, Any]) -> str:
    """Such as "becsa(beta0=1.5)"."""
    if isinstance(name, str):
        name = name.rpartition(":")[2]
    else:
        name = getattr(name, "name", None) or getattr(name, "__name__", None) or " ".join(repr(name).split())
    shown = ", ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name}({shown})" if shown else name
