"""The linear, boosted and k-NN models of format 1, which held scikit-learn's estimators, as plain arrays.

No class of scikit-learn's is built, so it does not matter which of its versions wrote the file.
"""

import io
import json
import re
import zipfile
from types import SimpleNamespace
from typing import Any

from jaxfs.migrations.classes import find
from jaxfs.migrations.defaults import Values

_KEPT = "n_features_in_", "classes_", "coef_", "intercept_"
_OF_TREES = "is_categorical_", "_baseline_prediction", "_predictors", "nodes", "raw_left_cat_bitsets"
_READ = {"steps", "estimators_", "mean_", "scale_", "C", "alpha", *_KEPT, *_OF_TREES}
_OWN_STEP = re.compile(rb'"__module__": "jaxfs\.objectives\.(boosting|knn\.model|linear\.model)"')


def without_scikit_learn(content: bytes) -> bytes:
    """A skops file of one of those models, with a namespace of a few attributes for each foreign object."""
    given = zipfile.ZipFile(io.BytesIO(content))
    if not _OWN_STEP.search(schema := given.read("schema.json")):
        return content
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(json.loads(schema, object_hook=_bare)))
        for name in set(given.namelist()) - {"schema.json"}:
            archive.writestr(name, given.read(name))
    return made.getvalue()


def _bare(node: Values) -> Values:
    if node.get("__loader__") == "ObjectNode" and node["__module__"].startswith("sklearn."):
        node |= {"__module__": "types", "__class__": "SimpleNamespace"}
        if (state := node["content"])["__loader__"] == "DictNode":
            state["content"] = {name: each for name, each in state["content"].items() if name in _READ}
    return node


def steps(pipeline: SimpleNamespace) -> list[tuple[str, Any]]:
    """Today's, of what was loaded from such a file. A linear model had a scaler before it."""
    first, *scalers, (name, model) = pipeline.steps
    if isinstance(model, SimpleNamespace):
        state = vars(model)
        model = find("LinearModel" if scalers else "BoostedModel")(
            "classification" if "classes_" in state else "regression"
        )
        vars(model).update({key: state[key] for key in _KEPT if key in state})
        if scalers:
            model.penalty = model.penalty_ = 1 / state["C"] if "C" in state else state["alpha"]
        else:
            by_target = state.get("estimators_", [SimpleNamespace(**state)])
            model.edges_, model.codes_, model.sums_ = {}, {}, list(map(find("TreeSums").of, by_target))
    for _, scaler in scalers:
        model.mean_, model.scale_ = scaler.mean_, scaler.scale_
    return [first, (name, model)]
