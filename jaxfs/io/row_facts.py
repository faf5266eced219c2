"""Columns that say something of the rows, and are no features: their weights and events."""

import re

import numpy as np
import pandas as pd

from jaxfs.data.rows import refuse_cells


def as_weights(column: pd.Series) -> pd.Series:
    weights = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    refuse_cells(column, ~np.isfinite(weights) | (weights < 0), "A weight must be a number, zero or more")
    if not weights.any():
        raise ValueError(f"The weights in {column.name!r} are all zero.")
    return weights


def as_events(column: pd.Series, code: str | None = None) -> pd.Series:
    """Unless an event's `code` is given, 2 is refused: it may be an event, censored or a competing risk."""
    words = column.astype(str).str.lower().str.removesuffix(".0")
    if code is not None:
        if not (is_event := words == code.strip().lower().removesuffix(".0")).any():
            raise ValueError(f"No row of the column {column.name!r} has {code!r}, so there are no events.")
        return is_event.rename(f"{column.name}={code}")
    remedy = f"Name the value that marks an event, as in --event '{column.name}=0' or '{column.name}=1'"
    if re.search(r"(?<!un)censor|cnsr|(?<![a-z])cens(?![a-z])", column.name.lower()):
        raise ValueError(
            f"In a column named {column.name!r}, 1 marks a censored time in some tables and an event in "
            f"others. {remedy}."
        )
    is_event = words.isin(["1", "true", "yes"])
    rule = f"An event must be 1, true or yes, and a censored time 0, false or no. {remedy}"
    refuse_cells(column, ~is_event & ~words.isin(["0", "false", "no"]), rule)
    return is_event
