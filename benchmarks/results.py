"""Rerun the benchmarks that the manual shows, and write their tables into its pages.

A page asks for a table with `<!-- NAME.TABLE: COLUMN=HEADING; ... -->`, or with no columns for all of them.
"""

import json
import re
from argparse import ArgumentParser, Namespace
from numbers import Real

import pandas as pd

from benchmarks import timing

DOCS = timing.ROOT / "docs"
PAGES = [DOCS / "results.md", DOCS / "findings.md"]
# Where the arguments of `python -m benchmarks` are more than the name of the results.
COMMANDS = {
    "drift": "assessment --only drift",
    "fdr_noise": "fdr --noise",
    "intervals_default": "intervals --default",
    "linear": "linear --only speed",
    "memetic": "memetic --parts wide hypervolume wide_fronts",
    "kernel": "kernel --only speed",
    "search": "search --rounds 2",
    "startup": "startup --only command --rounds 2",
    "big_tables": "big_tables --seeds 0",
    "study": "study --out capuchin",
}
_TABLE = re.compile(r"(<!-- (\w+)\.([^:>]+?)(?:: (.*?))? -->\n).*?(<!-- end -->)", re.DOTALL)


def shown(value: object) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, Real):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def table(match: re.Match[str]) -> str:
    opening, name, key, columns, closing = match.groups()
    results = json.loads((DOCS / "results" / f"{name}.json").read_text(encoding="utf-8"))
    frame, machine = pd.DataFrame(results[key]), results["hardware"]
    headings = [each.split("=") for each in columns.split("; ")] if columns else [[each] for each in frame]
    rows = [[each[-1] for each in headings], ["---"] * len(headings)]
    rows += frame[[each[0] for each in headings]].map(shown).to_numpy().tolist()
    source = f"`python -m benchmarks {COMMANDS.get(name, name)}`, {machine['cpu']}, {machine['cores']} cores"
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{opening}\n{lines}\n\n*{source} ([full output](results/{name}.json)).*\n{closing}"


def filled(page: str) -> str:
    return _TABLE.sub(table, page)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--only", nargs="*", metavar="NAME", help="rerun only these; with no name, none")


def run(arguments: Namespace) -> None:
    names = [match[2] for page in PAGES for match in _TABLE.finditer(page.read_text(encoding="utf-8"))]
    for name in dict.fromkeys(names if arguments.only is None else arguments.only):
        if not arguments.data:
            raise SystemExit("Give --data, the folder of the public tables.")
        flags = "--data", arguments.data.resolve(), "--json", DOCS / "results" / f"{name}.json"
        print(timing.python("-m", "benchmarks", *COMMANDS.get(name, name).split(), *flags)[0], flush=True)
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
