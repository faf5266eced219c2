"""Sizes of arrays, rounded so that compiled programs are shared."""

from typing import Any

import numpy as np
from jaxtyping import Bool


def padded_size(size: int) -> int:
    """Round up a little, so that tables of nearly one size, such as outer folds, share a program."""
    return round_up(size, max(8, 2 ** (size.bit_length() - 5)))


def power_of_two_from(size: int) -> int:
    """The least that is no smaller."""
    return 1 << (size - 1).bit_length()


def padded_batch(masks: Bool[np.ndarray, "p d"]) -> Bool[np.ndarray, "padded d"]:
    """With empty masks up to a power of two, so that batches of all sizes need few programs."""
    n_more = max(32, power_of_two_from(len(masks))) - len(masks)
    return np.concatenate([masks, np.zeros((n_more, masks.shape[1]), dtype=bool)]) if n_more else masks


def ceil_div(numerator: Any, denominator: int) -> Any:
    return -(-numerator // denominator)


def round_up(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple
