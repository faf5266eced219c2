"""Every search method, by name. Call one to change its settings: `becsa(beta0=1.5)`."""

from jaxfs._checks import check_name
from jaxfs.algorithms.baselines.random_search import random
from jaxfs.algorithms.evolutionary.ga import ga
from jaxfs.algorithms.learned.auto import auto
from jaxfs.algorithms.learned.gates import gates
from jaxfs.algorithms.swarm.adaptive_capuchin import becsa, bpcsa, bscsa
from jaxfs.algorithms.swarm.bat import bat
from jaxfs.algorithms.swarm.bat_pso import hbbepso, hbepsob
from jaxfs.algorithms.swarm.binary_pso import bpso, epso
from jaxfs.algorithms.swarm.capuchin import bcsa
from jaxfs.engine.protocol import Method

_REGISTRY: dict[str, Method] = {
    method.name: method
    for method in (auto, gates, bcsa, becsa, bpcsa, bscsa, bat, bpso, epso, hbbepso, hbepsob, ga, random)
}

__all__ = ["get", "names", *_REGISTRY]


def names() -> list[str]:
    """Every registered name."""
    return list(_REGISTRY)


def get(algorithm: str | Method) -> Method:
    """The algorithm of that name, with its default settings. An algorithm is returned as it is."""
    if isinstance(algorithm, Method):
        return algorithm
    check_name("algorithm", algorithm, _REGISTRY)
    return _REGISTRY[algorithm]
