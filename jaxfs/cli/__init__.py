"""The `jaxfs` command: arguments in, tables and files out."""

import argparse
import gc
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn

from jaxfs._utils.text import one_line
from jaxfs.cli.parser import parse

INTERRUPTED = 130


def command() -> NoReturn:
    """The entry point. It has the process to itself, so it sets up JAX and the garbage collector."""
    arguments = parse(None)
    gc.disable()  # imports make many objects and little garbage
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from jaxfs.cli import cache

    cache.enable()
    pkgutil.resolve_name(arguments.run)
    gc.freeze()  # so no later collection visits them, nor do those at exit
    gc.enable()
    sys.exit(_run(arguments, cache.handle_warning))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command inside another program, whose settings stay as they are. Returns the exit status."""
    return _run(parse(argv))


def _run(arguments: argparse.Namespace, handle_warning: Callable[[str], bool] = lambda _: False) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal lacks must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    told: set[str] = set()

    def warn_once(message: Warning | str, *where: object, **_: object) -> None:
        if (line := one_line(message)) not in told and not handle_warning(line):
            told.add(line)
            print(f"jaxfs: warning: {line}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn_once
            return pkgutil.resolve_name(arguments.run)(arguments)
    except (ValueError, OSError) as error:
        print(f"jaxfs: error: {one_line(error)}", file=sys.stderr)
        return 2
    except MemoryError as error:
        advice = error if error.__cause__ else "Out of memory. Try fewer rows, columns or runs."
        print(f"jaxfs: error: {advice}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("jaxfs: interrupted", file=sys.stderr)
        return INTERRUPTED
