"""The classes that stored objects name. Each enters itself here when its module is imported."""

import sys
from typing import Any

CLASSES: dict[str, type] = {}


def find(name: str) -> Any:
    """jaxfs imports its public names on first use. They bring in all that their objects hold."""
    package = sys.modules["jaxfs"]
    for public in sorted(package.__all__, key=lambda public: public != name):
        if name not in CLASSES:
            getattr(package, public)
    if name not in CLASSES:
        raise AttributeError(f"jaxfs has no class {name!r}. If a later release stored it, upgrade jaxfs.")
    return CLASSES[name]
