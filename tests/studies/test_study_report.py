import base64
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from small_study import run, table

from jaxfs import studies
from jaxfs.studies.report import _critical_differences

HOSTILE = ["<script>alert(1)</script>", "=SUM(A1)", r"[50%_$x^2$ & \input{a}", "_名前\x1b[2J", "../../up"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text.append(text)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    tables = [table(name, seed) for seed, name in enumerate(HOSTILE[:3])]
    tables[0]["X"].columns = [*HOSTILE, *"abcdefg"]
    algorithms = [{"name": "ga", "label": label} for label in HOSTILE[1:]]
    keys = {"tables": tables, "algorithms": algorithms, "max_features": 2, "title": HOSTILE[0]}
    return run(tmp_path_factory.mktemp("report"), report=True, **keys)


def file_of(results, pattern):
    [path] = results.folder.glob(f"report/{pattern}")
    return path


def test_the_page_holds_everything_and_names_stay_text(results):
    page = Page((results.folder / "report.html").read_text())
    assert not {"script", "link", "iframe"} & {tag for tag, _ in page.tags}
    assert all(each["href"].startswith("#") for _, each in page.tags if "href" in each)
    assert {*HOSTILE[:3], r"_名前\x1b[2J"} <= set(page.text)
    images = {each["alt"]: each["src"] for tag, each in page.tags if tag == "img"}
    kinds = (
        "Critical differences",
        "Radar of ranks",
        "Radar of tables",
        "Box plots",
        "Convergence",
        "Selection",
    )
    assert [sum(alt.startswith(kind) for alt in images) for kind in kinds] == [1, 1, 1, 3, 3, 3]
    for alt, source in images.items():
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert HOSTILE[2] in "".join(svg.itertext()), alt
    assert all(
        path.parent.name in {"cells", "report", results.folder.name} for path in results.folder.rglob("*")
    )


def test_a_csv_holds_the_numbers_and_no_formula(results):
    sheet = pd.read_csv(file_of(results, "accuracy_of_knn-*.csv"), index_col=[0, 1])
    runs = results.runs[(results.runs.table == "=SUM(A1)") & (results.runs.algorithm == "=SUM(A1)")]
    assert sheet.loc["'=SUM(A1)", "'=SUM(A1)"].to_dict() == pytest.approx(
        {
            "mean, unseen rows": runs.test_accuracy.mean(),
            "SD, unseen rows": runs.test_accuracy.std(ddof=1),
            "mean, guiding rows": runs.search_score.mean(),
        }
    )
    for path in results.folder.glob("report/*.csv"):
        assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE), path.name


def test_fitness_is_labelled_and_stands_beside_a_score_on_unseen_rows(results):
    sheet = pd.read_csv(file_of(results, "fitness_under_knn_cv_0_25-*.csv"), index_col=[0, 1])
    runs = results.runs[(results.runs.table == HOSTILE[0]) & (results.runs.algorithm == "random")]
    assert sheet.loc[HOSTILE[0], "random"].to_dict() == pytest.approx(
        {
            "mean, guiding rows": runs.fitness.mean(),
            "SD, guiding rows": runs.fitness.std(),
            "best, guiding rows": runs.fitness.min(),
            "worst, guiding rows": runs.fitness.max(),
            "mean score, unseen rows": runs.test_score.mean(),
        }
    )


def test_latex_escapes_names_and_marks_the_best(results):
    text = file_of(results, "accuracy_of_knn-*.tex").read_text()
    assert r"{[50\%\_\$x{\textasciicircum}2\$ \& {\textbackslash}input\{a\}}" in text
    assert all(rf"\bfseries {best:.4f}" in text for best in results.table().max(axis=1))


def test_an_algorithm_that_lacks_a_split_is_not_compared_on_that_table(results, tmp_path):
    copy = shutil.copytree(results.folder, tmp_path / "copy")
    next(copy.glob("cells/sum_a1-0-random-*")).unlink()
    partial = studies.load(copy)
    assert partial.table().isna().to_numpy().sum() == 1
    assert partial.compare().ranks.equals(studies.compare(results.table().drop("=SUM(A1)")).ranks)


def test_one_table_gets_no_rank_tests_and_the_report_says_why(results, tmp_path):
    copy = shutil.copytree(results.folder, tmp_path / "copy")
    for cell in [*copy.glob("cells/sum_a1-*"), *copy.glob("cells/script*")]:
        cell.unlink()
    one, three = studies.load(copy).write_report().read_text(), (results.folder / "report.html").read_text()
    for words in "Friedman", "Wilcoxon adjusted p", "Holm", "Critical differences":
        assert (words in one, words in three) == (False, True)
    assert ["No rank tests are run, as only one table" in page for page in (one, three)] == [True, False]


def test_the_diagram_parts_no_pair_unless_friedmans_test_is_significant():
    level, apart = (_critical_differences(studies.compare([(1, 2, 3)] * n)).axes[0] for n in (2, 30))
    assert "no gap is significant" in level.get_title()
    assert "critical difference" in apart.get_title()
    assert [list(line.get_xdata()) for line in level.lines[3:] + apart.lines[3:]] == [[1, 3]]


def test_the_preset_of_rivals_records_how_an_added_algorithm_searches(tmp_path):
    keys = {"tables": [table()], "algorithms": ["woa"], "add": ["nsga2"], "n_runs": 2, "max_evaluations": 300}
    results = studies.run("rivals", tmp_path, outer_cv=2, objective={"name": "knn", "cv": 0.25}, **keys)
    assert results.failures.empty
    assert set(results.runs.model) == {"knn", "naive_bayes", "svm"}
    runs = results.runs.query("model == 'knn' and split == 0").set_index("algorithm")
    assert all(min(curve) > 0.35 for curve in runs.diversity["random"])  # fair coins have 0.43
    assert runs.exploration["woa"].max() < runs.exploration["random"].min()

    fronts = runs.front.dropna()
    points = np.unique(np.concatenate(fronts.tolist()), axis=0)
    best = np.array([point for point in points if (points <= point).all(axis=1).sum() == 1])
    unit = np.ptp(best, axis=0)
    igd = [cdist(best / unit, np.array(front) / unit).min(axis=1).mean() for front in fronts]
    np.testing.assert_allclose(runs.igd.dropna(), igd, atol=1e-6)

    masks = np.array([np.isin(np.arange(12), each) for each in runs.selected["woa"]])
    nogueira = 1 - masks.var(axis=0, ddof=1).mean() / (masks.mean() * (1 - masks.mean()))
    assert runs.stability["woa"].iloc[0] == pytest.approx(nogueira)
    page = (tmp_path / "report.html").read_text()
    assert all(title in page for title in ("Diversity on first", "Pareto fronts on first", "IGD under"))
