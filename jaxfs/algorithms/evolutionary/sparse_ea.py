"""SparseEA (Tian et al., 2020), minimising both the error and the number of features of a wide table.

Each feature is first scored alone. A tournament by those scores then picks every feature that is added, and
every one that is dropped. A child is its mother, who at even chances drops a feature that the father lacks or
adds one that he has, and then drops or adds any one. Parents and survivors are as in `nsga2`. An iteration
costs N evaluations. The D single features count as extra evaluations, outside the budget.

Departs from the paper: the first sizes are spread on a log scale, and a tournament for an addition has
`entrants` features, since the paper's two give little guidance among thousands.
"""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs.algorithms.evolutionary.nsga2 import in_order, survive
from jaxfs.algorithms.operators import (
    Bits,
)
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem
from jaxfs.core.algorithm import (
    Algorithm,
    Key,
    Method,
    Phase,
    Progress,
    Proposal,
    Scored,
)
from jaxfs.core.keys import below


class Params(NamedTuple):
    entrants: Annotated[float, 1] = 50.0  # at most a tenth of the features, and the paper's 2 at least


class Inputs(NamedTuple):
    rank: Int[ArrayLike, " u"]  # of each feature alone, from 0 for the best
    entrants: Float[ArrayLike, ""]
    first_sizes: Float[ArrayLike, " n"]


def winners(key: Key, among: Bits, inputs: Inputs, adds: Bool[Array, "n 1"]) -> Bits:
    """One of each row's features, if it has any: the best of the entrants, or else the worse of two."""
    order = jnp.argsort(jnp.asarray(inputs.rank))
    place, luck = jnp.cumsum(among[:, order], axis=1), jr.uniform(key, adds.shape)
    quantile = jnp.where(adds, 1 - (1 - luck) ** (1 / inputs.entrants), jnp.sqrt(luck))
    winner = order[(place > jnp.minimum(quantile * place[:, -1:], place[:, -1:] - 1)).argmax(axis=1)]
    return among & (jnp.arange(among.shape[1])[None] == winner[:, None])


def first(key: Key, nothing: None, inputs: Inputs, progress: None) -> tuple[Proposal, None]:
    """As from a tournament for each feature. A large mask's have fewer entrants."""
    sizes, share = (
        jnp.asarray(inputs.first_sizes)[:, None],
        jnp.asarray(inputs.rank)[None] / jnp.size(inputs.rank),
    )
    entrants = jnp.clip(share.size / (2 * sizes), 2, inputs.entrants)
    chance = sizes * entrants * (1 - share) ** (entrants - 1) / share.size
    return Proposal(jr.uniform(key, chance.shape) < chance), None


def accept_first(key: Key, nothing: None, inputs: Inputs, scored: Scored) -> Scored:
    return in_order(key, scored, inputs)


def breed(key: Key, members: Scored, inputs: Inputs, progress: Progress) -> tuple[Proposal, Scored]:
    parent_key, coin_key, cross_key, mutation_key = jr.split(key, 4)
    n = len(members.mask)
    mothers, fathers = members.mask[below(parent_key, (2, 2, n), n).min(axis=0)]
    takes, adds = jr.bernoulli(coin_key, shape=(2, n, 1))
    children = mothers ^ winners(cross_key, (mothers ^ fathers) & (fathers == takes), inputs, takes)
    return Proposal(children ^ winners(mutation_key, children != adds, inputs, adds)), members


def set_up(method: Method, problem: Problem) -> Prepared:
    space, free = problem.space, np.flatnonzero(~problem.space.kept)
    errors = np.full(space.n_units, np.inf)
    errors[free] = problem.score_flips(space.kept, free)[:, 0]
    rank = np.argsort(np.lexsort((np.random.default_rng(problem.seed).random(len(errors)), errors)))
    inputs = Inputs(
        rank.astype(np.int32),
        np.float32(min(method.params.entrants, max(2, space.n_units / 10))),
        np.geomspace(
            1, max(1, min(int(space.most), space.n_units // 2)), problem.population_size, dtype=np.float32
        ),
    )
    phases = Phase(first, accept_first), Phase(breed, survive)
    algorithm = Algorithm(inputs, "sparse_ea", init=phases[0], phases=phases[1:], sees_error=True)
    return Prepared(algorithm, problem, n_scored=len(free))


sparse_ea = AlgorithmWithSetUp(Params(), name="sparse_ea", set_up=set_up)
