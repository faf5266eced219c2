"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from itertools import chain, islice
from typing import IO

import numpy as np
import pandas as pd

from jaxfs.io.formats.source import Loaded, Source

_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
_ROLES = re.compile(r"@(input|output)s?\s+(.*)", re.IGNORECASE)


def read_arff(source: Source) -> Loaded:
    import arff

    with source.text() as file:
        header, target = _plain_header(file)
        n_rows = sum(line.lstrip()[:1] not in {"", "%"} for line in file)
    if not n_rows:
        raise source.no_rows()
    source.check_size(n_rows, sum(line.startswith("@attribute") for line in header))
    with source.text() as file, source.parsed_as("ARFF"):
        data = (line.replace("<null>", "?") for line in islice(file, len(header), None))
        table = arff.load(chain(header, data), encode_nominal=True, return_type=arff.DENSE_GEN)
        names, kinds = zip(*table["attributes"], strict=True)
        cells = np.empty((n_rows, len(names)), object if "STRING" in kinds else float)
        for row in range(n_rows):
            try:
                cells[row] = next(table["data"])
            except arff.ArffException as error:
                error.line = row + 1
                raise ValueError(str(error).replace(" line ", " data row ")[:200]) from error
    frame = pd.DataFrame({j: _typed(cells[:, j], kind) for j, kind in enumerate(kinds)})
    return Loaded(frame.set_axis(names, axis=1).set_axis(frame.index + 1), target)


def _plain_header(file: IO[str]) -> tuple[list[str], str | None]:
    """Line for line, in the words that the library takes, and KEEL's output."""
    header, target = [], None
    for line in map(str.strip, file):
        if attribute := _ATTRIBUTE.fullmatch(line):
            # As integers, the library would cut fractions off. It takes no ranges, and no dates.
            kind = re.sub(r"(?i)^(integer|real|numeric).*", "numeric", attribute[2])
            line = f"@attribute {attribute[1]} {re.sub(r'(?i)^date.*', 'string', kind)}"
        elif roles := _ROLES.fullmatch(line):
            target, line = roles[2].split(",")[0].strip() if roles[1].lower() == "output" else target, ""
        elif line.lower().startswith("@relation"):
            line = "@relation table"
        header.append(line)
        if line.lower().startswith("@data"):
            break
    return header, target


def _typed(cells: np.ndarray, kind: str | list[str]) -> np.ndarray | pd.Categorical:
    if isinstance(kind, list):
        return pd.Categorical.from_codes(np.nan_to_num(cells.astype(float), nan=-1).astype(int), kind)
    return cells if kind == "STRING" else cells.astype(float)
