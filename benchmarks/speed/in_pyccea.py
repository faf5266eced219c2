"""PyCCEA's side of `coevolution.py`, which runs this in PyCCEA's own environment."""

import gc
import json
import sys
from copy import deepcopy
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyccea
from pyccea.coevolution import CCFSRFG1
from pyccea.fitness.penalty import SubsetSizePenalty
from pyccea.utils.datasets import DataLoader
from sklearn.model_selection import StratifiedKFold

from benchmarks import timing


class OneMatrix:
    """The fitness of 1-NN's balanced accuracy. Each row is tested in one fold, so one matrix serves all."""

    def __init__(self, X: np.ndarray, y: np.ndarray, request: dict[str, Any]) -> None:
        data, self.weights = request["data"], request["algorithm"]["evaluation"]["weights"]
        folds = StratifiedKFold(
            data["splitter"]["kfolds"], shuffle=True, random_state=data["general"]["seed"]
        )
        self.y, self.fold = np.unique(y, return_inverse=True)[1], np.empty(len(y), int)
        squares = np.empty((len(y), *X.shape), np.float32)
        for number, (train, test) in enumerate(folds.split(X, y)):
            extent = np.ptp(X[train], axis=0)
            squares[test] = ((X[test, None] - X) / np.where(extent > 0, extent, 1)) ** 2
            self.fold[test] = number
        self.squares = squares.reshape(-1, X.shape[1])
        self.bar = np.where(self.fold[:, None] == self.fold, np.inf, 0).astype(np.float32)
        counts = np.zeros((self.fold.max() + 1, self.y.max() + 1))
        np.add.at(counts, (self.fold, self.y), 1)
        self.share = 1 / (len(counts) * (counts > 0).sum(axis=1)[self.fold] * counts[self.fold, self.y])

    def __call__(self, mask: np.ndarray) -> float:
        distances = (self.squares @ mask.astype(np.float32)).reshape(self.bar.shape) + self.bar
        score = self.share @ (self.y[distances.argmin(axis=1)] == self.y) if mask.any() else 0
        return self.weights[0] * score - self.weights[1] * mask.mean()


def prepared(request: dict[str, Any], **coevolution: int) -> Any:
    data, config = DataLoader(request["table"], deepcopy(request["data"])), deepcopy(request["algorithm"])
    data.get_ready()
    config["coevolution"] |= coevolution
    return CCFSRFG1(data, config, verbose=False)


def main() -> None:
    request = json.loads(sys.argv[1])
    file = Path(pyccea.__file__).with_name("datasets") / f"{request['table']}.parquet"
    raw = DataLoader(request["table"], request["data"] | {"normalization": {"normalize": False}})
    raw.get_ready()
    one_matrix = OneMatrix(np.asarray(raw.X_train, float), np.asarray(raw.y_train), request)

    masks, search = (
        np.random.default_rng(0).random((8, raw.n_features)) < 0.5,
        prepared(request, seed=0, max_gen=0),
    )
    search._init_evaluator()
    of_masks = [search.fitness_function.evaluate(mask.astype(int), search.data) for mask in masks]
    np.testing.assert_allclose(list(map(one_matrix, masks)), of_masks, atol=1e-4)
    rate = 2 * sum(search.subpop_sizes) / timing.seconds(search.optimize)  # the first population and a cycle
    many = np.tile(masks, (200, 1))
    numpy_rate = len(many) / timing.seconds(lambda: [one_matrix(mask) for mask in many])

    # Ten whole searches would take most of an hour, so PyCCEA's search runs on the NumPy evaluator.
    fitness = []
    for seed in range(request["n_seeds"]):
        search = prepared(request, seed=seed)

        def evaluate(self: Any, bits: np.ndarray, data: Any, search: Any = search) -> float:
            mask = np.zeros(len(bits), bool)
            mask[search.feature_idxs] = bits
            return round(one_matrix(mask), 7)

        with patch.object(SubsetSizePenalty, "evaluate", evaluate), patch.object(gc, "collect", int):
            search.optimize()
        fitness.append(search.best_fitness)
    found = {"rate": rate, "numpy_rate": numpy_rate, "fitness": fitness, "of_masks": of_masks}
    print(json.dumps(found | {"file": str(file), "masks": masks.tolist()}))


if __name__ == "__main__":
    main()
