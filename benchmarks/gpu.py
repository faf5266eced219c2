"""On a CUDA machine, from the checkout: the evaluator's contract, its throughput, and the card's ceilings."""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
sys.path[0] = str(ROOT)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the tests and PyTorch need the card too

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import baselines, common, throughput

N_MASKS = {"wdbc": 16_384, "digits": 1024, "prostate_ge": 2048}  # the baselines hold all distances at once


def in_pytorch(split: baselines.Split, masks: np.ndarray, device: str) -> Any:
    """A function that scores the masks by batched `cdist` and `topk`."""
    import torch

    train, train_labels, test, test_labels, kept = (torch.tensor(a, device=device) for a in (*split, masks))

    def errors() -> np.ndarray:
        distances = torch.cdist(test * kept[:, None], train * kept[:, None])
        votes = train_labels[distances.topk(baselines.K, largest=False).indices]
        winner = torch.nn.functional.one_hot(votes).sum(dim=2).argmax(dim=2)
        return (winner != test_labels).float().mean(dim=1).cpu().numpy()

    return errors


def rates(name: str, X: Any, y: Any, n_masks: int, on_gpu: bool) -> list[dict[str, Any]]:
    evaluator, split = throughput.prepare(X, y)
    masks = common.half_full(n_masks, X.shape[1])
    on_device, split_on_device = jax.device_put((masks, split))
    methods = {
        "jaxfs": partial(jax.jit(lambda evaluator, masks: evaluator(masks).error), evaluator, on_device),
        "naive vmap": partial(baselines.naive_vmap, split_on_device, on_device, split.n_classes),
    }
    if find_spec("torch"):
        methods["PyTorch"] = in_pytorch(split, masks, "cuda" if on_gpu else "cpu")
    else:
        print("PyTorch: skipped, as it is not installed", file=sys.stderr)
    throughput.check_agreement(split, masks[:32], {method: score()[:32] for method, score in methods.items()})
    seconds = common.race(methods, rounds=3)
    return [
        {
            "table": name,
            "method": method,
            "masks a second": n_masks / each,
            "x vmap": seconds["naive vmap"] / each,
        }
        for method, each in seconds.items()
    ]


def ceilings(side: int) -> list[dict[str, Any]]:
    square = jnp.ones((side, side), jnp.float32)
    multiply = jax.jit(lambda a: jnp.dot(a, a, precision="highest", preferred_element_type=jnp.float32))
    work = {
        "float32 product, TFLOP/s": (partial(multiply, square), 2 * side**3),
        "bfloat16 product, TFLOP/s": (partial(multiply, square.astype(jnp.bfloat16)), 2 * side**3),
        "memory, TB/s": (partial(jax.jit(jnp.negative), square), 2 * square.nbytes),
    }
    seconds = common.race({name: function for name, (function, _) in work.items()}, rounds=3)
    return [{"ceiling": name, "value": amount / seconds[name] / 1e12} for name, (_, amount) in work.items()]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run on a CPU, at small sizes")
    arguments, on_gpu = parser.parse_args(), jax.default_backend() == "gpu"
    if not on_gpu and not arguments.rehearse:
        raise SystemExit("JAX finds no GPU. Install jax[cuda13], or pass --rehearse.")
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n",
        "4",
        "tests/test_knn_contract.py",
        "tests/test_knn_scores.py",
        "tests/test_linear.py",
    ]
    if subprocess.run(tests, cwd=ROOT, env={"XLA_FLAGS": ""} | os.environ).returncode:
        raise SystemExit("The evaluator breaks its contract on this device, so timing it would mean nothing.")
    rows = []
    for name, n_masks in N_MASKS.items():
        if table := common.load(name, arguments.data):
            rows += rates(name, *table, n_masks if on_gpu else 32, on_gpu)
    common.report(arguments.json, throughput=rows, ceilings=ceilings(16_384 if on_gpu else 512))


if __name__ == "__main__":
    main()
