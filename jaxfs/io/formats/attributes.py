"""Weka's ARFF, dense or sparse, and the labels that MEKA and KEEL declare in it, or Mulan beside it."""

import re
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse

from jaxfs.core.checks import listing
from jaxfs.data.sparse import as_sparse_frame
from jaxfs.io.columns import find_columns, matching
from jaxfs.io.formats.arff_syntax import Attribute, is_blank, parse, unquoted
from jaxfs.io.formats.source import Loaded, Source

Row = tuple[Float[np.ndarray, " d"], float]  # its cells and its weight
Weights = Float[np.ndarray, " n"]

_LABEL_COUNT = re.compile(r"(?:^|[\s:])-C\s+([-+]?\d+)(?![\d.])")


@dataclass
class _Header:
    relation: str = ""
    attributes: dict[str, Attribute] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def add(self, tokens: list[str]) -> bool:
        """Takes in one line, and says whether it was the last."""
        keyword, rest = tokens[0].lower().removesuffix("s"), tokens[1:]
        if keyword == "@relation":
            self.relation = " ".join(rest).strip("'\"")
        elif keyword in {"@input", "@output"}:
            (self.inputs if keyword == "@input" else self.outputs).extend(map(unquoted, rest))
        elif keyword == "@attribute":
            attribute = Attribute(rest)
            if self.attributes.setdefault(attribute.name, attribute) is not attribute:
                raise ValueError(f"two attributes are named {attribute.name!r}")
        elif keyword == "@data" and rest:
            raise ValueError("@data should be alone on its line")
        elif keyword.startswith("@") and keyword != "@data":
            raise ValueError(f"{tokens[0][:60]!r} is no keyword of ARFF")
        return keyword == "@data"


def read_arff(source: Source) -> Loaded:
    n_stored = source.measure(_n_separators)
    header, n_lines = _Header(), sum(1 for _ in _lines(source))
    with closing(_lines(source)) as lines:
        for line in lines:
            n_lines -= 1
            source.check_size(0, len(header.attributes))
            if parse(*line, header.add, source.name):
                break
        attributes = list(header.attributes.values())
        if not (n_lines and attributes):
            raise ValueError(f"{source.name} has no rows of data under lines of @attribute and @data.")
        rows = (parse(*line, partial(_row, attributes), source.name) for line in lines)
        if source.keeps_sparse(n_lines, len(attributes), n_stored + n_lines):
            frame, weights = _sparse_frame(rows, attributes, source)
        else:
            frame, weights = _dense_frame(rows, attributes, n_lines)
    labels, not_features = _roles(header, frame.columns, source)
    own_weights = pd.Series(weights, frame.index, name="weight") if (weights != 1).any() else None
    return Loaded(frame, labels, not_features=not_features, weights=own_weights)


def _n_separators(text: str) -> int:
    """An estimate of the stored cells."""
    return text.count(",") or text.count(" ") + text.count("\t")


def _dense_frame(
    rows: Iterable[Row], attributes: list[Attribute], n_rows: int
) -> tuple[pd.DataFrame, Weights]:
    cells, weights = np.empty((n_rows, len(attributes))), np.empty(n_rows)
    for number, row in enumerate(rows):
        cells[number], weights[number] = row
    columns = {each.name: each.column(cells[:, j]) for j, each in enumerate(attributes)}
    return pd.DataFrame(columns, pd.RangeIndex(1, n_rows + 1)), weights


