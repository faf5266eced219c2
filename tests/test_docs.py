"""The README and the manual: every example runs, every link leads somewhere, and the reference is whole."""

import inspect
import re
import shlex
from functools import reduce
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import classes
from test_pyccea import BRIEF, files

import jaxfs
from benchmarks import results
from jaxfs.cli import main
from jaxfs.objectives.base import Objective
from jaxfs.objectives.batched_objective import BatchedObjective

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The rest of an objective's methods are for whoever writes one.
FOR_SUBCLASSES = {*vars(Objective), *vars(BatchedObjective)} - {"prepare", "model"}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def write_readers_files(folder):
    """Those that the examples take the reader to have."""
    X, y = classes()
    patients = pd.DataFrame({"age": X[:, 0], "marker": X[:, 1], "smoker": np.where(X[:, 2] > 0, "yes", None)})
    patients.assign(patient_id=np.arange(len(y)) // 2, diagnosis=y).to_csv(
        folder / "patients.csv", index=False
    )
    configs = files(folder, BRIEF)[1:3]  # and table.csv
    for path, name in zip(configs, ["dataloader.toml", "ccfsrfg.toml"], strict=True):
        Path(path).rename(folder / name)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.stem != "jobs"], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    """Those of jobs.md are run by test_jobs."""
    write_readers_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax.distributed, "initialize", lambda: None)  # test_devices joins real hosts
    scope = {}
    for language, text in blocks(page):
        assert language in {"python", "sh", "toml", "text", ""}
        if language == "python":
            exec(text, scope)
            if module := re.match(r"# (\w+\.py)\n", text):
                Path(module[1]).write_text(text)
        elif language == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "sh":
            for command in re.split(r"\n| && ", text.strip()):
                program, *arguments = shlex.split(command.removeprefix(". "))
                if Path(program).name == "jaxfs":
                    assert main(arguments) == 0
                else:  # .ci/run installs and tests
                    assert Path(program).name in {"python3", "activate", "pip", "pytest"}
        elif language == "":  # exact output, unlike that of a seeded search, which depends on the platform
            assert text in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text(encoding="utf-8")


def is_function(member):
    return inspect.isfunction(member) or inspect.ismethod(member)


def public_names():
    packages = {"algorithms", "filters", "studies", "trees"}
    names = {
        *jaxfs.__all__,
        *(f"{each}.{name}" for each in packages for name in getattr(jaxfs, each).__all__),
    }
    return sorted(names - {*packages, *(f"algorithms.{name}" for name in jaxfs.algorithms.names())})


@pytest.mark.parametrize("name", public_names())
def test_every_public_name_documents_its_parameters_and_has_an_example(name):
    public = reduce(getattr, name.split("."), jaxfs)
    assert ">>> " in public.__doc__.partition("Examples\n")[2]
    members = inspect.getmembers(public, is_function) if inspect.isclass(public) else []
    members = [each for key, each in members if key[0] != "_" and key not in FOR_SUBCLASSES]
    methods = [each for each in members if str(each.__module__).startswith("jaxfs")]
    for each in [public, *methods]:
        entries = re.findall(r"^\**([\w, ]+?)(?: : .*)?\n {4}\S", inspect.getdoc(each) or "", re.MULTILINE)
        parameters = {key for key in inspect.signature(each).parameters if key != "self" and key[0] != "_"}
        assert parameters <= set(", ".join(entries).split(", ")), each


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: jaxfs\.(.*)", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    assert sorted(listed) == public_names()


@pytest.mark.parametrize("page", results.PAGES, ids=lambda page: page.stem)
def test_the_tables_of_results_are_those_that_were_measured(page):
    assert results.filled(text := page.read_text(encoding="utf-8")) == text


def test_the_citation_is_of_this_version():
    assert f'version: "{jaxfs.__version__}"' in (ROOT / "CITATION.cff").read_text()
