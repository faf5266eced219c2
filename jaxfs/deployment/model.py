"""`Model`: an estimator fitted on the chosen columns, with what it must know of them to read new rows."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from jaxfs._utils.text import warn
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator, Label, TableLike, TargetLike
from jaxfs.data.frames import as_frame, names_and_length, take_columns
from jaxfs.data.rows import row_labels
from jaxfs.data.sparse import with_dense
from jaxfs.deployment import contents, model_file
from jaxfs.deployment.inputs import CATEGORY, Input, as_scalar
from jaxfs.evidence.selection import Selection
from jaxfs.io.new_rows import Layout, last_number, read_new_rows
from jaxfs.io.read import File, as_names
from jaxfs.migrations import Stored
from jaxfs.objectives.array_model import model_name
from jaxfs.objectives.fitting import fit
from jaxfs.objectives.predictions import prediction_frame
from jaxfs.selection.procedure import Procedure

_MOST_CELLS = 2**22  # of the rows that are encoded at once, with a column for each category


@dataclass(frozen=True, eq=False, repr=False)
class Model(Stored):
    """A model that predicts from the chosen columns alone. Make one with `Model.fit` or `Model.load`.

    Attributes
    ----------
    estimator : estimator
        The fitted model with its imputing and scaling, as a scikit-learn estimator.
    features : list of str
        The columns that it needs.
    holds_rows : bool
        Whether it keeps training rows, as a k-NN or a support vector machine does. Whoever has such a model
        has those rows' chosen columns and targets.

    Examples
    --------
    >>> import jaxfs
    >>> X, y = jaxfs.read_table("iris")
    >>> selector = jaxfs.FeatureSelector(max_features=1, random_state=0).fit(X, y)
    >>> model = jaxfs.Model.fit(selector, X, y)
    >>> model.predict(X[model.features]).prediction.tolist()[:2]
    ['setosa', 'setosa']
    """

    estimator: Estimator
    _inputs: tuple[Input, ...]
    _n_features: int  # of the table that the selector saw
    _n_numbered: int  # columns of its file, if that had no header
    _targets: tuple[str, ...]
    _classes: tuple[Label, ...]
    _n_rows: int = 0  # that it was fitted on, which format 1 did not record

    @classmethod
    def fit(
        cls,
        selector: Estimator,
        X: TableLike,
        y: TargetLike,
        *,
        groups: TargetLike = None,
        time: TargetLike = None,
        sample_weight: TargetLike = None,
        final_estimator: Estimator = None,
    ) -> "Model":
        """Fit the model that `assess` scores, on all rows.

        Parameters
        ----------
        selector : estimator
            A fitted `FeatureSelector`, or any fitted scikit-learn selector.
        X, y, groups, time, sample_weight, final_estimator
            As for `assess`. X has all the columns that the selector saw.
        """
        procedure = Procedure.of(
            selector, X, y, groups, sample_weight, final_estimator, as_fitted=True, time=time
        )
        warn(procedure.dataset.notices)
        return model_of(Selection(procedure, procedure.fitted_choice()))

    @property
    def features(self) -> list[str]:
        return [each.name for each in self._inputs]

    @property
    def holds_rows(self) -> bool:
        return contents.holds_rows(self.estimator, self._n_rows)

    def predict(self, X: TableLike | File, **options: Any) -> pd.DataFrame:
        """For each row, by its label: the `prediction`, and a `probability_...` for each class.

        In survival the prediction is a risk. Several targets have a `prediction_...` each. If some rows
        have a category or a missing value that the model never saw, a last column, `warning`, says which.
        A file's blank row gets an empty prediction.

        Parameters
        ----------
        X : frame, array or path
            A frame, or a file that `read_table` reads, with the model's columns in any order. Others are
            ignored. An array has either the model's columns or all of the selector's, in their order.
        **options
            For a file, those of `read_table` that describe it: `transpose`, `header`, `skip_rows`, `sheet`,
            `encoding`, `decimal` and the limits. `row_labels` names a column that labels the rows.
        """
        if isinstance(X, str | os.PathLike):
            codes = {each.name: each.categories for each in self._inputs if each.kind == CATEGORY}
            layout = Layout(self._n_numbered, self._targets, self._classes)
            rows = read_new_rows(X, self.features, codes, layout, **options)
            return rows.with_blanks(self._predictions(rows.features))
        if options:
            raise ValueError(f"The options {listing(options)} are for a file, and X is none.")
        return self._predictions(X)

    def _predictions(self, X: TableLike) -> pd.DataFrame:
        given, columns = _columns(X, self.features, self._positions(X)), {}
        flags, notices = np.full(len(given), "", object), []
        for each in self._inputs:
            values, is_new = each.conformed(given[each.name])
            columns[each.name] = values.reset_index(drop=True)
            for doubt, rows in each.doubts(values, is_new).items():
                flags[rows] += f"; {doubt}"
                examples = f": {listing(values[rows].unique().tolist())}" if is_new[rows].any() else ""
                notices.append(f"In {rows.sum()} of {len(rows)} rows, {doubt}{examples}.")
        table, width = pd.DataFrame(columns), sum(1 + len(each.categories) for each in self._inputs)
        batches = (table[rows] for rows in gen_batches(len(table), max(1, _MOST_CELLS // width)))
        found = pd.concat(
            prediction_frame(self.estimator, each, self._classes, self._targets) for each in batches
        )
        if notices:
            found["warning"] = [flag.removeprefix("; ") for flag in flags]
        warn(notices, stacklevel=4)
        return found.set_axis(row_labels(X))

    def save(self, folder: File, *, store_rows: bool = False) -> None:
        """Write model.json and model.skops, which `Model.load` and `jaxfs predict` open.

        Parameters
        ----------
        folder : path
            It is made if need be, and a model that is there is replaced whole or not at all.
        store_rows : bool, default=False
            Whether to write a model that `holds_rows`. Without it, that is an error.
        """
        if not store_rows and self.holds_rows:
            raise ValueError(
                "The model holds training rows, so whoever has its files can read those rows. Pass "
                "store_rows=True to write it all the same, or select for a model that holds none, such as "
                "that of jaxfs.Linear()."
            )
        description = {
            "inputs": list(map(asdict, self._inputs)),
            "n_features": self._n_features,
            "n_rows": self._n_rows,
            "n_numbered": self._n_numbered,
            "targets": list(self._targets),
            "classes": list(self._classes),
        }
        model_file.write(Path(folder), description, self.estimator)

    @classmethod
    def load(cls, folder: File, *, trusted: Iterable[str] = ()) -> "Model":
        """Open what `save` or `jaxfs select --out` wrote. That runs no code from the files.

        Parameters
        ----------
        folder : path
            Of the two files.
        trusted : list of str, optional
            Types to allow beside those of jaxfs and scikit-learn, such as LightGBM's. The error names them.
        """
        stored, estimator = model_file.read(Path(folder), as_names(trusted))
        inputs = tuple(Input(**each) for each in stored["inputs"])
        return cls(
            estimator,
            inputs,
            stored["n_features"],
            stored["n_numbered"],
            tuple(stored["targets"]),
            tuple(stored["classes"]),
            stored.get("n_rows", 0),
        )

    def __repr__(self) -> str:
        return f"<Model: {model_name(self.estimator)} on {listing(self.features)}>"

    def _positions(self, X: TableLike) -> list[int]:
        names = names_and_length(X)[0]
        is_numbered = names == tuple(map(str, range(len(names)))) and not {*self.features} & {*names}
        if hasattr(X, "columns") and not is_numbered:
            if lacking := [name for name in self.features if name not in names]:
                raise ValueError(f"The table lacks columns that the model needs: {listing(lacking, 20)}.")
            if repeated := [name for name in self.features if names.count(name) > 1]:
                raise ValueError(f"Several columns are named {listing(repeated)}, which the model needs.")
            return list(map(names.index, self.features))
        if len(names) not in {len(self._inputs), self._n_features}:
            raise ValueError(
                f"X has {len(names)} columns and no names. Give the model's {len(self._inputs)} columns, or "
                f"all {self._n_features} that the selector saw."
            )
        return (
            [each.position for each in self._inputs]
            if len(names) == self._n_features
            else [*range(len(names))]
        )


def model_of(selection: Selection) -> Model:
    scorer, mask = selection.procedure.scorer, selection.choice.mask
    if not mask.any():
        raise ValueError("The selector chose no feature, so there is no model to fit.")
    if scorer.preprocessing is not None:
        raise ValueError(
            "A Pipeline's other steps need every column. Put them in final_estimator, or in a Wrapper."
        )
    dataset = selection.dataset.columns(mask)
    columns = _columns(dataset.X, list(dataset.names), range(len(dataset.names)))
    inputs = tuple(
        map(Input.of, (column for _, column in columns.items()), dataset.features.tolist(), dataset.nominal)
    )
    target = replace(dataset.target, classes=tuple(map(as_scalar, dataset.target.classes)))
    X = dataset
    if scorer.objective.takes_table_as_given:
        X = pd.concat({each.name: each.conformed(columns[each.name]).values for each in inputs}, axis=1)
    estimator = fit(scorer.model(dataset), X, target.y, dataset.units, dataset.weights)
    if X is dataset and dataset.nominal.any():  # new rows come with their categories as `Input` gives them
        categories = estimator[0].schema_.categories
        for j, known in categories.items():
            categories[j] = pd.Index([each if each is None else as_scalar(each) for each in known], object)
    n_numbered = last_number([*selection.dataset.names, *dataset.target_names])
    return Model(
        estimator, inputs, len(mask), n_numbered, dataset.target_names, target.classes, dataset.n_rows
    )


def _columns(X: TableLike, names: list[str], positions: Iterable[int]) -> pd.DataFrame:
    """Dense, and in this order."""
    positions = np.array(list(positions))
    some = take_columns(X, np.isin(np.arange(len(names_and_length(X)[0])), positions))
    frame = as_frame(some).infer_objects().iloc[:, np.argsort(np.argsort(positions))].set_axis(names, axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"Several chosen columns are named {listing(frame.columns[frame.columns.duplicated()])}."
        )
    return with_dense(frame, names)
