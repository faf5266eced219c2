"""What scores a subset in a study: objectives, which guide a search, and models, which are tested after."""

from pathlib import Path
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

from jaxfs import trees
from jaxfs._utils.options import Options
from jaxfs.data.encoder import Encoder
from jaxfs.objectives import base
from jaxfs.objectives.registry import OBJECTIVES, as_objective
from jaxfs.studies.entries import as_dict, as_entry, as_list, check_distinct, configured, find, label_of

CLASSIFIERS = {
    "c45": trees.C45Classifier(),
    "part": trees.PARTClassifier(),
    "id3": trees.ID3Classifier(),
    "cart": trees.CARTClassifier(),
    "svm": SVC(kernel="linear"),  # on scaled numbers and indicators, as Weka's SMO is
}
_OBJECTIVES = {name: kind() for name, kind in OBJECTIVES.items()}


class Objective(NamedTuple):
    label: str
    objective: Any


class Model(NamedTuple):
    label: str
    estimator: Any  # None for the k-NN of the study's objective; another objective stands for its own model
    takes_raw: bool = False  # the table's own columns, rather than scaled numbers and indicators


def takes_raw(estimator: object) -> bool:
    return isinstance(estimator, Options | Pipeline)


def read_objective(entry: object, home: Path) -> Objective:
    """The keys beside "name" and "label" are its options. A model's name stands for its `Wrapper`."""
    options = as_entry("objective", entry)
    name = options.pop("name")
    label = str(options.pop("label", None) or label_of(name, options))
    found = find("objective", name, _OBJECTIVES | CLASSIFIERS, home)
    found = configured(found, {}) if isinstance(found, type) else found
    if hasattr(found, "fit") and not takes_raw(found):
        found = make_pipeline(Encoder(), found)
    objective = as_objective(found)
    return Objective(label, as_objective(configured(objective.given, options)) if options else objective)


def read_models(entries: object, objective: Objective, home: Path) -> list[Model]:
    """By default, the objective's own."""
    own = objective.objective
    if entries is None and own.validates and not isinstance(own, OBJECTIVES["knn"]):
        wrapped = own.get_params(deep=False).get("estimator")
        label = own.label.lower() if wrapped is None else objective.label.partition("(")[0]
        return [Model(label, own if wrapped is None else wrapped, takes_raw=True)]
    models = [_read_model(each, home) for each in as_list("models", ["knn"] if entries is None else entries)]
    check_distinct("models", [model.label for model in models])
    return models


def _read_model(given: object, home: Path) -> Model:
    entry = as_entry("models", given, ("name", "label", "settings"))
    name, settings = entry["name"], as_dict("settings", entry.get("settings", {}))
    label = str(entry.get("label", label_of(name, settings)))
    found = find(
        "model",
        name,
        {"knn": None, **{each: _OBJECTIVES[each] for each in ("linear", "kernel", "naive_bayes")}}
        | CLASSIFIERS,
        home,
    )
    if found is None and settings:
        raise ValueError("The model knn takes its settings from the study's objective.")
    estimator = found if found is None else configured(found, settings)
    predicts = estimator.has_model if isinstance(estimator, base.Objective) else hasattr(estimator, "predict")
    if found is not None and not predicts:
        raise ValueError(f"The model {label} cannot predict.")
    return Model(label, estimator, takes_raw(estimator))
