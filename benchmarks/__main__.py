"""`python -m benchmarks NAME [flags]` runs a benchmark. With no name, it lists them."""

import argparse
import ast
import sys
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).parent


def benchmarks() -> dict[str, tuple[str, str]]:
    """Each name's module and purpose. Nothing is imported, since some need libraries that are optional."""
    found = {}
    for path in [*sorted(FOLDER.glob("*/*.py")), FOLDER / "gpu.py", FOLDER / "results.py"]:
        source = ast.parse(path.read_text(encoding="utf-8"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in source.body):
            module = ".".join(path.relative_to(FOLDER.parent).with_suffix("").parts)
            found[path.stem] = module, ast.get_docstring(source).partition("\n")[0]
    return found


def listing() -> str:
    lines, last = ["usage: python -m benchmarks NAME [flags], where --help shows a benchmark's flags"], None
    found = benchmarks()
    for name in sorted(found, key=lambda name: (subject_of(found[name][0]), name)):
        if (subject := subject_of(found[name][0])) != last:
            lines.append(f"\n{(last := subject)}")
        lines.append(f"  {name:18}{found[name][1]}")
    return "\n".join(lines)


def subject_of(module: str) -> str:
    return "devices" if module == "benchmarks.gpu" else module.split(".")[1]


def main(argv: list[str]) -> None:
    if not argv or argv[0] in {"-h", "--help"}:
        return print(listing())
    name, *flags = argv
    if name not in (found := benchmarks()):
        raise SystemExit(f"There is no benchmark named {name!r}.\n{listing()}")
    module = import_module(found[name][0])
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}", description=module.__doc__)
    parser.add_argument("--data", type=Path, help="a folder of CSV tables, or its parent")
    parser.add_argument("--json", type=Path, help="write the results here")
    if hasattr(module, "add_flags"):
        module.add_flags(parser)
    arguments = parser.parse_args(flags)
    if tables := module.run(arguments):
        import_module("benchmarks.common").report(arguments.json, **tables)


if __name__ == "__main__":
    main(sys.argv[1:])
