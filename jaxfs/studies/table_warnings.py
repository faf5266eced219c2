"""Warnings that say which table they are about."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_table: ContextVar[str | None] = ContextVar("table", default=None)


@contextmanager
def about_table(name: str) -> Iterator[None]:
    """In this thread alone."""
    token = _table.set(name)
    try:
        yield
    finally:
        _table.reset(token)


@contextmanager
def naming_tables() -> Iterator[None]:
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_with_table(message: Warning | str, category: type[Warning], *where: Any) -> None:
            name = _table.get()
            show(message if name is None else f"{name}: {message}", category, *where)

        warnings.showwarning = show_with_table  # type: ignore[assignment]
        warnings.filterwarnings("error", "The search was interrupted")  # a study keeps no partial result
        yield
