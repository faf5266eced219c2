"""Sizes of arrays, rounded so that compiled programs are shared."""

from typing import TypeVar, cast

import numpy as np
from jaxtyping import Array, Bool

Count = TypeVar("Count", bound=int | np.ndarray | Array)


def padded_size(size: int) -> int:
    """Round up by at most an eighth, or to a multiple of 8, so that similar tables share programs."""
    return round_up(size, max(8, 2 ** (size.bit_length() - 4)))


def padded_width(n_features: int) -> int:
    """With at least one column to spare."""
    return padded_size(n_features + 1)


def padded(values: np.ndarray, *shape: int, fill: object = 0) -> np.ndarray:
    """The values in the first corner of an array of this shape."""
    whole = np.full(shape, fill, values.dtype)
    whole[tuple(map(slice, values.shape))] = values
    return whole


def power_of_two_from(size: int) -> int:
    """The least that is no smaller."""
    return 1 << (size - 1).bit_length()


def padded_batch(masks: Bool[np.ndarray, "p d"]) -> Bool[np.ndarray, "padded d"]:
    """With empty masks up to a power of two, so that batches of all sizes need few programs."""
    n_rows = max(32, power_of_two_from(len(masks)))
    return masks if n_rows == len(masks) else padded(masks, n_rows, masks.shape[1])


def ceil_div(numerator: Count, denominator: int) -> Count:
    return cast(Count, -(-numerator // denominator))


def round_up(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple
