"""The prepared table that evaluators carry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._checks import Columns
from jaxfs.data.features import Encoder, as_frame, column_names
from jaxfs.data.target import Target, encode_groups, encode_target

_LARGEST_VALUE = 1e16  # a million squared differences of this size still fit in float32


@dataclass(frozen=True)
class Table:
    values: Float[np.ndarray, "n d"]  # float32: scaled numbers and category codes, with no gaps
    nominal: Bool[np.ndarray, " d"]
    names: tuple[str, ...]
    target: Target
    groups: Int[np.ndarray, " n"] | None


def prepare_table(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    task: str = "auto",
    scale: str | None = "minmax",
    nominal: Columns | None = None,
) -> Table:
    frame = as_frame(X)
    names = column_names(frame)
    target = encode_target(y, len(frame), task)
    encoder = Encoder(scale, nominal).fit(frame)
    values = np.asarray(encoder.transform(frame))
    too_large = ~(np.ptp(values, axis=0) < _LARGEST_VALUE)
    if too_large.any():
        raise ValueError(
            f"Column {names[np.argmax(too_large)]!r} spans too wide a range for float32 distances. "
            "Rescale it, or use scale='minmax'."
        )
    return Table(
        values.astype(np.float32), encoder.nominal_, names, target, encode_groups(groups, len(frame))
    )
