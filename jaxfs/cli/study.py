"""`jaxfs study` and `jaxfs report`: many algorithms on many tables, compared."""

import argparse
import sys
from pathlib import Path
from typing import Any

import jax

from jaxfs import studies
from jaxfs._utils.text import printable
from jaxfs.cli import flags, hardware
from jaxfs.studies.design import check_keys

SOME_CELLS_FAILED = 1


def add_to(commands: Any) -> None:
    purpose = "run many algorithms on many tables, or go on from where that stopped, and write a report"
    parser = commands.add_parser("study", help=purpose, description=purpose, allow_abbrev=False)
    parser.set_defaults(run=run_study)
    add = parser.add_argument
    add("study", metavar="STUDY", help=f"a TOML file, or one of: {', '.join(studies.presets())}")
    add("--data", type=Path, metavar="DIR", help="the tables' folder (default: that of the study's file)")
    add("--out", type=Path, metavar="DIR", required=True, help="a new folder, or this study's own")
    add("--quick", action="store_true", help="run the study's small size")
    add("--set", **flags.SETTINGS, help="keys of the study, such as n_runs=5")
    add("--redo", action="store_true", help="set aside results of other tables, settings or code")
    add("--device", default="all", choices=hardware.DEVICES, help="default: all, each with a cell at a time")
    add("--distributed", action="store_true", help="join other hosts by jax.distributed.initialize()")
    add("--quiet", action="store_true", help="show no progress")

    purpose = "write a study's report again, from what its folder holds"
    parser = commands.add_parser("report", help=purpose, description=purpose, allow_abbrev=False)
    parser.set_defaults(run=run_report)
    parser.add_argument("folder", type=Path, metavar="DIR")


def run_study(arguments: argparse.Namespace) -> int:
    changes = check_keys(dict(map(flags.setting, arguments.set)))
    if arguments.distributed:
        jax.distributed.initialize()
    hardware.use(arguments.device)
    try:
        results = studies.run(
            arguments.study,
            arguments.out,
            data=arguments.data,
            quick=arguments.quick,
            redo=arguments.redo,
            devices="all" if arguments.device == "all" or arguments.distributed else None,
            verbose=not arguments.quiet,
            **changes,
        )
    except KeyboardInterrupt:
        print("Finished cells are stored. The same command goes on from here.", file=sys.stderr)
        raise
    if jax.process_index() == 0:
        _show(results, results.folder / "report.html")
    return SOME_CELLS_FAILED if len(results.failures) else 0


def run_report(arguments: argparse.Namespace) -> int:
    results = studies.load(arguments.folder)
    _show(results, results.write_report())
    return 0


def _show(results: studies.Results, page: Path) -> None:
    summary = results.summary().rename(index=printable).rename_axis(None)
    if summary.notna().any(axis=None):
        print(summary.to_string(float_format="{:.3f}".format, na_rep=""))
        print("Scores on the rows that guided a search are too high, and are no accuracy.")
    print(printable(results))
    print(f"Report: {printable(page)}")
