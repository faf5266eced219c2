"""`jaxfs predict`: a stored model's predictions for a table's rows, as CSV."""

import argparse
import sys
import warnings

from jaxfs._utils.text import for_spreadsheets
from jaxfs.cli.table import file_options
from jaxfs.deployment.model import Model


def run(arguments: argparse.Namespace) -> int:
    model = Model.load(arguments.folder, trusted=arguments.trust)
    frame = model.predict(arguments.table, row_labels=arguments.row_labels, **file_options(arguments))
    frame = frame.reset_index(names=frame.index.name or "row", allow_duplicates=True)
    if not arguments.verbatim:
        frame, given = for_spreadsheets(frame), frame
        if any(frame.iloc[:, j].dropna().tolist() != given.iloc[:, j].dropna().tolist() for j in (0, 1)):
            warnings.warn(
                "Some labels were escaped for spreadsheets. --verbatim prints them as they are.", stacklevel=1
            )
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")
    return 0
