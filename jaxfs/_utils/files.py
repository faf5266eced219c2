"""Files that are never seen half written, and that say what they are."""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4


def write_whole(path: Path, text: str | bytes) -> None:
    """Whatever ends the process, or cuts the power, the file holds all of the old text or all of the new."""
    unfinished = path.with_name(f".{uuid4().hex}.part")
    try:
        with unfinished.open("wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


class Damaged(ValueError):
    """A file is not what it should be. Whoever reads it knows the remedy."""


def parse_versioned(path: Path, text: bytes, form: str, version: int, shape: Any = dict) -> dict[str, Any]:
    """A JSON object whose "format" is `form`, such as "jaxfs.result", of any version up to this one."""
    try:
        document = json.loads(text)
    except (TypeError, ValueError) as error:
        raise Damaged(f"{path.name} is not JSON, or is cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != form:
        raise Damaged(f"{path.name} is not a {form.removeprefix('jaxfs.')} saved by jaxfs.")
    if isinstance(found := document.get("version"), int) and found > version:
        problem = f"{path.name} has format version {found}, and this jaxfs reads up to {version}."
        raise ValueError(f"{problem} Upgrade jaxfs.")
    if key := "version" if found not in range(1, version + 1) else next(_misfits(document, shape), None):
        raise Damaged(f"{path.name} has no valid {key!r}.")
    return document


def _misfits(value: Any, shape: Any, key: str = "") -> Iterator[str]:
    """The keys whose values are absent or of another shape: a type, a dict of shapes, or a list of one."""
    if not isinstance(value, type(shape) if isinstance(shape, dict | list) else shape):
        yield key
    elif isinstance(shape, dict):
        for name, inner in shape.items():
            yield from _misfits(value[name], inner, name) if name in value else [name]
    elif isinstance(shape, list):
        for item in value:
            yield from _misfits(item, shape[0], key)


def jsonable(value: Any) -> Any:
    """JSON has no infinity, so that becomes "inf". A setting of an unknown type is kept as its repr."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else repr(value)
