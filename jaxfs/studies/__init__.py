"""Algorithms x tables x runs: a paper's whole experiment, stored as it goes, with statistics and a report."""

from jaxfs.studies.design import presets
from jaxfs.studies.results import Results, load
from jaxfs.studies.runner import run
from jaxfs.studies.statistics import Comparison, compare

__all__ = ["Comparison", "Results", "compare", "load", "presets", "run"]
