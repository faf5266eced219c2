"""Tables that are known by a name: scikit-learn's bundled ones, a synthetic one, and OpenML's."""

import re

import numpy as np
import pandas as pd

from jaxfs.io.formats.matrices import labelled
from jaxfs.io.formats.source import Loaded, Source

BUNDLED = ("breast_cancer", "wine", "digits", "iris", "diabetes", "synthetic")


def load_bundled(source: Source) -> Loaded:
    from sklearn import datasets

    if source.name == "synthetic":
        return Loaded(_synthetic())
    table = getattr(datasets, f"load_{source.name}")(as_frame=True)
    if hasattr(table, "target_names"):
        return Loaded(table.frame.assign(target=table.target_names[table.target]))
    return Loaded(table.frame)


def _synthetic() -> pd.DataFrame:
    """A small table after Guyon's (2003) Madelon. The names say which columns carry the class."""
    from sklearn import datasets

    shape = {"n_informative": 5, "n_redundant": 0, "n_clusters_per_class": 4, "class_sep": 1.5}
    X, y = datasets.make_classification(600, 97, **shape, shuffle=False, random_state=0)
    rng = np.random.RandomState(0)  # whose stream never changes
    copies = X[:, :3] + 0.1 * rng.normal(size=(600, 3))
    names = [f"signal {j + 1}" for j in range(5)] + [f"noise {j + 1}" for j in range(92)]
    frame = pd.DataFrame(np.hstack([X, copies]), columns=names + [f"copy of {name}" for name in names[:3]])
    return frame.assign(target=np.array(["no", "yes"])[y]).iloc[rng.permutation(600)].reset_index(drop=True)


def fetch_openml(source: Source) -> Loaded:
    from sklearn import datasets

    if not (found := re.fullmatch(r"openml:(\d+)", source.name)):
        raise ValueError(f"Name a table of OpenML by its number, as in openml:61, not {source.name}.")
    with source.parsed_as("a table of OpenML"):
        table = datasets.fetch_openml(data_id=int(found[1]), as_frame="auto")
    source.check_size(*table.data.shape)
    if table.frame is None:
        return labelled(source, table.data, table.target, table.feature_names)
    labels = table.target_names
    return Loaded(table.frame, labels, not_features=labels if len(labels) > 1 else ())
