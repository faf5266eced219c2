"""`jaxfs algorithms`: list the search methods, with their default settings."""

import argparse
from typing import Any

from jaxfs import algorithms


def add_to(commands: Any) -> None:
    commands.add_parser("algorithms", help="list the search methods", description=__doc__).set_defaults(
        run=run
    )


def run(arguments: argparse.Namespace) -> int:
    for name in algorithms.names():
        settings = algorithms.get(name).settings.items()
        print(f"{name:<12}{', '.join(f'{setting}={value}' for setting, value in settings)}".rstrip())
    return 0
