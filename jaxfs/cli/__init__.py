"""The `jaxfs` command: arguments in, tables and files out."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import jaxfs
from jaxfs._utils.text import one_line
from jaxfs.cli import algorithms, hardware, output, pyccea, select, study


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {one_line(message)} (see {self.prog} --help)\n")


def command() -> NoReturn:
    hardware.configure_process()
    sys.exit(main())


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="jaxfs", description=jaxfs.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=jaxfs.__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    select.add_to(commands)
    study.add_to(commands)
    pyccea.add_to(commands)
    algorithms.add_to(commands)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal lacks must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    told: set[str] = set()

    def warn_once(message: Warning | str, *where: object, **_: object) -> None:
        if (line := one_line(message)) not in told:
            told.add(line)
            print(f"jaxfs: warning: {line}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn_once
            return arguments.run(arguments)
    except (ValueError, OSError) as error:
        print(f"jaxfs: error: {one_line(error)}", file=sys.stderr)
        return 2
    except MemoryError:
        print("jaxfs: error: Out of memory. Try fewer rows, columns or runs.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("jaxfs: interrupted", file=sys.stderr)
        return output.INTERRUPTED
