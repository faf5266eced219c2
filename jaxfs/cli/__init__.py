"""The `jaxfs` command: arguments in, tables and files out."""

import argparse
import gc
import io
import os
import pkgutil
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TextIO

from jaxfs._utils.text import one_line
from jaxfs.cli.parser import parse

INTERRUPTED = 130


def command() -> NoReturn:
    """The entry point. It has the process to itself, so it sets up JAX and the garbage collector."""
    # An import that is cut short may fail in any way, and there is nothing to keep yet.
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    sys.stdout, sys.stderr = map(_outlasting_its_reader, (sys.stdout, sys.stderr))
    arguments = parse(None)
    gc.disable()  # imports make many objects and little garbage
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own reserves 1 GiB under a ulimit
    from jaxfs.cli import cache

    cache.enable()
    pkgutil.resolve_name(arguments.run)
    gc.freeze()  # so no later collection visits them, nor do those at exit
    gc.enable()
    signal.signal(signal.SIGINT, usual)
    sys.exit(_run(arguments, cache.handle_warning))


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _outlasting_its_reader(stream: TextIO) -> TextIO:
    """A reader that has had enough, such as `head`, must not cost the files that are still to be written."""
    if stream is None or stream.isatty():
        return stream
    raw = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(raw, stream.encoding, stream.errors, line_buffering=stream is sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command inside another program, whose settings stay as they are. Returns the exit status."""
    return _run(parse(argv))


def _run(arguments: argparse.Namespace, handle_warning: Callable[[str], bool] = lambda _: False) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal lacks must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments.warnings = []  # all that were shown, for the JSON and the report

    def warn_once(message: Warning | str, *where: object, **_: object) -> None:
        if (line := one_line(message)) not in arguments.warnings and not handle_warning(line):
            arguments.warnings.append(line)
            print(f"jaxfs: warning: {line}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn_once
            warnings.filterwarnings(
                "always", category=UserWarning, module="jaxfs"
            )  # they belong to the result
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
