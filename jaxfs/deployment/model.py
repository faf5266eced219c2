"""`Model`: an estimator fitted on the chosen columns, with what it must know of them to read new rows."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from jaxfs._utils.text import warn, with_nulls
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator, Label, TableLike, TargetLike
from jaxfs.data.rows import check_aligned
from jaxfs.data.target import (
    CLASSIFICATION,
    MULTILABEL,
    REGRESSION,
    SURVIVAL,
)
from jaxfs.deployment import contents, model_file
from jaxfs.deployment.inputs import CATEGORY, Input, as_scalar
from jaxfs.deployment.labelled_file import Wanted, read_labelled
from jaxfs.deployment.new_table import NewTable, dense_columns
from jaxfs.deployment.validation import Labelled, Validation, known_target
from jaxfs.evidence.selection import Selection
from jaxfs.io.new_rows import Layout, NewRows, last_number, read_new_rows
from jaxfs.io.read import File, as_names
from jaxfs.migrations import Stored
from jaxfs.objectives.array_model import ArrayModel, model_name
from jaxfs.objectives.conventions import layers
from jaxfs.objectives.fitting import fit
from jaxfs.objectives.predictions import prediction_frame
from jaxfs.objectives.scorers import task_of
from jaxfs.objectives.survival import checked_times
from jaxfs.selection.procedure import Procedure


class Predictions(pd.DataFrame):
    """As an array, it is the predictions alone, which is what scikit-learn's scorers expect of `predict`."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.loc[:, self.columns.str.startswith("prediction")], dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Stored, BaseEstimator):
    """A model that predicts from the chosen columns alone. Make one with `Model.fit` or `Model.load`.

    It is a fitted scikit-learn estimator, so `permutation_importance`, `partial_dependence` and scorers take
    it. To calibrate it on other rows, wrap it in `FrozenEstimator`.

    Attributes
    ----------
    estimator : estimator
        The fitted model with its imputing and scaling, as a scikit-learn estimator.
    features : list of str
        The columns that it needs, which are also its `feature_names_in_`.
    coefficients : DataFrame or None
        Of `Linear`'s model, by term: the `coefficient` in the column's own unit, its 95% interval from `low`
        to `high`, and a category's `reference` level. The intervals allow for the selection. Two classes add
        an `odds_ratio`, and survival a `hazard_ratio`, each with `ratio_low` and `ratio_high`.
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
    _n_rows: int = 0  # that it was fitted on, which format 1 did not record, nor any of the rest
    _stated_task: str | None = None
    _scoring: str | None = None
    _pos_label: Label = None
    _follow_up: float | None = None  # the last survival time
    _dependence: tuple[str | None, str | None] = (None, None)  # the names of the groups and the time
    _coefficients: pd.DataFrame | None = None

    @classmethod
    def fit(
        cls,
        selector: Estimator,
        X: TableLike,
        y: TargetLike = None,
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
        if not hasattr(selector, "fit"):
            raise ValueError(
                "A Model is made by Model.fit(selector, X, y), and is not fitted again. To cross-validate, "
                "use jaxfs.assess. To calibrate it on other rows, wrap it in sklearn.frozen.FrozenEstimator."
            )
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

    @property
    def coefficients(self) -> pd.DataFrame | None:
        frame = self._coefficients
        if frame is None or self._task == REGRESSION or len(self._classes) > 2:
            return None if frame is None else frame.copy()
        names = ["hazard_ratio" if self._task == SURVIVAL else "odds_ratio", "ratio_low", "ratio_high"]
        ratios = np.exp(frame[["coefficient", "low", "high"]].clip(upper=700)).set_axis(names, axis=1)
        return frame.join(ratios)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.features, object)

    @property
    def n_features_in_(self) -> int:
        return len(self._inputs)

    @property
    def classes_(self) -> np.ndarray:
        if not self._classes:
            raise AttributeError("Only a model of classes has classes_.")
        return np.array(self._classes)

    def predict(self, X: TableLike | File, *, times: Sequence[float] = (), **options: Any) -> pd.DataFrame:
        """For each row, by its label: the `prediction`, and a `probability_...` for each class.

        In survival the prediction is a relative risk. Several targets have a `prediction_...` each. A last
        column, `warning`, is there if some row has a number far outside the training range, or a category or
        a missing value that the model never saw. A file's blank row gets an empty prediction.

        Parameters
        ----------
        X : frame, array, dict, Series or path
            A frame, or a file that `read_table` reads, with the model's columns in any order. Others are
            ignored. An array has either the model's columns or all of the selector's, in their order. A dict
            or a Series is one row.
        times : list of float, optional
            In survival: adds the chance of the event by each of these times, such as `risk_365`.
        **options
            For a file, those of `read_table` that describe it: `transpose`, `header`, `skip_rows`, `sheet`,
            `encoding`, `decimal` and the limits. `row_labels` names a column that labels the rows.

        Notes
        -----
        The new table may differ from the training table:

        - A missing value: It is treated as in training: the median, a category of its own, or boosting's own
          branch. The row is flagged if training had none.
        - A number far outside the training range: The row is flagged. That is beyond half the range from
          either end, and further for a long tail or under 200 training rows.
        - A category that the model never saw: It matches no known one, and boosting takes it as missing. The
          row is flagged.
        - A column with no known value, in 20 rows or more: An error, since it is probably the wrong column.
          It passes if it holds a single new category, such as a new shop, or if it was so often empty in
          training that this could be chance.
        - A known category, written otherwise: `7`, `7.0` and `"07"` are one, as are `True` and `TRUE`, and
          the spellings that a table's reader unifies. A cell that fits two categories is an error.
        - A chosen column is absent: An error that names it. In libsvm, it is 0.
        - Text where there were numbers, or the reverse: An error that names the column. Dates may be text
          such as `2024-03-31`, and truth values may stand for 0 and 1.
        - Times without a zone after training with one, or the reverse: An error.
        - A blank row: It gets an empty prediction. In a file of one column, it is a missing value.
        - No header: The file must be laid out as the training table was. The target's column may be empty,
          and may be left out if it follows all chosen columns. If a regression target comes before one, it
          must be empty. Otherwise, add a header with names such as `column 3`.
        """
        if isinstance(X, str | os.PathLike):
            rows = self._read(X, {}, **options)
            return Predictions(rows.with_blanks(self._predictions(rows.features, times)))
        if options:
            raise ValueError(f"The options {listing(options)} are for a file, and X is none.")
        return Predictions(self._predictions(X, times))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: TableLike) -> Float[np.ndarray, "n classes"]:
        """Each row's probability of each of `classes_`, or of each label.

        Parameters
        ----------
        X : frame, array, dict or Series
            As for `predict`.
        """
        return self._predictions(X).filter(regex="^probability_").to_numpy()

    def score(self, X: TableLike, y: TargetLike, sample_weight: TargetLike = None) -> float:
        """Accuracy, R² or Harrell's concordance, as in scikit-learn. `validate` adds an interval.

        Parameters
        ----------
        X, y, sample_weight
            As for `validate`.
        """
        warn((rows := self._labelled(X, y, None, sample_weight, None)).table.notices)
        return rows.score("accuracy" if self._task == MULTILABEL else None, None)

    def validate(
        self,
        X: TableLike | File,
        y: TargetLike = None,
        *,
        groups: TargetLike = None,
        time: TargetLike = None,
        sample_weight: TargetLike = None,
        scoring: str | None = None,
        times: Sequence[float] = (),
        **options: Any,
    ) -> Validation:
        """The `score` on labelled rows that the model never saw, its `interval`, and the `shifted` columns.

        Parameters
        ----------
        X : frame, array or path
            As for `predict`.
        y : array, optional
            The target. For a file, the name of its column, or of those of the events and the times. By
            default they are named as in training.
        groups, time, sample_weight : array, optional
            As for `assess`. The first two widen the interval. For a file they are columns' names, and those
            of the groups and the time in training are taken if it has them.
        scoring : str, optional
            By default that of the selection.
        times : list of float, optional
            In survival: sets the predicted risks by these times beside the observed, in `calibration`.
        **options
            For a file, as for `predict`.
        """
        notices: list[str] = []
        if isinstance(X, str | os.PathLike):
            wanted = Wanted(as_names(y or self._targets), groups, time, sample_weight, self._dependence)
            read = partial(self._read, X, **options)
            X, y, groups, time, sample_weight, notices = read_labelled(
                read, wanted, self._task, self._classes
            )
        rows = self._labelled(X, y, groups, sample_weight, time)
        score = scoring or self._scoring, self._pos_label
        found = rows.validation(*score, self._checked_times(times), self._inputs, self._n_rows, notices)
        warn(found.warnings)
        return found

    def _labelled(
        self, X: TableLike, y: TargetLike, groups: TargetLike, weights: TargetLike, time: TargetLike
    ) -> Labelled:
        check_aligned(X=X, y=y, groups=groups, sample_weight=weights, time=time)
        table = NewTable.of(X, self._inputs, self._n_features)
        target = known_target(y, len(table.frame), self._task, self._classes, len(self._targets))
        return Labelled.of(self.estimator, table, target, groups, weights, time)

    def _read(self, path: File, more: Mapping[str, Sequence[Label] | None], **options: Any) -> NewRows:
        """`more` are further columns that are needed, each with its categories or else None."""
        codes = {each.name: each.categories for each in self._inputs if each.kind == CATEGORY}
        codes |= {name: list(each) for name, each in more.items() if each is not None}
        layout = Layout(self._n_numbered, self._targets, self._classes)
        return read_new_rows(path, list(dict.fromkeys([*self.features, *more])), codes, layout, **options)

    def _predictions(self, X: TableLike, times: Sequence[float] = ()) -> pd.DataFrame:
        table, times = NewTable.of(X, self._inputs, self._n_features), self._checked_times(times)
        found = pd.concat(
            prediction_frame(self.estimator, table.frame[rows], self._classes, self._targets, times)
            for rows in table.batches
        )
        if table.notices:
            found["warning"] = table.flags.tolist()
        warn(table.notices, stacklevel=4)
        return found.set_axis(table.labels)

    def _checked_times(self, times: Sequence[float]) -> list[float]:
        if np.size(times) and self._task != SURVIVAL:
            raise ValueError(f"times are for risks in survival, and this model is for {self._task}.")
        return checked_times(times, self._follow_up or np.inf).tolist()

    @property
    def _task(self) -> str:
        tasks = task_of("auto", self.estimator), *(vars(each).get("task") for each in layers(self.estimator))
        inferred = CLASSIFICATION if self._classes else SURVIVAL if SURVIVAL in tasks else REGRESSION
        return self._stated_task or inferred

    def __sklearn_tags__(self) -> Tags:
        tags = ArrayModel(self._task).__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def save(self, folder: File, *, store_rows: bool = False) -> None:
        """Write model.json and model.skops, which `Model.load` and `jaxfs predict` open.

        Parameters
        ----------
        folder : path
            It is made if need be, and a model that is there is replaced whole or not at all.
        store_rows : bool, default=False
            Whether to write a model that `holds_rows`. Without it, that is an error.

        Notes
        -----
        `model.holds_rows` says whether a model is of that kind. Support vector machines, Gaussian processes
        and other kernel methods are too, also inside a pipeline or an ensemble. jaxfs looks for the
        attributes in which scikit-learn keeps rows, and for any table of the training table's shape.

        The default's model holds no rows, and nor do those of `--objective linear` and `boosting`. They hold
        the categories' names, and summaries such as medians, coefficients, split points and the blurred means
        of three or more rows. On a short table, boosting has one possible split point for every ten rows.

        - `model.json`: `"format": "jaxfs.model"`, the `version`, the libraries that wrote it, each input's
          name, kind, categories, limits and quantiles, the classes, any coefficients, and a SHA-256 of all
          that and the other file.
        - `model.skops`: The fitted model, in the format of skops.

        There is no pickle. Opening a model builds only types from a fixed list of jaxfs's, scikit-learn's,
        SciPy's and NumPy's, so it runs no code from the file. A damaged file fails its checksum, and the
        indices of trees are checked. scikit-learn's compiled code trusts the shapes of other arrays, so a
        forged estimator could still crash the process.
        """
        if not store_rows and self.holds_rows:
            raise ValueError(
                "The model holds training rows, so whoever has its files can read those rows. Pass "
                "store_rows=True to write it all the same, or select for a model that holds none, such as "
                "that of jaxfs.Linear()."
            )
        frame = self._coefficients
        description = {
            "inputs": list(map(asdict, self._inputs)),
            "n_features": self._n_features,
            "n_rows": self._n_rows,
            "n_numbered": self._n_numbered,
            "targets": list(self._targets),
            "classes": list(self._classes),
            "task": self._stated_task,
            "scoring": self._scoring,
            "pos_label": self._pos_label,
            "follow_up": self._follow_up,
            "dependence": list(self._dependence),
            "coefficients": None
            if frame is None
            else list(map(with_nulls, frame.reset_index().to_dict("records"))),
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
            *map(stored.get, ("task", "scoring", "pos_label", "follow_up")),
            tuple(stored.get("dependence", (None, None))),
            _coefficients_of(stored["coefficients"]) if stored.get("coefficients") else None,
        )

    def __repr__(self) -> str:
        return f"<Model: {model_name(self.estimator)} on {listing(self.features)}>"


def model_of(selection: Selection) -> Model:
    scorer, mask = selection.procedure.scorer_for(selection.choice), selection.choice.mask
    if not mask.any():
        raise ValueError("The selector chose no feature, so there is no model to fit.")
    if scorer.preprocessing is not None:
        raise ValueError(
            "A Pipeline's other steps need every column. Put them in final_estimator, or in a Wrapper."
        )
    dataset = selection.dataset.columns(mask)
    columns = dense_columns(dataset.X, list(dataset.names), range(len(dataset.names)))
    inputs = tuple(
        map(Input.of, (column for _, column in columns.items()), dataset.features.tolist(), dataset.nominal)
    )
    target = replace(dataset.target, classes=tuple(map(as_scalar, dataset.target.classes)))
    X = dataset
    if scorer.objective.takes_table_as_given:
        X = pd.concat({each.name: each.conformed(columns[each.name]).values for each in inputs}, axis=1)
    estimator = fit(scorer.model(dataset), X, target.y, dataset.units, dataset.weights)
    is_kept = selection.procedure.space.columns(selection.procedure.space.kept)
    coefficients = scorer.objective.coefficients(estimator, dataset, is_kept)
    if X is dataset and dataset.nominal.any():  # new rows come with their categories as `Input` gives them
        categories = estimator[0].schema_.categories
        for j, known in categories.items():
            categories[j] = pd.Index([each if each is None else as_scalar(each) for each in known], object)
    n_numbered = last_number([*selection.dataset.names, *dataset.target_names])
    return Model(
        estimator,
        inputs,
        len(mask),
        n_numbered,
        dataset.target_names,
        target.classes,
        dataset.n_rows,
        target.task,
        None if callable(scorer.given_scoring) else scorer.scoring,
        None if scorer.pos_label is None else as_scalar(scorer.pos_label),
        None if target.events is None else float(target.values.max()),
        selection.dataset.findings.dependence_names,
        coefficients,
    )


def _coefficients_of(records: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(records, dtype=object).astype(dict.fromkeys(["coefficient", "low", "high"], float))
    names = [name for name in ("output", "term") if name in frame]
    return frame.astype(dict.fromkeys(names, str)).set_index(names)
