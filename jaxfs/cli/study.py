"""`jaxfs study` and `jaxfs report`: many algorithms on many tables, compared."""

import argparse
import sys
from pathlib import Path

from jaxfs import studies
from jaxfs._utils.text import printable
from jaxfs.cli import hardware, parser
from jaxfs.studies.design import check_keys

SOME_CELLS_FAILED = 1


def run(arguments: argparse.Namespace) -> int:
    changes = check_keys(parser.settings(arguments.set) | ({"add": arguments.add} if arguments.add else {}))
    hardware.use(arguments.device)
    try:
        results = studies.run(
            arguments.study,
            arguments.out,
            data=arguments.data,
            quick=arguments.quick,
            redo=arguments.redo,
            devices="all" if arguments.device == "all" else None,
            scheduler=arguments.scheduler,
            verbose=not arguments.quiet,
            **changes,
        )
    except KeyboardInterrupt:
        print("Finished cells are stored. The same command goes on from here.", file=sys.stderr)
        raise
    _show(results, results.folder / "report.html")
    return SOME_CELLS_FAILED if len(results.failures) else 0


def report(arguments: argparse.Namespace) -> int:
    results = studies.load(arguments.folder)
    _show(results, results.write_report())
    return 0


def _show(results: studies.Results, page: Path) -> None:
    summary = results.summary().rename(index=printable).rename_axis(None)
    if summary.notna().any(axis=None):
        print(summary.to_string(float_format="{:.3f}".format, na_rep=""))
        print("Scores on the rows that guided a search are optimistic, and are no estimate of accuracy.")
    print(printable(results))
    print(f"Report: {printable(page)}")
