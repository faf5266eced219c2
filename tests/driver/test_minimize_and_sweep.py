import jax.numpy as jnp
import numpy as np
import pytest
from helpers import Recorder
from scipy import optimize, stats

from jaxfs import algorithms, minimize, search, sweep

CENTRE, BOUNDS = np.array([3.0, -200, 0.002]), [(0, 10), (-1000, 1000), (0, 0.01)]


def bowl(points):
    return (((points - CENTRE) / np.ptp(BOUNDS, axis=1)) ** 2).sum(axis=1)


@pytest.mark.parametrize("name", ["lshade", "becsa", "pso", "sho"])
def test_finds_a_minimum_in_any_units_within_the_box_and_the_budget(name):
    recorder = Recorder(bowl)
    result = minimize(recorder, BOUNDS, name, max_evaluations=2001, n_runs=2, random_state=0)
    assert result.fun == bowl(result.x[None]) == bowl(recorder.masks).min() < 1e-3
    assert len(recorder.masks) == 2 * result.nfev == 4002
    assert (recorder.masks == np.clip(recorder.masks, *np.transpose(BOUNDS))).all()
    assert (np.diff(result.history) <= 0).all()


def test_x0_is_scored_exactly_and_steers_the_search():
    def needle(points):
        return np.where((points == CENTRE).all(axis=1), -1.0, 0.0)

    recorder = Recorder(needle)
    result = minimize(recorder, BOUNDS, "pso", x0=CENTRE, max_evaluations=2001, n_runs=2, random_state=0)
    assert [(run.x.tolist(), run.history[0]) for run in result.runs] == [(CENTRE.tolist(), -1)] * 2
    assert bowl(recorder.masks[-60:]).min() < 1e-4


def test_a_jax_function_with_an_undefined_region():
    def rosenbrock(x):
        return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1) + 0 * jnp.log(
            x[:, 0]
        )

    result = minimize(rosenbrock, optimize.Bounds([-2] * 3, [2] * 3), max_evaluations=6000, random_state=0)
    np.testing.assert_allclose(result.x, 1, atol=0.01)
    assert result.fun == pytest.approx(optimize.rosen(result.x), abs=1e-6)


def test_a_sweep_gives_each_setting_the_runs_of_its_own_search():
    options = {"n_features": 50, "n_runs": 2, "random_state": 0, "max_evaluations": 600}
    table = sweep(Recorder(), "becsa", {"beta0": [0.5, 2], "beta1": [1, 1.5]}, **options)
    assert len(table) == 8
    for row in table.itertuples():
        alone = search(Recorder(), algorithms.becsa(beta0=row.beta0, beta1=row.beta1), **options).runs[
            row.run
        ]
        np.testing.assert_array_equal(row.result.history, alone.history)
        assert (row.result.settings, row.fitness) == (alone.settings, alone.fitness)


def test_a_sweep_samples_distributions():
    rates = {"mutation_rate": stats.loguniform(1e-3, 0.5)}
    table = sweep(Recorder(), "ga", rates, n_samples=12, n_features=50, random_state=0).set_index(
        "mutation_rate"
    )
    assert table.index.nunique() == 12
    assert table.fitness[table.index.max()] > table.fitness.min()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: minimize(bowl, BOUNDS, "ga"), "not real-valued.*lshade"),
        (lambda: minimize(bowl, (0, 1)), "for each coordinate"),
        (lambda: minimize(bowl, [(1, 0)]), "exceed"),
        (lambda: minimize(bowl, BOUNDS, x0=[1, 2]), "3 coordinates"),
        (lambda: minimize(bowl, BOUNDS, x0=[1, 2, 3]), "within the bounds"),
        (lambda: minimize(np.sum, BOUNDS), "one value for each"),
        (lambda: sweep(Recorder(), "forward", {}), "population algorithm"),
        (lambda: sweep(Recorder(), "becsa", {"beta": [1]}, n_features=50), "Did you mean"),
        (lambda: sweep(Recorder(), "becsa", {"transfer": ["s1"]}, n_features=50), "once for each transfer"),
        (lambda: minimize(bowl, BOUNDS, n_runs=10**9), "n_runs is 1,000,000,000.*limit of 10,000"),
        (lambda: search(Recorder(), n_features=50, population_size=10**9), "limit of 100,000"),
        (lambda: search(Recorder(), "ga", n_features=50, population_size=10**4, n_runs=500), "runs times"),
        (lambda: search(Recorder(), "ga", n_features=10**9), "times features"),
        (lambda: search(Recorder(), n_features=50, population_size=10**4), "avoid_repeats"),
        (lambda: sweep(Recorder(), "ga", dict.fromkeys("ab", range(10**10)), n_features=50), "combinations"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_plain_arithmetic_keeps_its_digits_far_from_zero():
    result = minimize(lambda x: np.sum((x - 1000000.3) ** 2, axis=1), [(1e6, 1e6 + 1)] * 3, random_state=0)
    np.testing.assert_allclose(result.x - 1e6, 0.3, atol=1e-4)


def test_a_large_constant_does_not_hide_the_minimum():
    result = minimize(lambda points: 1e9 + bowl(points), BOUNDS, random_state=0)
    assert bowl(result.x[None]) < 1e-5
