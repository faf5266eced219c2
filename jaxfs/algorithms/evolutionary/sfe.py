"""SFE, a search that mostly drops features, made for wide tables (Ahadzadeh et al., 2023).

A candidate draws ⌈u D⌉ times, with replacement, from the features now on, and switches those off. If none
would be left, it switches one unused feature on instead. It is kept if it is no worse. u falls linearly over
the budget. An iteration costs N evaluations.

Departs from the paper: each step keeps the best of N candidates; `population_size=1` is the original.
The steps are those on which four public adaptations agree.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool

from jaxfs.algorithms.operators import linear, no_worse_of, take, width
from jaxfs.core.algorithm import Algorithm, Key, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.keys import below


class Params(NamedTuple):
    first_rate: Probability = 0.3
    last_rate: Probability = 0.001


def thinned(key: Key, mask: Bool[Array, " d"], n_real: ArrayLike, n_draws: Array) -> Bool[Array, " d"]:
    drop_key, add_key = jr.split(key)
    d, n_on, n_on_so_far = len(mask), mask.sum(), jnp.cumsum(mask)
    # Draws are of places among the features that are on. Those beyond `n_draws` fall off the end.
    places = jnp.where(jnp.arange(d) < n_draws, (jr.uniform(drop_key, (d,)) * n_on).astype(int), d)
    left = mask & ~jnp.zeros(d, bool).at[places].set(True, mode="drop")[n_on_so_far - 1]
    newcomer = jnp.arange(d) - n_on_so_far == below(add_key, (), n_real - n_on)
    return jnp.where(left.any(), left, mask | newcomer)


def init(key: Key, scored: Scored, params: Params) -> Scored:
    """Every row is the one current subset."""
    return take(scored, jnp.full(len(scored.fitness), jnp.argmin(scored.fitness)))


def vary(key: Key, current: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    n, d = len(current.mask), width(current.mask, progress)
    n_draws = jnp.ceil(linear(params.first_rate, params.last_rate, progress.spent) * d)
    return Proposal(
        jax.vmap(thinned, (0, None, None, None))(jr.split(key, n), current.mask[0], d, n_draws)
    ), current


def accept(key: Key, current: Scored, params: Params, scored: Scored) -> Scored:
    return no_worse_of(current, init(key, scored, params))


sfe = Algorithm(Params(), name="sfe", init=init, phases=(Phase(vary, accept),))
