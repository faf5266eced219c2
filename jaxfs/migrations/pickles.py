"""The state of an object of pickle format 1, or within a model of format 1, as today's class has it."""

from collections.abc import Callable

from jaxfs.migrations import documents
from jaxfs.migrations.classes import find
from jaxfs.migrations.defaults import ADDED, Values, objective_of, of_release, renamed

_RENAMED = {
    "Result": {"_order": "order", "_n_search_rows": "n_search_rows"},
    "Front": {"_names": "names"},
    "Assessment": {
        "_n_trials": "n_trials",
        "_jackknife": "jackknife",
        "_is_searchs_model": "is_searchs_model",
        "_size_curve": "size_curve",
    },
}


def from_format_1(classes: list[str], state: Values) -> Values:
    """`classes` are the names of the object's class and its bases."""
    for name in classes:
        state = _UPGRADES.get(name, dict)(renamed(state, _RENAMED.get(name, {})))
        state = ADDED.get(name, {}) | state
    return state


def _feature_selector(state: Values) -> Values:
    if state["objective"] is None:
        state["objective"] = objective_of(of_release("0.2" if "feature_costs" in state else "0.1"))
    return state | {"objective_": state["objective"]} if "support_" in state else state


def _front(state: Values) -> Values:
    costs = state.get("costs")
    return {"by_cost": ()} | state | {"costs": None if costs is None else find("Costs").unshared(costs)}


def _consensus(state: Values) -> Values:
    if state["selector"] is None:
        release = "0.1" if "support_" in state and "_column_labels" not in state else "0.2"
        state["selector"] = find("FeatureSelector")(objective=objective_of(of_release(release)))
    return state


def _encoder(state: Values) -> Values:
    """It kept its statistics for the numeric columns alone, and its two clippings apart."""
    import numpy as np  # which `import jaxfs` must not wait for

    options: Values = {name: state[name] for name in ("scale", "nominal", "for_distances")}
    options |= {"winsorize": state.get("winsorize"), "clip_outliers": state.get("clip_outliers", False)}
    if (schema := state.get("schema_")) is None:
        return options
    limits = np.full((2, len(state["median_"])), [[-np.inf], [np.inf]])
    limits = state["winsorizer_"].limits_ if "winsorizer_" in state else limits
    limits = np.clip(limits, *state.get("limits_", (-np.inf, np.inf)))
    statistics = np.ones((5, len(schema.names)))
    statistics[:, ~schema.nominal] = [state["median_"], *limits, state["centre_"], state["spread_"]]
    scaler = find("Scaler")(statistics, {j: np.arange(len(each)) for j, each in schema.categories.items()})
    is_sparse = np.zeros(len(schema.names), bool)
    return options | {"names_": schema.names, "schema_": schema, "scaler_": scaler, "is_sparse_": is_sparse}


def _neighbours(state: Values) -> Values:
    """It was a subclass of scikit-learn's."""
    import numpy as np

    options: Values = {
        name: state[name] for name in ("task", "n_neighbors", "classes_", "n_features_in_") if name in state
    }
    if (y := state.get("_y")) is None:
        return options
    targets = np.eye(len(state["classes_"]))[y] if "classes_" in state else y.reshape(len(y), -1)
    return options | {"rows_": state["_fit_X"], "targets_": targets}


def _cox_regression(state: Values) -> Values:
    """A step before it standardised the columns."""
    options = {"task": "survival", "penalty": state["alpha"]}
    if (coefficients := state.get("coef_")) is None:
        return options
    zeros, options["penalty_"] = 0 * coefficients, state["alpha"]
    return options | {"coef_": coefficients, "intercept_": 0.0, "mean_": zeros, "scale_": zeros + 1}


_UPGRADES: dict[str, Callable[[Values], Values]] = {
    "FeatureSelector": _feature_selector,
    "ConsensusSelector": _consensus,
    "Result": documents.result,
    "Front": _front,
    "Encoder": _encoder,
    "LinearModel": _cox_regression,
    "NeighbourModel": _neighbours,
}
