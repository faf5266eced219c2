"""With no GPU: the programs that an `assess` of wdbc runs on one, compiled for an H100.

The assessment runs on the CPU, along the GPU's path, up to its first generation. Nothing here is a timing.
Kernels are counted once each in the program's text, and as they are launched: those in a loop of fixed length
that often, in any other loop once, and in a branch by its longest arm. At each of those last two the card
waits for the host.
"""

import re
import runpy
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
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


class LoopReached(Exception):
    pass


def launches(text: str) -> Counter[str]:
    """The distinct kernels of a compiled program, and the launches and the waits of one run of it."""
    bodies = {"entry" if is_entry else name: body for is_entry, name, body in COMPUTATION.findall(text)}

    def of_computation(name: str) -> Counter[str]:
        return sum((of_operation(*each) for each in OPERATION.findall(bodies[name])), Counter())

    def of_operation(kind: str, rest: str) -> Counter[str]:
        if kind in {"fusion", "custom-call", "sort"}:
            return Counter(kernels=1, distinct=1)
        called = [name for name in re.findall(r"%([\w.-]+)", rest) if name in bodies]
        if kind == "conditional":
            arms = list(map(of_computation, called))
            longest = max(arms, key=Counter.total) + Counter(waits=1)
            return Counter({**longest, "distinct": sum(arm["distinct"] for arm in arms)})
        if turns := re.search(r'"known_trip_count":\{"n":"(\d+)"', rest):  # whose condition is never run
            body = of_computation(re.findall(r"body=%([\w.-]+)", rest)[0])
            return Counter(
                {name: int(turns[1]) * body[name] for name in ("kernels", "waits")}, distinct=body["distinct"]
            )
        return sum(map(of_computation, called), Counter(waits=int(kind == "while")))

    return of_computation("entry")


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    with (
        mock.patch.object(jax, "default_backend", return_value="gpu"),
        mock.patch.object(BatchedEvaluator, "platform", "gpu"),
    ):
        yield


def assessed(selector: Any, n_folds: int) -> tuple[list[Call], list[BatchedLayout]]:
    """Each call from the host, of which the last is the loop's, and the layout of each fold's rows."""
    calls, layouts, program_of, padded_rows = [], {}, programs._program, BatchedLayout.padded_rows

    def watched_program(function: Any, shapes: Any, static: Any, *options: Any) -> Any:
        program = program_of(function, shapes, static, *options)

        def call(*arguments: Any) -> Any:
            if not is_traced(arguments):
                calls.append(Call(function.__name__, program, arguments, dict(static)))
            if function.__name__ == "run_chunk":
                raise LoopReached
            return program(*arguments)

        return call

    def watched_rows(layout: BatchedLayout, *arguments: Any) -> int:
        layouts[id(layout)] = layout
        return padded_rows(layout, *arguments)

    with (
        mock.patch.object(programs, "_program", watched_program),
        mock.patch.object(BatchedLayout, "padded_rows", watched_rows),
        suppress(LoopReached),
    ):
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
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--folds", nargs="+", type=int, default=[5, 10])


def run(arguments: Namespace) -> common.Tables:
    compile_for_h100 = runpy.run_path(str(arguments.compiler))["compile_for_h100"]
    tables: common.Tables = {"generations": [], "programs": []}
    for name, n_folds in product(arguments.objectives, arguments.folds):
        case, selector = (
            {"objective": name, "folds": n_folds},
            jaxfs.FeatureSelector(arguments.algorithm, OBJECTIVES[name](), random_state=0),
        )
        with as_on_a_gpu():
            calls, layouts = assessed(selector, n_folds)
            if (loop := calls[-1]).name != "run_chunk":
                raise SystemExit(f"{arguments.algorithm} with {name} runs no compiled loop.")
            n_calls = Counter(call.program for call in calls)
            for call in {call.program: call for call in calls}.values():  # of which the loop is the last
                compiled = compile_for_h100(call.program, *call.arguments)
                whole, scratch = launches(compiled.as_text()), compiled.memory_analysis().temp_size_in_bytes
                sizes = {"kernels": whole["kernels"], "waits": whole["waits"], "scratch MiB": scratch / 2**20}
                tables["programs"].append(
                    case | {"program": call.name, "calls": n_calls[call.program]} | sizes
                )
            own, stride = launches(compile_for_h100(*scoring_alone(loop)).as_text()), loop.static["stride"]
            generation = {
                "in one batch": loop.static["n_evaluators"],
                "kernels in the text": whole["distinct"],
                "launches": whole["kernels"] / stride,
                "of them the evaluator's": own["kernels"],
                "waits": whole["waits"] / stride,
                "the evaluator's waits": own["waits"],
                "padded pairs": padded_pairs(layouts),
            }
        tables["generations"].append(case | generation)
    return tables
