"""`jaxfs algorithms`: list the search methods, with their default settings."""

import argparse

from jaxfs import algorithms


def run(arguments: argparse.Namespace) -> int:
    for name in algorithms.names():
        settings = algorithms.get(name).settings.items()
        print(f"{name:<12}{', '.join(f'{setting}={value}' for setting, value in settings)}".rstrip())
    return 0
