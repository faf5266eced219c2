"""A selection's report. tests/browser looks at one in a browser."""

import base64
import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import classes, quantity
from scipy.spatial.distance import pdist
from sklearn.calibration import calibration_curve
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import Ridge
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from jaxfs.cli import main
from jaxfs.data.dataset import Dataset
from jaxfs.evidence.calibration import class_calibration
from jaxfs.reports.effects import Effects


def read(path):
    page = path.read_text(encoding="utf-8")
    text = html.unescape(" ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.S).split()))
    return page, text, re.findall(r'<img alt="(.*?)"', page)


def test_select_writes_a_report_and_the_model_that_predict_uses(tmp_path, capsys):
    (X, y), out, table = classes(), tmp_path / "out", tmp_path / "<i>.csv"
    frame = pd.DataFrame(X, columns=["<script>", *"bcdefghijkl"]).assign(k=X[:, 0] + X[:, 10] / 50)
    frame.assign(l=np.arange(120), outcome=np.array(["<b>", "$a$"])[y]).to_csv(table, index=False)
    flags = "--algorithm ga --max-evaluations 60 --keep <script> b --max-features 2 --outer-cv 2 --json"
    flags += " --store-rows"
    assert main(["select", str(table), *flags.split(), "--n-permutations", "3", "--out", str(out)]) == 0
    summary, (page, text, figures) = json.loads(capsys.readouterr().out), read(out / "report.html")
    low, high = summary["test_score_interval"]
    assert low < summary["test_score"] < high
    assert summary["p_value"] == 0.25
    assert text.index("2 of the 12 features were chosen") < text.index("<script> forced k b forced none")
    for expected in (
        f"{low:.2f} to {high:.2f}",
        "p = 0.25, the least that 3",
        "'l' is taken as an ID",
        jaxfs.__version__,
        "Boosting",
        "guided by accuracy, with a penalty on the number of features.",
    ):
        assert expected in text
    assert not re.search("<script|<b>|<i>|https?:", page)
    assert figures[2:] == [
        "The scores and their 95% intervals",
        "Calibration",
        "ROC curves",
    ]  # no curve of 2 sizes

    assert main(["predict", str(out), str(table)]) == 0
    X, y = jaxfs.read_table(table)
    model = jaxfs.KNN().model("classification", X.columns, np.arange(12) < 2).fit(X.iloc[:, :2], y)
    found = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="row")
    assert found.prediction.to_dict() == dict(zip(X.index, model.predict(X.iloc[:, :2]), strict=True))


def test_other_models_are_scored_on_each_folds_own_subset(tmp_path):
    (X, y), folds = quantity(), KFold(2)
    selector = SelectKBest(lambda X, y: abs(X.T @ (y - y.mean())), k=3)
    jaxfs.write_report(tmp_path / "r.html", selector, X, y, cv=folds)
    _, text, figures = read(tmp_path / "r.html")
    ridge = cross_val_score(make_pipeline(selector, StandardScaler(), Ridge()), X, y, cv=folds).mean()
    shown = re.search(r"Ridge regression Boosting selected features (-?\d+\.?(\d*))", text)
    assert float(shown[1]) == round(ridge, len(shown[2]))
    assert figures[3:] == ["Score by number of features", "Residuals of the target"]


def test_effects_are_those_that_made_the_target():
    X = pd.DataFrame(classes()[0]).add_prefix("x").assign(x2=np.tile(["a", "b", "b"], 40))
    y = 3 * X.x0 - X.x1 + 2 * (X.x2 == "a")
    selector = jaxfs.FeatureSelector(objective=jaxfs.Linear(1e-3), max_features=3, random_state=0).fit(X, y)
    effects = Effects(jaxfs.Model.fit(selector, X, y), Dataset.of(X, y).columns(selector.support_))
    changes = np.array([3 * pdist(X[["x0"]]).mean(), pdist(X[["x1"]]).mean(), 2 * 4 / 9])
    np.testing.assert_allclose(effects.importances(), changes / changes.sum(), atol=0.04)
    line, levels = (effects.partial_dependence(name).prediction for name in ("x0", "x2"))
    np.testing.assert_allclose(line, y.mean() + 3 * (line.index - X.x0.mean()), atol=1e-3)
    assert levels["a"] - levels["b"] == pytest.approx(2, abs=1e-3)


def test_the_confusion_matrix_and_the_calibration_are_scikit_learns(tmp_path):
    found = jaxfs.write_report(tmp_path / "r.html", SelectKBest(k=2), *classes(), cv=2).predictions
    (a, b), (c, d) = confusion_matrix(found.target, found.prediction)
    assert f"predicted class. \xa0 0 1 0 {a} {b} 1 {c} {d} " in read(tmp_path / "r.html")[1]
    given = np.random.default_rng(0).random(120)
    curve = class_calibration(found.target.to_numpy() == 1, given)
    np.testing.assert_allclose(curve[["observed", "predicted"]].T, calibration_curve(found.target, given))


def test_the_methods_say_what_the_safeguards_did(tmp_path):
    (X, y), first = classes(), np.arange(120) // 3
    frame = pd.DataFrame(X[first]).add_prefix("c").assign(id=np.arange(120))
    labels = np.where(X[first, 0] > 1, "ill", "well")
    with pytest.warns(UserWarning, match="copies|as an ID"):
        jaxfs.write_report(tmp_path / "r.html", SelectKBest(k=2), frame, labels, cv=2)
    warnings, methods = read(tmp_path / "r.html")[1].rsplit("Methods", 1)
    assert "'id' is taken as an ID" in warnings
    for expected in "positive class was 'ill'", "recur in new rows: 'id'", "any of the 40 groups of copies":
        assert expected in methods
    jaxfs.write_report(tmp_path / "r.html", SelectKBest(k=2), X, y, cv=2, time=first)
    assert "tested on rows later than" in read(tmp_path / "r.html")[1]


def test_many_classes_with_chinese_names(tmp_path):
    X, y = classes()[0], np.char.add("类别", (np.arange(120) % 30).astype(str))
    jaxfs.write_report(tmp_path / "r.html", SelectKBest(k=2), X, y, cv=2)
    page, text, _ = read(tmp_path / "r.html")
    assert "Boosting is left out: growing trees for each of 30 classes" in text
    assert "Glyph" not in text
    assert ">类别0 (area" in base64.b64decode(re.findall('base64,(.*?)"', page)[-1]).decode()


def test_survival_an_empty_choice_and_a_bad_path(tmp_path):
    X, y = classes()
    survival = pd.DataFrame({"event": y == 1, "time": np.exp(X[:, 0])})
    jaxfs.write_report(tmp_path / "r.html", VarianceThreshold(1.2), X, survival, cv=2)
    assert "Boosting is left out" in read(tmp_path / "r.html")[1]
    with pytest.warns(UserWarning, match="No feature"):
        jaxfs.write_report(
            tmp_path / "r.html", jaxfs.FDRSelector(0.01, random_state=0), X, np.roll(y, 1), cv=0.5
        )
    assert "0 of the 12 features were chosen" in read(tmp_path / "r.html")[1]
    with pytest.raises(ValueError, match="a folder that exists"):
        jaxfs.write_report(tmp_path / "no" / "r.html", SelectKBest(), X, y)