def _sparse_frame(
    rows: Iterable[Row], attributes: list[Attribute], source: Source
) -> tuple[pd.DataFrame, Weights]:
    """Numbers stay sparse, and so does an attribute of the values {0, 1}, which becomes those numbers."""
    found = (((stored := np.flatnonzero(cells != 0)), cells[stored], weight) for cells, weight in rows)
    columns, values, weights = zip(*found, strict=True)
    cells = np.concatenate(values), np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    matrix, index = (
        sparse.csr_array(cells, (len(weights), len(attributes))).tocsc(),
        pd.RangeIndex(1, len(weights) + 1),
    )
    stays = np.array([each.kind == "numeric" or list(each.values) == ["0", "1"] for each in attributes])
    source.check_size(len(index), int(np.sum(~stays)))
    names, others = pd.Index([each.name for each in attributes]), np.flatnonzero(~stays)
    dense = {names[j]: attributes[j].column(matrix[:, [j]].toarray().ravel()) for j in others}
    parts = [as_sparse_frame(matrix[:, stays], index, names[stays].tolist()), pd.DataFrame(dense, index)]
    return pd.concat(parts, axis=1)[names], np.array(weights)


def _lines(source: Source) -> Generator[tuple[int, str], None, None]:
    with source.text() as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if not is_blank(line))


def _row(attributes: list[Attribute], tokens: list[str]) -> Row:
    weight, width = 1.0, len(attributes)
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        tokens, weight = tokens[:-3], float(unquoted(tokens[-2]))
    if tokens[0] != "{":
        if len(tokens) != width or "{" in tokens or "}" in tokens:
            raise ValueError(f"the row has {len(tokens)} cells for {width} attributes")
        return np.array(list(map(Attribute.number, attributes, tokens))), weight
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("a sparse row should hold pairs of an index and a value, within braces")
    cells, indices = np.zeros(width), tokens[1:-1:2]
    if len(set(indices)) < len(indices) or not all(j.isdecimal() and int(j) < width for j in indices):
        raise ValueError(f"a sparse row's indices should differ, and lie from 0 to {width - 1}")
    for j, token in zip(map(int, indices), tokens[2::2], strict=True):
        cells[j] = attributes[j].number(token)
    return cells, weight


def _roles(header: _Header, names: pd.Index, source: Source) -> tuple[list[str], list[str]]:
    """The labels, and all columns that are no features."""
    labels = find_columns(names, header.outputs, "@outputs") or _mulan_labels(names, source)
    labels = labels or _meka_labels(header.relation, names, source)
    if unknown := [name for name in header.inputs if not matching(names, name)]:
        if labels and len(header.inputs) + len(labels) == len(names):  # so no attribute is left out
            return labels, labels
        raise ValueError(
            f"The @inputs of {source.name} name {listing(unknown)}, but no attribute does. Correct that line."
        )
    inputs = find_columns(names, header.inputs, "@inputs") if header.inputs else names
    others = names.difference(inputs, sort=False).tolist()
    return labels or others, [*labels, *others]


def _mulan_labels(names: pd.Index, source: Source) -> list[str]:
    """Those of NAME.xml, beside NAME.arff or NAME-train.arff."""
    path = source.path.with_name(re.sub(r"([-_](train|test))?\.arff.*", ".xml", source.path.name, flags=re.I))
    if path.suffix != ".xml" or not path.is_file():
        return []
    try:
        labels = [each.get("name", "") for each in ElementTree.parse(path).findall(".//{*}label")]
    except ElementTree.ParseError as error:
        raise ValueError(
            f"{path.name}, which should name the labels of {source.name}, is no XML: {error}"
        ) from error
    if unknown := [label for label in labels if label not in names]:
        raise ValueError(f"{path.name} names the labels {listing(unknown)}, but {source.name} lacks them.")
    return names[names.isin(labels)].tolist()


def _meka_labels(relation: str, names: pd.Index, source: Source) -> list[str]:
    """`-C 3` in the relation's name means the first three attributes, and `-C -3` the last three."""
    # Weka appends each filter that was applied, with options of its own.
    options, _, filters = relation.split(":", 1)[-1].partition("-weka.")
    count = int(found[1]) if (found := _LABEL_COUNT.search(options)) else 0
    if abs(count) >= len(names):
        raise ValueError(f"{source.name} declares {abs(count)} labels by -C, among {len(names)} attributes.")
    if f".Remove-R1-{count}_" in filters:  # Mulan's copies cut the labels off, and joined them on at the end
        count = -count
    return (names[:count] if count >= 0 else names[count:]).tolist()
