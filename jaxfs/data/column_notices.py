"""Wording."""

from collections.abc import Iterator

from jaxfs.core.checks import listing
from jaxfs.data.dataset import Dataset


def column_notices(dataset: Dataset) -> Iterator[str]:
    yield from ()


def columns_look(names: list[str]) -> str:
    return f"Column {listing(names)} looks" if len(names) == 1 else f"Columns {listing(names)} look"
