"""Needs Chromium on the PATH, and the extra "browser". The usual test command leaves this folder out."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import classes
from playwright.sync_api import sync_playwright
from sklearn.feature_selection import SelectKBest

import jaxfs

NAMES = ["<script>document.title = 'run'</script>", "<img src=x> & $x^2$ 体重", "long_" * 40]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    (X, y), path = classes(), tmp_path_factory.mktemp("report") / "report.html"
    frame = pd.DataFrame(X, columns=[*NAMES, *"defghijkl"])
    labels = pd.Series(np.array(["</p>", "$\\frac$"])[y], name="</title><b>outcome")
    jaxfs.write_report(path, SelectKBest(k=3), frame, labels, cv=3)
    return path


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "Install Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_loads_nothing_and_shows_names_as_text(report, browser, width):
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 740}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(report.as_uri())
    assert ([url for url in requests if not url.startswith("data:")], errors) == ([report.as_uri()], [])
    assert page.title() == "Features that predict </title><b>outcome"
    assert sorted(page.locator("#chosen-features tbody th").all_inner_texts()) == sorted(NAMES)
    lead = page.locator(".summary").bounding_box()
    assert lead["y"] + lead["height"] < 740
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator("html, .sheet").evaluate_all(too_wide) == 0
    scales = page.locator("img").evaluate_all("all => all.map(each => each.width / each.naturalWidth)")
    assert len(scales) == 6
    assert all(0.7 < scale <= 1 for scale in scales)
    page.get_by_role("link", name="Methods").click()
    assert page.locator("#methods").bounding_box()["y"] < 740
    page.emulate_media(media="print")
    assert page.locator("nav").is_hidden()
