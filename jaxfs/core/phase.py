"""The two halves of one phase of an algorithm, and the shapes that they give."""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax.tree_util import PyTreeDef
from jaxtyping import Array, Bool, Float, Int

from jaxfs.core import keys
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored, Status
from jaxfs.core.evaluator import Values
from jaxfs.core.programs import MAX_PROGRAMS, jit, signature
from jaxfs.core.state import Batch, Shapes


class Decoded(NamedTuple):
    """A `Proposal` with its bits, and with nothing left to a default."""

    position: Float[Array, "n coordinates"] | None
    mask: Bool[Array, "n u"]
    active: Bool[Array, " n"]


@jit
def propose(
    algorithm: Algorithm, inner: Any, key: Key, best: Array, progress: Progress, *, phase: int, size: int
) -> tuple[tuple[Key, Key], Decoded, Int[Array, " u"], Any]:
    """The keys to go on and to repair with, the proposal, its groups of features, and the new state."""
    params = algorithm.params
    if phase:
        key, phase_key = jr.split(key)
        proposal, inner = algorithm.phases[phase - 1].propose(phase_key, inner, params, progress)
    else:
        key, bits_key, position_key = jr.split(key, 3)
        proposal, inner = _first_population(algorithm, bits_key, position_key, (size, len(best)))
    key, transfer_key, repair_key = jr.split(key, 3)
    position, bits = None, proposal.position.astype(bool)
    if algorithm.real_valued:
        position = proposal.position.astype(float)
        if params.transfer.name != "write_back":
            position = jnp.clip(position, params.low, params.high)
        if params.transfer.name != "angle":  # so that the padding adds nothing to a distance
            assert progress.n_real is not None
            position = jnp.where(jnp.arange(len(best))[None] < progress.n_real, position, 0)
        position = jax.lax.optimization_barrier(position)  # or XLA computes it again for the bits
        previous = best[None] if proposal.previous is None else proposal.previous.mask
        bits = params.transfer(transfer_key, position, previous, (params.low + params.high) / 2)
    active = jnp.ones(len(bits), bool) if proposal.active is None else proposal.active
    groups = jnp.zeros_like(best) if proposal.groups is None else proposal.groups
    bits = jax.lax.optimization_barrier(bits if proposal.mask is None else proposal.mask)
    decoded = Decoded(position, bits, active)
    return (key, repair_key), decoded, groups.astype(jnp.int32), inner


def _first_population(
    algorithm: Algorithm, bits_key: Key, position_key: Key, shape: tuple[int, int]
) -> tuple[Proposal, Any]:
    """Uniform in the box, or fair bits, unless the algorithm draws its own."""
    params = algorithm.params
    if isinstance(algorithm.init, Phase):
        return algorithm.init.propose(bits_key, None, params, None)
    first = algorithm.first or (lambda key, shape: jr.bernoulli(key, shape=shape))
    position = bits = first(bits_key, shape)
    if algorithm.real_valued:
        shape = (shape[0], 4) if params.transfer.name == "angle" else shape
        position = jr.uniform(position_key, shape, minval=params.low, maxval=params.high)
    return Proposal(position, Scored(bits, bits, jnp.full(len(bits), jnp.inf))), None


@jit
def accept(
    algorithm: Algorithm, inner: Any, key: Key, scored: Scored, *, phase: int
) -> tuple[Key, Status, Any]:
    key, phase_key = jr.split(key)
    own = algorithm.phases[phase - 1] if phase else algorithm.init
    if isinstance(own, Phase):
        inner = own.accept(phase_key, inner, algorithm.params, scored)
    else:
        inner = own(phase_key, scored, algorithm.params)
    status = algorithm.status(inner)
    ends_iteration = jnp.logical_and(status.ends_iteration, phase in {0, len(algorithm.phases)})
    return key, Status(ends_iteration, jnp.bool_(status.finished), status.finalists), inner


def shapes_of(algorithm: Algorithm, n_units: int, size: int) -> Shapes:
    leaves, structure = jax.tree.flatten(algorithm)
    kinds = tuple(jax.typeof(leaf) for leaf in leaves)
    return _shapes(structure, kinds, n_units, size, jnp.result_type(float))


@lru_cache(MAX_PROGRAMS)
def _shapes(structure: PyTreeDef, kinds: tuple[Any, ...], n_units: int, size: int, real: np.dtype) -> Shapes:
    """A state may take other shapes within an iteration, so `State.inner` has a place for each."""

    def one_iteration(algorithm: Algorithm) -> tuple[list[Decoded], Status, list[Any]]:
        key, zero = keys.wrap(jnp.zeros(2, jnp.uint32)), jnp.float32(0)
        proposals, states, inner = [], [], None
        for phase in range(1 + len(algorithm.phases)):
            clock = key, jnp.zeros(n_units, bool), Progress(zero, zero, zero, jnp.int32(0))
            _, proposal, _, proposed = propose(algorithm, inner, *clock, phase=phase, size=size)
            fitness = jnp.zeros(len(proposal.mask), jnp.float32)
            scored = as_scored(algorithm, proposal, fitness, fitness)
            _, status, inner = accept(algorithm, proposed, key, scored, phase=phase)
            proposals.append(proposal)
            states += [proposed, inner]
        return proposals, status, states

    proposals, status, states = jax.eval_shape(one_iteration, structure.unflatten(kinds))
    signatures = list(map(signature, states))
    if signatures[1] != signatures[-1]:
        raise ValueError(
            f"The state of {structure.unflatten(kinds).name} must keep its shapes from one iteration to the "
            f"next, but {states[1]} becomes {states[-1]}."
        )
    latest = dict(zip(signatures, states, strict=True))  # a type may widen in the first iteration
    places = [list(latest).index(each) for each in signatures]
    bare = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), list(latest.values()))
    return Shapes(
        size,
        tuple(len(proposal.mask) for proposal in proposals),
        n_units if proposals[0].position is None else proposals[0].position.shape[1],
        tuple((jax.tree.structure(each), tuple(jax.tree.leaves(each))) for each in bare),
        tuple(places[::2]),
        tuple(places[1::2]),
        len(status.finalists[0]) if status.finalists else 0,
    )


def as_scored(algorithm: Algorithm, batch: Decoded | Batch, fitness: Values, error: Values) -> Scored:
    position = batch.mask if batch.position is None else batch.position
    return Scored._make([position, batch.mask, fitness, error if algorithm.sees_error else None])
