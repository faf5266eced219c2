"""With no GPU: the programs that an `assess` of wdbc runs on one, compiled for an H100.

The assessment runs on the CPU, along the GPU's path. Nothing here is a timing. A program's kernels are those
that one run launches: a loop of fixed length counts that often, any other loop once, and a branch as its
longest arm. At each of those last two the card waits for the host.
"""

import re
import runpy
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

import jaxfs
from benchmarks import common
from jaxfs.core import programs
from jaxfs.core.evaluator import is_traced
from jaxfs.driver import compiled_loop
from jaxfs.objectives.batched import BatchedEvaluator, BatchedLayout

OBJECTIVES = {"KNN": jaxfs.KNN, "Linear": jaxfs.Linear, "Kernel": jaxfs.Kernel}

COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
OPERATION = re.compile(r" (fusion|custom-call|sort|while|conditional|call)\((.*)")


class Call(NamedTuple):
    name: str
    program: Callable[..., Any]
    arguments: tuple[Any, ...]
    static: dict[str, Any]


def launches(text: str) -> Counter[str]:
    """The kernels and the waits of one run of a compiled program."""
    bodies = {"entry" if is_entry else name: body for is_entry, name, body in COMPUTATION.findall(text)}

    def of_computation(name: str) -> Counter[str]:
        return sum((of_operation(*each) for each in OPERATION.findall(bodies[name])), Counter())

    def of_operation(kind: str, rest: str) -> Counter[str]:
        if kind in {"fusion", "custom-call", "sort"}:
            return Counter(kernels=1)
        called = [name for name in re.findall(r"%([\w.-]+)", rest) if name in bodies]
        if kind == "conditional":
            return max(map(of_computation, called), key=Counter.total) + Counter(waits=1)
        if turns := re.search(r'"known_trip_count":\{"n":"(\d+)"', rest):  # whose condition is never run
            body = of_computation(re.findall(r"body=%([\w.-]+)", rest)[0])
            return Counter({name: int(turns[1]) * count for name, count in body.items()})
        return sum(map(of_computation, called), Counter(waits=int(kind == "while")))

    return of_computation("entry")


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    with (
        mock.patch.object(jax, "default_backend", return_value="gpu"),
        mock.patch.object(BatchedEvaluator, "platform", "gpu"),
    ):
        yield


def assessed(objective: Any, n_folds: int) -> tuple[list[Call], list[BatchedLayout]]:
    """Each call from the host, and the layout of each fold's rows."""
    calls, layouts, program_of, padded_rows = [], {}, programs._program, BatchedLayout.padded_rows

    def watched_program(function: Any, shapes: Any, static: Any, *options: Any) -> Any:
        program = program_of(function, shapes, static, *options)

        def call(*arguments: Any) -> Any:
            if not is_traced(result := program(*arguments)):
                calls.append(Call(function.__name__, program, arguments, dict(static)))
            return result

        return call

    def watched_rows(layout: BatchedLayout, *arguments: Any) -> int:
        layouts[id(layout)] = layout
        return padded_rows(layout, *arguments)

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(programs, "_program", watched_program))
        patches.enter_context(mock.patch.object(BatchedLayout, "padded_rows", watched_rows))
        selector = jaxfs.FeatureSelector("ga", objective, max_evaluations=60, random_state=0)
        jaxfs.assess(selector, *jaxfs.read_table("breast_cancer"), cv=n_folds)
    return calls, list(layouts.values())


def padded_pairs(layouts: list[BatchedLayout]) -> float:
    """The share of padding among the pairs of rows."""
    rows = np.array([(each.dataset.n_rows, each.padded_rows(each.dataset.n_rows)) for each in layouts])
    real, every = (rows**2).sum(axis=0)
    return 1 - real / every


def scoring_alone(call: Call) -> tuple[Any, ...]:
    """A function, and its arguments, that does only the evaluator's part of a generation."""
    evaluator, _, state, _ = call.arguments
    masks = state.batch.columns[..., : evaluator.n_features]
    return compiled_loop.scores_of, evaluator, masks.reshape(call.static["n_evaluators"], -1, masks.shape[-1])


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "compiler", type=Path, help="a Python file that defines compile_for_h100(function, *arguments)"
    )
    parser.add_argument("--objectives", nargs="+", choices=OBJECTIVES, default=list(OBJECTIVES))
    parser.add_argument("--folds", nargs="+", type=int, default=[5, 10])


def run(arguments: Namespace) -> common.Tables:
    compile_for_h100, rows = runpy.run_path(str(arguments.compiler))["compile_for_h100"], []
    for name, n_folds in ((name, n) for name in arguments.objectives for n in arguments.folds):
        with as_on_a_gpu():
            calls, layouts = assessed(OBJECTIVES[name](), n_folds)
            loops = [call for call in calls if call.name == "run_chunk"]
            loop = max(loops, key=lambda call: call.static["n_evaluators"])
            compiled = compile_for_h100(loop.program, *loop.arguments)
            once, own = (
                launches(compiled.as_text()),
                launches(compile_for_h100(*scoring_alone(loop)).as_text()),
            )
            stride, padding = loop.static["stride"], padded_pairs(layouts)
        rows.append(
            {
                "objective": name,
                "folds": n_folds,
                "in one batch": loop.static["n_evaluators"],
                "kernels a generation": once["kernels"] / stride,
                "of them the evaluator's": own["kernels"],
                "waits a generation": once["waits"] / stride,
                "the evaluator's waits": own["waits"],
                "padded pairs": padding,
                "scratch MiB": compiled.memory_analysis().temp_size_in_bytes / 2**20,
            }
        )
    return {"generations": rows}
