"""Algorithms compare fitness in float32, where 1e9 + 1 and 1e9 + 2 tie. This keeps such values apart.

Subtracting the constant would cost the digits of small values that come later, as when 1e9 is the penalty of
a subset that breaks a rule. So values near it are spread out, and far ones are only scaled. The order stays.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

_NARROW = 2**-10  # values that differ by less than this share of their size have few digits to tell them by
_REACH = 8  # times the first values' range, within which differences keep their proportions


class Magnifier(NamedTuple):
    """Of each run. It is settled by the first values that differ, and until then changes nothing."""

    centre: Float[ArrayLike, "*runs 1"] = np.full(1, np.inf, np.float32)
    width: Float[ArrayLike, "*runs 1"] = np.zeros(1, np.float32)  # infinite if nothing need be magnified

    def after(self, values: Float[np.ndarray, "*runs n"]) -> "Magnifier":
        is_finite = np.isfinite(values)
        least = values.min(axis=-1, keepdims=True, where=is_finite, initial=np.inf)
        centre = np.where(np.isfinite(self.centre), self.centre, least).astype(np.float32)
        values = np.where(is_finite, values, np.nan)
        width = np.abs(values - centre).max(axis=-1, keepdims=True, where=is_finite, initial=0)
        is_rounded = (values.astype(np.float32) != values).any(axis=-1, keepdims=True, where=is_finite)
        is_needed = is_rounded & (width < _NARROW * np.abs(centre))
        width = np.where(is_needed | (width == 0), _REACH * width, np.inf)
        return Magnifier(centre, np.where(np.asarray(self.width) > 0, self.width, width).astype(np.float32))

    def __call__(self, values: Float[np.ndarray, "*runs n"]) -> Float[np.ndarray, "*runs n"]:
        with np.errstate(invalid="ignore"):
            distance, width = values - np.asarray(self.centre), np.where(self.width, self.width, np.inf)
            shift = np.abs(values) / 2 * distance / (np.abs(distance) + width)
        return (values + np.nan_to_num(shift)).astype(np.float32)
