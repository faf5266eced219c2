"""With no GPU: the programs that the default's `assess` of wdbc runs on one, compiled for an H100.

The assessment runs on the CPU, along the GPU's path. Nothing here is a timing.
"""

import re
import runpy
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

import jaxfs
from benchmarks import common
from jaxfs._utils.sizes import padded, padded_width, round_up
from jaxfs.core import programs
from jaxfs.core.evaluator import is_traced
from jaxfs.objectives.batched import BatchedEvaluator
from jaxfs.objectives.knn.evaluator import KNNEvaluator

KERNEL = re.compile(r" (fusion|custom-call|sort)\(")


def calls_of(objective: Any) -> list[tuple[str, Any, tuple, Any]]:
    """Each call from the host: its name, program, arguments and result."""
    calls, program_of = [], programs._program

    def watched_program(function: Any, *key: Any) -> Any:
        program = program_of(function, *key)

        def call(*arguments: Any) -> Any:
            result = program(*arguments)
            if not is_traced(result):
                calls.append((function.__name__, program, arguments, result))
            return result

        return call

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(programs, "_program", watched_program))
        patches.enter_context(mock.patch.object(jax, "default_backend", return_value="gpu"))
        patches.enter_context(mock.patch.object(BatchedEvaluator, "platform", "gpu"))
        selector = jaxfs.FeatureSelector(objective=objective, random_state=0)
        jaxfs.assess(selector, *jaxfs.read_table("breast_cancer"))
    return calls


def n_places(evaluator: Any, masks: np.ndarray) -> int:
    """For masks, in the blocks that score this batch."""
    if isinstance(evaluator, KNNEvaluator):
        return round_up(len(masks), evaluator.tiles("gpu").width)
    masks = masks[masks.any(axis=1)]
    kinds = evaluator._kinds(
        padded(masks, len(masks), padded_width(evaluator.n_features)), np.asarray(evaluator.design.feature)
    )
    return sum(
        round_up(int(np.sum(kinds == kind)), evaluator._block_size("gpu", n_slots))
        for kind, n_slots in enumerate(evaluator._slot_counts)
    )


def share_of_padding(calls: list[tuple[str, Any, tuple, Any]]) -> float:
    """Of the places for masks, in the generations and in what the host asks to be scored."""
    batches = [arguments for name, _, arguments, _ in calls if name == "_score_compiled"]
    for _, _, (stacked, *_), (_, n_batches, log) in (call for call in calls if call[0] == "run_chunk"):
        bits, active = np.asarray(log.entries.bits[:n_batches]), np.asarray(log.entries.active[:n_batches])
        masks = np.unpackbits(bits, axis=-1, count=stacked.n_features).astype(bool) & active[..., None]
        evaluator = jax.tree.map(lambda leaf: leaf[0], stacked)
        batches += [(evaluator, each) for each in masks.reshape(-1, *masks.shape[2:])]
    return 1 - sum(masks.any(axis=1).sum() for _, masks in batches) / sum(n_places(*each) for each in batches)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "compiler", type=Path, help="a Python file that defines compile_for_h100(function, *arguments)"
    )


def run(arguments: Namespace) -> common.Tables:
    compile_for_h100, rows, totals = runpy.run_path(str(arguments.compiler))["compile_for_h100"], [], []
    for name, objective in {"KNN": jaxfs.KNN(), "Linear": jaxfs.Linear()}.items():
        calls = calls_of(objective)
        n_calls = Counter(program for _, program, _, _ in calls)
        for program, (function, given) in {call[1]: (call[0], call[2]) for call in calls}.items():
            compiled = compile_for_h100(program, *given)
            sizes = {
                "kernels": len(KERNEL.findall(compiled.as_text())),
                "scratch MiB": compiled.memory_analysis().temp_size_in_bytes / 2**20,
            }
            rows.append({"objective": name, "program": function, "calls": n_calls[program], **sizes})
        totals.append({"objective": name, "programs": len(n_calls), "padding": share_of_padding(calls)})
    return {"programs": rows, "totals": totals}
