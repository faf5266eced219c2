"""The base of objectives and selectors."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator

from jaxfs.migrations import Stored


class Options(Stored, BaseEstimator):
    """Keeps a one-shot iterator as a list, since it could be neither cloned nor fitted twice."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, list(value) if isinstance(value, Iterator) else value)
