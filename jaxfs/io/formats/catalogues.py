"""Tables that are known by a name: scikit-learn's bundled ones, and OpenML's."""

import re

from jaxfs.io.formats.matrices import labelled
from jaxfs.io.formats.source import Loaded, Source

BUNDLED = ("breast_cancer", "wine", "digits", "iris", "diabetes")


def load_bundled(source: Source) -> Loaded:
    from sklearn import datasets

    table = getattr(datasets, f"load_{source.name}")(as_frame=True)
    if hasattr(table, "target_names"):
        return Loaded(table.frame.assign(target=table.target_names[table.target]))
    return Loaded(table.frame)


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
