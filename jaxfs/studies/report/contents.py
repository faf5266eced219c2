"""What the report says, section by section."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxfs.studies.contenders import ALL_FEATURES
from jaxfs.studies.report import figures, sheets
from jaxfs.studies.report.sheets import GUIDING, UNSEEN, Sheet
from jaxfs.studies.results import Results

_OF_MODELS = {
    "test_accuracy": "Accuracy",
    "test_sensitivity": "Sensitivity",
    "test_specificity": "Specificity",
    "test_auroc": "AUROC",
    "test_r2": "R²",
    "test_rmse": "Root mean squared error",
}
_SPOKES = {
    "test_score": "score",
    "test_sensitivity": "sensitivity",
    "test_specificity": "specificity",
    "test_auroc": "AUROC",
    "test_fisher_score": "Fisher score",
    "n_selected": "few features",
    "seconds": "speed",
}
_MOST_RINGS, _MOST_PAIRED = 5, 16


class Picture(NamedTuple):
    title: str
    svg: str


class Section(NamedTuple):
    title: str
    parts: list[Sheet | Picture]
    is_open: bool = False


def chapters(results: Results) -> dict[str, list[Section]]:
    models, styles = results._manifest["models"], figures.styles_of(results._names("algorithms"))
    found = {}
    if not results.table().empty:
        found = {
            "Overview": [_overview(results, model, styles) for model in models],
            "Scores on unseen rows": [each for model in models for each in _of_model(results, model)],
            "Subsets and cost": list(_of_subsets(results)),
            "The search": list(_of_searches(results)),
            "Each table": list(_of_tables(results, styles)),
        }
    return {name: sections for name, sections in found.items() if sections} | {"Protocol": _protocol(results)}


def notices(results: Results) -> Iterator[str]:
    if results.n_unfinished:
        yield f"The study is unfinished: {results.n_unfinished} cells are still to run."
    if len(results.failures):
        yield f"{len(results.failures)} cells failed. They are listed under Protocol."
    if results.n_unfinished or len(results.failures):
        yield "Ranks leave out an algorithm with no result, and a table on which any other lacks a split."
    if len(_versions(results)) > 1:
        yield "The cells come from more than one version or kind of device. They are listed under Protocol."
    yield from (f"The table {name} is missing. {where}" for name, where in results.missing.items())
    yield from results._manifest["notices"]


def _overview(results: Results, model: str, styles: figures.Styles) -> Section:
    scores = results.table(model=model).dropna()
    parts: list[Sheet | Picture] = []
    if (comparison := sheets.comparison_of(scores, "test_score")) is not None:
        note = f"Mean ranks on {UNSEEN}, and mean scores, over {len(scores)} tables. {_about_scores(results)}"
        if results.runs.test_scoring.nunique() > 1:
            note += " The means are of the tables with the commonest kind of score."
        summary, leaders = results.summary(model=model), comparison.ranks.index[:_MOST_RINGS]
        shown = leaders.union(scores.columns.intersection([ALL_FEATURES]), sort=False)
        ranks = pd.DataFrame(
            {
                spoke: found.ranks
                for measure, spoke in _SPOKES.items()
                if (found := sheets.comparison_of(results.table(measure, model=model), measure))
            }
        )
        drawings: dict[str, tuple] = {
            "Critical differences": (figures.critical_difference, comparison),
            "Radar of ranks": (
                figures.radar,
                ranks.T[shown],
                styles,
                "The leaders' mean ranks (the rim is best)",
                (len(summary), 1),
            ),
        }
        if len(scores) > 2:
            low, high = scores[shown].min(axis=None), scores[shown].max(axis=None)
            limits = low - 0.1 * (high - low) - 0.01, high + 0.01
            drawings["Radar of tables"] = (
                figures.radar,
                scores[shown],
                styles,
                "The leaders' scores on unseen rows",
                limits,
            )
        parts = [Sheet(f"Summary of {model}", summary, note)]
        parts += [
            Picture(f"{title} of {model}", figures.as_svg(*drawing)) for title, drawing in drawings.items()
        ]
    return Section(f"Tested with {model}", parts, is_open=model == results._manifest["models"][0])


def _of_model(results: Results, model: str) -> Iterator[Section]:
    scorings = results.runs.test_scoring.unique()
    title = f"{scorings[0].replace('_', ' ').capitalize() if len(scorings) == 1 else 'Score'} of {model}"
    lines = _mean_and_deviation("test_score") | {f"mean, {GUIDING}": ("search_score", "mean")}
    parts: list[Sheet | Picture] = [sheets.by_table(results, title, lines, model, _about_scores(results))]
    comparison = sheets.comparison_of(results.table(model=model), "test_score")
    parts += sheets.tests(f"{title} on {UNSEEN}", comparison)
    if comparison and len(comparison.ranks) <= _MOST_PAIRED:
        parts.append(sheets.all_pairs(f"{title} on {UNSEEN}", comparison))
    yield Section(title, parts, is_open=model == results._manifest["models"][0])
    for measure, name in _OF_MODELS.items():
        if [measure] != [f"test_{scoring}" for scoring in scorings]:
            yield from _of_measure(results, f"{name} of {model}", _mean_and_deviation(measure), model)


def _of_subsets(results: Results) -> Iterator[Section]:
    sizes = {"mean": ("n_selected", "mean"), "SD": ("n_selected", "std"), "ratio": ("feature_ratio", "mean")}
    yield from _of_measure(results, "Features selected", sizes)
    yield from _of_measure(results, "Fisher score", _mean_and_deviation("test_fisher_score"))
    costs = {
        "seconds for a split's runs": ("seconds", "mean"),
        "and for compiling": ("compile_seconds", "mean"),
        "evaluations a run": ("n_evaluations", "mean"),
    }
    yield from _of_measure(results, "Time", costs)


def _of_searches(results: Results) -> Iterator[Section]:
    """Fitness is comparable under one objective alone."""
    beside = {f"mean score, {UNSEEN}": ("test_score", "mean")}
    statistics = {"mean": "mean", "SD": "std", "best": "min", "worst": "max"}
    fitness = {f"{label}, {GUIDING}": ("fitness", statistic) for label, statistic in statistics.items()}
    gaps = {f"{label}, {GUIDING}": ("gap", statistics[label]) for label in ("mean", "best")}
    for objective in results.runs.objective.dropna().unique():
        under = results._only(results.runs.objective == objective)
        yield from _of_measure(under, f"Fitness under {objective}", fitness | beside)
        yield from _of_measure(under, f"Gap to the proven optimum under {objective}", gaps | beside)


def _of_measure(
    results: Results, title: str, lines: dict[str, tuple[str, str]], model: str | None = None
) -> Iterator[Section]:
    measure = next(iter(lines.values()))[0]
    if not (means := results.table(measure, model=model)).empty:
        where = {"test": f" on {UNSEEN}", "fitness": f" on {GUIDING}", "gap": f" on {GUIDING}"}
        tests = sheets.tests(
            title + where.get(measure.partition("_")[0], ""), sheets.comparison_of(means, measure)
        )
        yield Section(title, [sheets.by_table(results, title, lines, model), *tests])


def _mean_and_deviation(measure: str) -> dict[str, tuple[str, str]]:
    return {f"mean, {UNSEEN}": (measure, "mean"), f"SD, {UNSEEN}": (measure, "std")}


def _of_tables(results: Results, styles: figures.Styles) -> Iterator[Section]:
    features = {table["name"]: table["features"] for table in results._manifest["tables"]}
    for name, runs in results._comparable().groupby("table", sort=False):
        drawings: dict[str, tuple] = {"Box plots": (figures.box_plots, runs)}
        if runs.n_evaluations.notna().any():
            drawings["Convergence"] = (figures.convergence, runs, styles)
        if not (shares := _frequencies(runs, features[name])).empty:
            drawings["Selection frequency"] = (figures.frequencies, shares)
        pictures = [Picture(f"{title} on {name}", figures.as_svg(*each)) for title, each in drawings.items()]
        yield Section(name, [*pictures], is_open=name == next(iter(features)))


def _frequencies(runs: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    shares = {
        name: np.bincount(np.concatenate([*each.selected]).astype(int), minlength=len(features)) / len(each)
        for name, each in runs[(runs.algorithm != ALL_FEATURES) & runs.selected.notna()].groupby(
            "algorithm", sort=False
        )
    }
    return pd.DataFrame(shares, features)


def _protocol(results: Results) -> list[Section]:
    manifest = results._manifest
    tables = pd.DataFrame(manifest["tables"], dtype=object).set_index("name")
    found = [
        Sheet(
            "Settings",
            pd.Series(manifest["protocol"], dtype=object).dropna().rename_axis("key").to_frame("value"),
        ),
        Sheet("Algorithms", pd.DataFrame(manifest["algorithms"]).set_index("name")),
        Sheet(
            "Tables",
            tables.assign(features=tables.features.map(len)),
            "Training and test rows are the first split's.",
        ),
        Sheet("Versions", _versions(results).rename_axis("number")),
        Sheet(
            "Failures", results.failures.drop(columns="traceback").set_index(["table", "split", "algorithm"])
        ),
    ]
    return [Section(sheet.title, [sheet], sheet.title == "Failures") for sheet in found if len(sheet.frame)]


def _versions(results: Results) -> pd.DataFrame:
    return pd.DataFrame([*results.runs.versions]).drop_duplicates(ignore_index=True)


def _about_scores(results: Results) -> str:
    unseen, guiding = (
        ", ".join(results.runs[f"{kind}_scoring"].dropna().unique()) for kind in ("test", "search")
    )
    note = f"Scores on {UNSEEN}: {unseen}." + f" On {GUIDING}: {guiding}." * bool(guiding)
    own = [each["name"] for each in results._manifest["algorithms"] if each["its own model"]]
    return note + f" Tested as they are, with no other model: {', '.join(own)}." * bool(own)
