"""What every registered population algorithm must do. The other searches have test files of their own."""

import re
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import Recorder

from jaxfs import algorithms, check_algorithm, search
from jaxfs.algorithms import Algorithm, Phase, Proposal
from jaxfs.cli import main

POPULATIONS = [name for name in algorithms.names() if isinstance(algorithms.get(name), Algorithm)]
DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", POPULATIONS)
def test_contract(name):
    check_algorithm(name, beats_random=name != "random")


@pytest.mark.parametrize(("name", "transfer"), [("mfo", "x"), ("sho", "x"), ("mfo", "v2"), ("de", "angle")])
def test_other_transfers_keep_the_contract(name, transfer):
    check_algorithm(algorithms.get(name)(transfer=transfer), beats_random=transfer == "x")


def test_the_check_finds_a_nan_that_passes_for_a_cleared_bit():
    def normalised(key, pupils, params, progress):
        proposal, pupils = teaching.propose(key, pupils, params, progress)
        extent = jnp.ptp(pupils.fitness)
        return Proposal(proposal.position * extent / extent), pupils

    teaching = algorithms.tlbo.phases[0]
    with pytest.raises(AssertionError, match="collapsed population"):
        check_algorithm(replace(algorithms.tlbo, phases=(Phase(normalised, teaching.accept),)))


def test_the_check_finds_a_search_that_is_no_better_than_chance():
    with pytest.raises(AssertionError, match="beat a random search"):
        check_algorithm("random")


def test_the_manual_and_the_command_list_every_algorithm(capsys):
    assert main(["algorithms"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == algorithms.names()
    first_cells = re.findall(r"^\| (.*?) \|", (DOCS / "algorithms.md").read_text(), re.MULTILINE)
    assert set(algorithms.names()) <= set(re.findall(r"`(\w+)`", " ".join(first_cells)))


@pytest.mark.parametrize("name", [name for name in POPULATIONS if algorithms.get(name).min_population > 1])
def test_too_small_a_population_is_refused_with_the_minimum(name):
    fewest = algorithms.get(name).min_population
    with pytest.raises(ValueError, match=f"at least {fewest}"):
        search(Recorder(), name, n_features=50, population_size=fewest - 1)


def test_a_run_does_not_depend_on_the_others():
    one, four = (search(Recorder(), "lshade", n_features=50, n_runs=n, random_state=0) for n in (1, 4))
    np.testing.assert_array_equal(one.history, four.runs[0].history)
    assert len(one.history) == 1 + 234  # L-SHADE's generations in 3,030 evaluations


@pytest.mark.parametrize(
    "algorithm", ["ga", "becsa", "hbbepso", "sfe", "nsga2", algorithms.mfo(transfer="x")]
)
def test_every_scored_mask_obeys_a_cap_of_10_on_5000_columns(algorithm):
    recorder = Recorder(lambda masks: -masks[:, :2500].sum(axis=1))
    space = {"min_features": 3, "max_features": 10, "keep": [4999], "feature_groups": [[7, 4000, 4001]]}
    result = search(recorder, algorithm, n_features=5000, max_evaluations=600, random_state=0, **space)
    masks = recorder.masks
    sizes = masks.sum(axis=1) - 2 * masks[:, 7]
    assert len(masks) == 600
    assert 3 <= sizes.min() <= sizes.max() <= 10
    assert masks[:, 4999].all()
    assert (masks[:, [4000, 4001]] == masks[:, [7]]).all()
    assert result.fitness <= -8
