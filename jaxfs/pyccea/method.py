"""An algorithm's settings, by the algorithm file."""

import re
import warnings

from jaxfs import algorithms
from jaxfs.core.algorithm import Method
from jaxfs.core.checks import check_name
from jaxfs.pyccea import NAMES
from jaxfs.pyccea.config import REQUIRED, Config

_KEY_OF_SETTING = {
    "subcomponent_sizes": "coevolution.subcomp_sizes",
    "subpopulation_sizes": "coevolution.subpop_sizes",
    "tournament_size": "optimizer.tournament_sample_size",
    "elite_size": "optimizer.elite_size",
}


def make_method(name: str, config: Config) -> Method:
    name = str(name).lower().replace("-", "")  # PyCCEA's guide writes CCFSRFG-1
    check_name("co-evolutionary algorithm", name, NAMES)
    method = algorithms.get(name)
    settings = {
        "subpopulation_sizes": _subpopulation_sizes(name, config),
        "max_generations": config("coevolution.max_gen"),
        "partner": config("collaboration.method", method.params.partner),
        **_optimizer(name, config),
        **_decomposition(name, config),
    }
    if settings["partner"] == "elite":
        settings["partner_pool"] = config("collaboration.sample_size", method.params.partner_pool)
    if name == "ccfsrfg2" and settings["partner"] == "best":
        advice = 'For the random partners that PyCCEA gives CCFSRFG-2, set it to "random".'
        warnings.warn(f'{config.name}: collaboration.method = "best" is honoured. {advice}', stacklevel=4)
    return method(**settings)


def in_the_files_terms(error: ValueError, config: Config) -> ValueError:
    """Some sizes can be checked only once the features are decomposed, by code that knows no file."""
    message, n_named = re.subn("|".join(_KEY_OF_SETTING), lambda name: _KEY_OF_SETTING[name[0]], str(error))
    return config.error(message) if n_named else error


def _subpopulation_sizes(name: str, config: Config) -> list[int]:
    """Where the algorithm decides the number of groups, a file cannot have an entry for each."""
    sizes = config("coevolution.subpop_sizes")
    is_clustered = name == "ccpstfg" and config("decomposition.method") == "clustering"
    is_tuned = is_clustered and config("coevolution.n_subcomps", None) is None
    if is_tuned and len(set(sizes)) > 1:
        warnings.warn(
            f"{config.name}: the number of groups is tuned, "
            "so all take the first of coevolution.subpop_sizes.",
            stacklevel=5,
        )
    return sizes[:1] if is_tuned or (name == "ccilfg" and len(set(sizes)) == 1) else sizes


def _optimizer(name: str, config: Config) -> dict[str, object]:
    if config("optimizer.method", "GA") == "DE":
        return {
            "optimizer": "de" if config("optimizer.encoding", "heaviside") == "heaviside" else "de_angle",
            "scaling": config("optimizer.scaling_factor"),
            "crossover_probability": config("optimizer.crossover_probability"),
        }
    is_steady = config("optimizer.selection_method") == "steady-state"
    return {
        "optimizer": "steady_state" if is_steady else "ga",
        "mutation_rate": config("optimizer.mutation_rate"),
        "crossover_rate": config("optimizer.crossover_rate"),
        "tournament_size": config("optimizer.tournament_sample_size"),
        "elite_size": 0 if is_steady and name != "ccfsrfg2" else config("optimizer.elite_size", 0),
    }


def _decomposition(name: str, config: Config) -> dict[str, object]:
    if name == "ccilfg":
        if config("coevolution.n_subcomps", None) != 3:
            config.disregard("coevolution.n_subcomps")
        return {}
    if name == "ccfc":
        return {"n_subcomponents": config("coevolution.n_subcomps")}
    if name == "ccsufg":
        return _cut(config) | {"binned": config("decomposition.binned", True)}
    if name != "ccpstfg":
        return _cut(config)
    settings = {
        "grouping": config("decomposition.method"),
        "allocate": config("coevolution.optimized_resource_allocation", False),
        "drop": config("decomposition.drop", False),
        "n_components": config("decomposition.n_components", None),
    }
    if settings["n_components"] is None:
        settings["max_components"] = config("decomposition.max_n_pls_components", 30) - 1
    if settings["drop"]:
        settings["max_removal_quantile"] = config("decomposition.max_removal_quantile", 0.5)
        settings["removal_quantile_step"] = config("decomposition.removal_quantile_step_size", 0.05)
    if settings["grouping"] != "clustering":
        return settings | _cut(config)
    settings["grouping"] = "k_means" if config("decomposition.clustering_model_type") == "k_means" else "ward"
    settings["n_subcomponents"] = config("coevolution.n_subcomps", None)
    if settings["n_subcomponents"] is None:
        settings["max_subcomponents"] = config("decomposition.max_n_clusters", 10) - 1
    return settings


def _cut(config: Config) -> dict[str, object]:
    sizes = config("coevolution.subcomp_sizes", None)
    count = config("coevolution.n_subcomps", REQUIRED if sizes is None else None)
    if sizes and count:
        raise config.error("give coevolution.n_subcomps or coevolution.subcomp_sizes, not both.")
    return {"n_subcomponents": count, "subcomponent_sizes": sizes}
