"""Algorithms x tables x runs: a paper's whole experiment, stored as it goes, with statistics and a report.

`design` checks the keys, `tables` finds the data, and `plan` lists the cells with everything that their
numbers depend on. `runner` holds those inputs against what the `folder` has stored, and `scheduler` shares
the remaining `cells` among devices, or among a Dask cluster's workers. At each new width of table, one device
compiles the steps of all its algorithms at once. `results` and `report` read nothing but the folder.
"""

from jaxfs.studies.design import presets
from jaxfs.studies.results import Results, load
from jaxfs.studies.runner import run
from jaxfs.studies.statistics import Comparison, compare

__all__ = ["Comparison", "Results", "compare", "load", "presets", "run"]
