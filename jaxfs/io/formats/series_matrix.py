"""A series matrix of the Gene Expression Omnibus: notes on the samples, then a row for each probe."""

import csv
import re
from collections import defaultdict
from dataclasses import replace

import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.io.columns import transposed
from jaxfs.io.formats.delimited import first_lines, read_delimited
from jaxfs.io.formats.source import Loaded, Source, without_flags

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_ABOUT_SAMPLES = re.compile(r"!Sample_(geo_accession|title|source_name|characteristics)(_ch\d)?\t")


def read_series_matrix(source: Source) -> Loaded:
    replace(source, transpose=False).measure(lambda part: part.count("\t"))
    notes, marks = [], {}
    with source.text() as file:
        for number, line in enumerate(file, 1):
            if _ABOUT_SAMPLES.match(line):
                notes.append(line.rstrip(" \n"))
            elif line.startswith((_BEGIN, _END)):
                marks[line.strip()] = number
    if marks.keys() != {_BEGIN, _END}:
        raise ValueError(f"{source.name} has no table between {_BEGIN} and {_END}. It may be cut short.")
    if marks[_END] - marks[_BEGIN] <= 2:
        raise ValueError(
            f"{source.name} describes its samples, but holds no measurements. "
            "GEO keeps those of sequencing studies in the series' supplementary files."
        )
    skipped = {*range(1, marks[_BEGIN] + 1), *range(marks[_END], number + 1)}
    table = replace(source, skip_rows=skipped, header=True, transpose=True, decimal=source.decimal or ".")
    with without_flags("--skip-rows"):
        loaded = read_delimited(table, first_lines(table))
    probes = transposed(loaded.frame.dropna(how="all"), loaded.decimal, source.codes)
    with source.parsed_as("a GEO series matrix"):
        about = _about_samples(notes, probes.index)
    varying = [name for name in about if about[name].nunique() > 1]
    characteristics = [name for name in varying if not name.startswith(("title", "source_name"))]
    frame = pd.concat([about, probes], axis=1)
    targets = characteristics or [name for name in varying if name != "title"]
    cause = f"No characteristic of the samples of {source.name} varies, so none can be the target."
    return Loaded(
        frame, targets, loaded.decimal, not_features=list(about), is_turned=True, lacks_target=cause
    )


def _about_samples(notes: list[str], samples: pd.Index) -> pd.DataFrame:
    """Characteristics go by the key in "key: value", since samples may list them in different lines."""
    rows = [(tag, cells[: len(samples)]) for tag, *cells in csv.reader(notes, delimiter="\t")]
    accessions = dict(rows).get("!Sample_geo_accession", samples)
    if unknown := samples.difference(accessions).tolist():
        raise ValueError(f"the line of !Sample_geo_accession lacks {listing(unknown)}.")
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for tag, cells in rows:
        field, _, channel = tag.removeprefix("!Sample_").partition("_ch")
        if len(cells) < len(samples):
            raise ValueError(f"a line of {tag} has {len(cells)} cells for {len(samples)} samples.")
        for sample, cell in zip(accessions, cells, strict=True):
            key, value = cell.split(":", 1) if field == "characteristics" and ":" in cell else (field, cell)
            if value.strip() and field != "geo_accession":
                column = columns[key.strip() + (f" (channel {channel})" if channel > "1" else "")]
                column[sample] = "; ".join(filter(None, [column.get(sample), value.strip()]))
    return pd.DataFrame(columns, samples, dtype=object)
