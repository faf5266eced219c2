"""Every search method, by name, and the protocol for one's own. Call one to change its settings."""

import copyreg

from jaxfs import migrations
from jaxfs._utils.identity import describe
from jaxfs.algorithms.baselines.random_search import random
from jaxfs.algorithms.coevolution.family import cceafs, ccfc, ccfsrfg1, ccfsrfg2, ccilfg, ccpstfg, ccsufg
from jaxfs.algorithms.evolutionary.bbo import bbo
from jaxfs.algorithms.evolutionary.de import de
from jaxfs.algorithms.evolutionary.ga import ga
from jaxfs.algorithms.evolutionary.lshade import lshade
from jaxfs.algorithms.evolutionary.memetic import memetic
from jaxfs.algorithms.evolutionary.moead import moead
from jaxfs.algorithms.evolutionary.nsga2 import nsga2
from jaxfs.algorithms.evolutionary.sfe import sfe
from jaxfs.algorithms.evolutionary.sparse_ea import sparse_ea
from jaxfs.algorithms.evolutionary.tlbo import tlbo
from jaxfs.algorithms.learned.auto import auto
from jaxfs.algorithms.learned.gates import gates
from jaxfs.algorithms.sequential.best_first import best_first
from jaxfs.algorithms.sequential.exhaustive import exhaustive
from jaxfs.algorithms.sequential.stepwise import backward, floating, forward
from jaxfs.algorithms.swarm.adaptive_capuchin import becsa, bpcsa, bscsa
from jaxfs.algorithms.swarm.ant_system import ant_system
from jaxfs.algorithms.swarm.bat import bat
from jaxfs.algorithms.swarm.bat_pso import hbbepso, hbepsob
from jaxfs.algorithms.swarm.bee_colony import abc
from jaxfs.algorithms.swarm.binary_pso import bpso, epso
from jaxfs.algorithms.swarm.capuchin import bcsa
from jaxfs.algorithms.swarm.competitive import cso
from jaxfs.algorithms.swarm.continuous_ants import aco_r
from jaxfs.algorithms.swarm.cuckoo import cuckoo
from jaxfs.algorithms.swarm.dragonfly import dragonfly
from jaxfs.algorithms.swarm.equilibrium import eo
from jaxfs.algorithms.swarm.firefly import firefly
from jaxfs.algorithms.swarm.forty_thieves import aft
from jaxfs.algorithms.swarm.gravitation import gsa
from jaxfs.algorithms.swarm.grey_wolf import gwo
from jaxfs.algorithms.swarm.harris_hawks import hho
from jaxfs.algorithms.swarm.honey_badger import hba
from jaxfs.algorithms.swarm.moth_flame import mfo
from jaxfs.algorithms.swarm.pso import pso
from jaxfs.algorithms.swarm.salp import ssa
from jaxfs.algorithms.swarm.selfish_herd import sho
from jaxfs.algorithms.swarm.sine_cosine import sca
from jaxfs.algorithms.swarm.whale import woa
from jaxfs.core.algorithm import Algorithm, Method, NoParams, Phase, Progress, Proposal, Scored
from jaxfs.core.checks import check_name
from jaxfs.core.transfer import Transfer

_FAMILIES: list[tuple[Method, ...]] = [
    (auto, gates),
    (bcsa, becsa, bpcsa, bscsa),
    (bat, bpso, epso, hbbepso, hbepsob),
    (ga, de, bbo, mfo, tlbo, lshade, aft, hba, dragonfly, gwo, cuckoo, pso, aco_r, sho),
    (woa, hho, ssa, sca, gsa, firefly, abc, eo),
    (memetic, sfe, cso, nsga2, sparse_ea, moead),
    (ant_system, best_first),
    (cceafs, ccfsrfg1, ccfsrfg2, ccsufg, ccfc, ccilfg, ccpstfg),
    (random, forward, backward, floating, exhaustive),
]
_REGISTRY = {method.name: method for family in _FAMILIES for method in family}

__all__ = ["Algorithm", "Phase", "Progress", "Proposal", "Scored", "Transfer", "get", "names", *_REGISTRY]


def names() -> list[str]:
    """Every registered algorithm's name. Each is also an attribute of `jaxfs.algorithms`.

    Returns
    -------
    list of str

    Examples
    --------
    >>> from jaxfs import algorithms
    >>> algorithms.names()[:3]
    ['auto', 'gates', 'bcsa']
    """
    return list(_REGISTRY)


def get(algorithm: str | Method) -> Method:
    """Look an algorithm up by its name.

    Parameters
    ----------
    algorithm : str or algorithm
        One of `names()`. An algorithm is returned as it is.

    Returns
    -------
    algorithm
        With its default settings. Call it to change them.

    Examples
    --------
    >>> from jaxfs import algorithms
    >>> algorithms.get("ga")(mutation_rate=0.05)
    ga(crossover_rate=0.8, mutation_rate=0.05)
    """
    if isinstance(algorithm, Method):
        return algorithm
    check_name("algorithm", algorithm, _REGISTRY)
    return _REGISTRY[algorithm]


def is_registered(method: Method) -> bool:
    """Whether it is one of jaxfs's, under any settings."""
    return method.name in _REGISTRY and _code_of(method) == _code_of(_REGISTRY[method.name])


def _code_of(method: Method) -> object:
    return describe(vars(method) | {"params": type(method.params)})


def _pickled(method: Method) -> tuple:
    """One of jaxfs's is its name and settings. A user's also holds their functions."""
    if is_registered(method):
        return migrations.algorithm, (migrations.FORMAT, method.name, method.params._asdict())
    return migrations.new, (type(method).__name__,), vars(method)


for _kind in {Algorithm, *map(type, _REGISTRY.values())}:
    migrations.CLASSES[_kind.__name__] = _kind
    copyreg.pickle(_kind, _pickled)
migrations.stored_tuple(Phase)
migrations.stored_tuple(NoParams)
migrations.stored_tuple(Transfer, lambda transfer: (transfer.name,))
