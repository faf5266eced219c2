import json
import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest
import small_study
from helpers import classes
from sklearn.naive_bayes import GaussianNB

from jaxfs import FeatureSelector


def launch(n_devices, *arguments):
    here = Path(__file__).parents[1]
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(n_devices), "PYTHONPATH": str(here.parent)}
    environment = {
        name: value for name, value in os.environ.items() if "proxy" not in name.lower()
    } | settings
    command = [sys.executable, here / "spread_search.py", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def reports(*processes):
    try:
        return [json.loads(process.communicate(timeout=240)[0].splitlines()[-1]) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_four_devices_and_two_hosts_give_the_result_of_one_device(tmp_path, tmp_path_factory):
    [four] = reports(launch(4, tmp_path))
    assert four["n_devices"] == 4
    assert four["spread"] == four["alone"]

    assert four["cells and their devices"] == [6, 4]
    assert four["study"] == small_study.numbers(small_study.run(tmp_path / "alone")).to_json()

    shared = tmp_path_factory.mktemp("shared")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    first, second = reports(launch(1, shared, port, 0), launch(1, shared, port, 1))
    assert first["n_devices"] == 2
    assert first["spread"] == four["alone"][:3]
    assert first == second
    assert second["unseeded"][0][-1] == "callback"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"devices": 999}, "sees only"),
        ({"devices": "al"}, "Did you mean 'all'"),
        ({"devices": [0, 1]}, "jax.devices"),
        ({"devices": "all", "objective": GaussianNB()}, "n_jobs"),
    ],
)
def test_devices_that_cannot_serve_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(**options).fit(*classes())


def test_a_selector_with_a_list_of_devices_pickles():
    selector = FeatureSelector(devices=jax.devices()[:1])
    assert pickle.loads(pickle.dumps(selector)).devices == 1
    assert selector.devices == jax.devices()[:1]
