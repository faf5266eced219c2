"""Work on a real Dask cluster of two processes on this machine."""

import os
import pickle
import socket
import warnings

import pytest
from distributed import Client, LocalCluster
from helpers import classes
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from small_study import numbers, write_study

from jaxfs import FeatureSelector, Wrapper, assess, studies
from jaxfs._utils import cluster
from jaxfs.cli import main

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


class Elsewhere(GaussianNB):
    def fit(self, X, y):
        warnings.warn(f"fitted in {os.getpid()}", stacklevel=1)
        return super().fit(X, y)


def test_a_cluster_gives_the_numbers_of_one_process_though_a_worker_is_killed(tmp_path):
    """One test, since starting the workers takes most of its time."""
    study, log, out = write_study(tmp_path, "of_cluster"), tmp_path / "fits", tmp_path / "out"
    options = {"n_workers": 2, "threads_per_worker": 1, "env": {"FITS": str(log)}, "silence_logs": 50}
    with LocalCluster(**LOCAL, **options) as local, Client(local, set_as_default=False) as client:
        flags = ["--out", str(out), "--set", "tables=['first']", "--scheduler", local.scheduler_address]
        assert main(["study", str(study), *flags]) == 0
        first, killed, *later = map(int, log.read_text().split())
        assert set(later) - {killed}
        assert os.getpid() not in (first, killed, *later)
        alone = studies.run(study, tmp_path / "alone", tables=["first"], report=False)
        assert_frame_equal(numbers(studies.load(out)), numbers(alone), check_exact=True)

        def refuse(model, X, y):
            raise ZeroDivisionError("mine")

        failing = {
            "name": FeatureSelector("forward", Wrapper(GaussianNB(), scoring=refuse, scheduler=client))
        }
        keys = {"tables": ["first"], "algorithms": [failing], "outer_cv": 0.5, "report": False}
        with pytest.warns(UserWarning, match="1 of 3 cells failed.*ZeroDivisionError: mine"):
            results = studies.run(study, tmp_path / "failing", scheduler=client, **keys)
        assert "in refuse" in results.failures.traceback[0]

        selector = FeatureSelector(objective=Wrapper(Elsewhere(), cv=2, scheduler=client), random_state=0)
        with pytest.warns(UserWarning, match="fitted in") as caught:
            there = clone(selector).fit(*classes()).result_
        assert sum(str(each.message) == f"fitted in {os.getpid()}" for each in caught) == 1  # the timed one
        assert pickle.loads(pickle.dumps(selector)).objective.scheduler == local.scheduler_address
        here = selector.set_params(objective=Wrapper(GaussianNB(), cv=2)).fit(*classes()).result_
        assert (there.ranking.tolist(), there.fitness) == (here.ranking.tolist(), here.fitness)

        options = {"cv": 2, "n_permutations": 3, "verbose": False}
        alone = assess(selector, *classes(), **options)
        selector.set_params(objective__estimator=Elsewhere())
        with pytest.warns(UserWarning, match="fitted in") as caught:
            shared = assess(selector, *classes(), scheduler=client, **options)
        assert sum(str(each.message) == f"fitted in {os.getpid()}" for each in caught) == 2  # one a fold
        assert shared.permutation_scores.tolist() == alone.permutation_scores.tolist()
        assert shared.test_scores.tolist() == alone.test_scores.tolist()

        class Unloadable:
            def __reduce__(self):
                return __import__, ("of_no_worker",)

        with cluster.using(client), pytest.raises(OSError, match=r"cannot load.*of_no_worker"):
            list(cluster.mapped(Unloadable(), [0]))


def test_a_wrong_address_is_refused_before_any_work(tmp_path, capsys, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        patch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.1)
        with pytest.raises(OSError, match=r"No Dask scheduler answers.*timed out"):
            studies.run("demo", tmp_path / "out", scheduler=address)
    for command in ["study", "demo"], ["select", "iris", "--objective", "boosting"]:
        assert main([*command, "--out", str(tmp_path / "out"), "--scheduler", address]) == 2
        assert f"No Dask scheduler answers at {address!r}" in capsys.readouterr().err
        assert not (tmp_path / "out").exists()
    with pytest.raises(ValueError, match="an address or an open dask Client, not 8786"):
        Wrapper(GaussianNB(), scheduler=8786).prepare(*classes())
