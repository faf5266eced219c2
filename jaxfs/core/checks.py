"""Checks of users' arguments. Each raises a ValueError that names the argument and the cause."""

import difflib
import math
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from numbers import Integral, Real


def unknown_name(what: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among the `known` ones, with the nearest as a suggestion."""
    spellings = {str(option).lower(): str(option) for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), spellings, n=1, cutoff=0.5)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(spellings.values())}." if 0 < len(spellings) <= 30 else ""
    return ValueError(f"Unknown {what} {name!r}.{hint}{choices}")


def listing(items: Collection[object], most: int = 5, spell: Callable[[object], str] = repr) -> str:
    """The first few, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(spell, islice(items, most))) + more


def check_name(what: str, name: object, known: Collection[object]) -> None:
    if name not in list(known):
        raise unknown_name(what, name, known)


def check_count(what: str, value: object, minimum: int = 1, limit: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{what} must be a whole number of at least {minimum}, not {value!r}.")
    if int(value) > limit:
        raise ValueError(f"{what} is {int(value):,}, which is over the limit of {limit:,}. Ask for fewer.")
    return int(value)


def check_number(what: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)
