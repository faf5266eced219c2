"""The counter hash behaves as independent uniform draws."""

import jax
import jax.random as jr
import numpy as np
import pytest
from scipy import stats

from jaxfs.core.keys import below, run_key

N = 512
KEY = run_key(np.uint32(0), 0)
NEIGHBOURING_KEYS = {
    "seeds": lambda: jax.vmap(run_key, (0, None))(np.arange(N, dtype=np.uint32), 0),
    "runs": lambda: jax.vmap(run_key, (None, 0))(np.uint32(0), np.arange(N)),
    "split": lambda: jr.split(KEY, N),
    "tree": lambda: jax.vmap(lambda key: jr.split(key, 32))(jr.split(KEY, 16)).ravel(),
    "chain": lambda: jax.lax.scan(lambda key, _: tuple(jr.split(key)), KEY, length=N)[1],
}


@pytest.mark.parametrize("family", NEIGHBOURING_KEYS)
def test_draws_are_uniform_and_unrelated_within_and_between_keys(family):
    bits = np.asarray(jax.vmap(lambda key: jr.bits(key, (N,), np.uint32))(NEIGHBOURING_KEYS[family]()))
    assert stats.kstest(bits.ravel() / 2**32, "uniform").pvalue > 1e-4
    for shift in (0, 14, 28):
        digits = (bits >> shift) & 15
        for lag in (1, 2, 16):
            for lines in (digits, digits.T):
                pairs = lines.reshape(N, -1, 2, lag)
                counts = np.bincount((16 * pairs[:, :, 0] + pairs[:, :, 1]).ravel(), minlength=256)
                assert 1e-5 < stats.chisquare(counts).pvalue < 1 - 1e-5
    correlations = np.corrcoef(bits)[np.triu_indices(N, 1)]
    assert np.abs(correlations).max() < 5.5 / np.sqrt(N)


def test_serves_the_other_distributions_of_jax():
    assert stats.kstest(jr.normal(KEY, (20_000,)), "norm").pvalue > 1e-4
    assert stats.chisquare(np.bincount(jr.randint(KEY, (20_000,), 0, 7))).pvalue > 1e-4
    assert stats.chisquare(np.bincount(below(KEY, (20_000,), 7)), np.full(7, 20_000 / 7)).pvalue > 1e-4
