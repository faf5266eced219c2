"""Files that are never seen half written, and that say what they are."""

import json
import math
import os
from pathlib import Path
from typing import Any
from uuid import uuid4


def write_whole(path: Path, text: str) -> None:
    """Whatever ends the process, or cuts the power, the file holds all of the old text or all of the new."""
    unfinished = path.with_name(f".{uuid4().hex}.part")
    try:
        with unfinished.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def parse_versioned(path: Path, text: bytes, form: str, version: int) -> dict[str, Any]:
    """A JSON object whose "format" is `form`, such as "jaxfs.result"."""
    try:
        document = json.loads(text)
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON, or is cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != form:
        raise ValueError(f"{path.name} is not a {form.removeprefix('jaxfs.')} saved by jaxfs.")
    if (found := document.get("version")) != version:
        problem = f"{path.name} has format version {found}, and this jaxfs reads up to {version}."
        raise ValueError(f"{problem} Upgrade jaxfs.")
    return document


def jsonable(value: Any) -> Any:
    """JSON has no infinity, so that becomes "inf". A setting of an unknown type is kept as its repr."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else repr(value)
