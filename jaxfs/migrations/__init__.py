"""What users store, kept apart from the code; and all that opens what earlier releases stored.

A pickle names no module of jaxfs but this one. It holds each object's class by name, a format number and
the object's values. The rest of this package works on such names and values, and imports no other.
"""

import copyreg
import sys
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

from jaxfs.migrations import pickles
from jaxfs.migrations.classes import CLASSES, find
from jaxfs.migrations.modules import ReleasedModules

FORMAT = 2
_FORMAT_KEY = "jaxfs format"

Class = TypeVar("Class", bound=type)

sys.meta_path.append(ReleasedModules())


def new(name: str, *values: object) -> Any:
    """An object of the class with this name: a tuple of the values, or a blank that awaits its state."""
    cls = find(name)
    return cls(*values) if values or issubclass(cls, tuple) else object.__new__(cls)


def algorithm(version: int, name: str, settings: dict[str, Any]) -> Any:
    """One of jaxfs's own, with today's code."""
    _check(version)
    method = getattr(sys.modules["jaxfs"].algorithms, name)
    return method.with_params(method.params._replace(**settings))


class Stored:
    """A class of jaxfs that users may pickle. Their own subclasses are pickled under their own names."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("jaxfs."):
            CLASSES[cls.__name__] = cls

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if not is_own(self):
            return super().__reduce_ex__(protocol)
        return new, (type(self).__name__,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_FORMAT_KEY: FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if _check(state.pop(_FORMAT_KEY, 1)) == 1:
            state = pickles.from_format_1([each.__name__ for each in type(self).__mro__], state)
        vars(self).update(state)


def is_own(value: object) -> bool:
    return isinstance(value, Stored) and type(value) in CLASSES.values()


def stored_tuple(cls: Class, values: Callable[[Any], tuple] = tuple) -> Class:
    """Have a class that is made from a few values pickled by its name too."""
    CLASSES[cls.__name__] = cls
    copyreg.pickle(cls, lambda each: (new, (cls.__name__, *values(each))))
    return cls


def _check(version: int) -> int:
    if version > FORMAT:
        raise ValueError(
            f"The pickle has format {version}, and this jaxfs reads up to {FORMAT}. Upgrade jaxfs."
        )
    return version
