"""`jaxfs predict` and `jaxfs score`: a stored model on a table of new rows."""

import argparse
import sys
import warnings
from dataclasses import replace

from jaxfs._utils.text import for_spreadsheets, with_nulls
from jaxfs.cli.output import as_json
from jaxfs.cli.table import file_options
from jaxfs.deployment.model import Model


def run(arguments: argparse.Namespace) -> int:
    model = Model.load(arguments.folder, trusted=arguments.trust)
    frame = model.predict(
        arguments.table, times=arguments.times, row_labels=arguments.row_labels, **file_options(arguments)
    )
    frame = frame.reset_index(names=frame.index.name or "row", allow_duplicates=True)
    if not arguments.verbatim:
        frame, given = for_spreadsheets(frame), frame
        if any(frame.iloc[:, j].dropna().tolist() != given.iloc[:, j].dropna().tolist() for j in (0, 1)):
            warnings.warn(
                "Some labels were escaped for spreadsheets. --verbatim prints them as they are.", stacklevel=1
            )
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")
    return 0


def score(arguments: argparse.Namespace) -> int:
    if arguments.event and not arguments.target:
        raise ValueError("With --event, name the column of the times with --target.")
    found = Model.load(arguments.folder, trusted=arguments.trust).validate(
        arguments.table,
        [*filter(None, [arguments.event]), *arguments.target],
        sample_weight=arguments.weights,
        **{name: vars(arguments)[name] for name in ("groups", "time", "scoring", "times")},
        **file_options(arguments),
    )
    curves = {
        f"{time:.12g}": list(map(with_nulls, frame.to_dict("records")))
        for time, frame in found.calibration.items()
    }
    summary = vars(found) | {"calibration": curves, "warnings": arguments.warnings}
    print(as_json(summary) if arguments.json else replace(found, warnings=()))
    return 0
