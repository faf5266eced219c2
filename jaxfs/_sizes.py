"""Sizes of arrays, rounded so that compiled programs are shared."""

from typing import Any


def padded_size(size: int) -> int:
    """Round up a little, so that tables of nearly one size, such as outer folds, share a program."""
    return round_up(size, max(8, 2 ** (size.bit_length() - 5)))


def ceil_div(numerator: Any, denominator: int) -> Any:
    return -(-numerator // denominator)


def round_up(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple
