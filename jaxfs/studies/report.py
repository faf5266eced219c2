"""What a study's report says, section by section."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxfs._utils.files import write_whole
from jaxfs._utils.text import for_spreadsheets
from jaxfs.reports import figures
from jaxfs.reports.figures import Picture, picture
from jaxfs.reports.page import Page, Section
from jaxfs.reports.sheets import Sheet
from jaxfs.studies.folder import REPORT, REPORT_FILES
from jaxfs.studies.methods import ALL_FEATURES
from jaxfs.studies.results import LOWER_IS_BETTER, Results
from jaxfs.studies.statistics import Comparison

Lines = dict[str, tuple[str, str]]  # the measure and the statistic of each line of a sheet, by its label

UNSEEN, GUIDING = "unseen rows", "guiding rows"
_KEY_TO_TERMS = (
    "Unseen rows were set aside before any selection, and estimate how a choice does on new data. "
    "Guiding rows are those that the search scored subsets on, so a score on them is too high. "
    "Means and deviations are over all splits and runs. The best mean on each table is bold."
)
_ONE_TABLE = (
    "No rank tests are run, as only one table has a result of every algorithm. The tests count each table "
    "once, since its splits and runs share rows and are not independent."
)
_ADJUSTED = "Judge by an adjusted p, which has Holm's correction for all pairs."
_AFTER_FRIEDMAN = "No gap in mean rank is significant unless Friedman's test is."
_BASELINES = {ALL_FEATURES: {"color": "black", "ls": ":"}, "random": {"color": "0.55", "ls": "--"}}
_NESTED = ["selected", "history", "history_evaluations", "inputs", "versions"]  # only the cells hold these
_RATES = {"test_sensitivity": "sensitivity", "test_specificity": "specificity", "test_auroc": "AUROC"}
_OF_MODELS = {
    "test_accuracy": "accuracy",
    **_RATES,
    "test_r2": "R²",
    "test_rmse": "root mean squared error",
    "test_concordance": "concordance",
}
_OF_SUBSETS = {"test_fisher_score": "Fisher score", "n_selected": "few features", "seconds": "speed"}
_SPOKES = {"test_score": "score", **_RATES, **_OF_SUBSETS}
_MOST_RINGS, _MOST_PAIRED = 5, 16


def write_report(results: Results) -> Path:
    title, about = results._manifest["title"], results._manifest["about"]
    path, folder = results.folder / REPORT, results.folder / REPORT_FILES
    chapters = {name: sections for name, each in _chapters(results) if (sections := list(each))}
    Page(title, [about, _KEY_TO_TERMS], [*_notices(results)], chapters).write(path, folder)
    write_whole(folder / "runs.csv", for_spreadsheets(results.runs.drop(columns=_NESTED)).to_csv(index=False))
    return path


def _chapters(results: Results) -> Iterator[tuple[str, Iterable[Section]]]:
    models, styles = results._manifest["models"], figures.styles_of(results._names("algorithms"), _BASELINES)
    if not results.table().empty:
        parts = {model: list(_overview(results, model, styles)) for model in models}
        yield "Overview", [Section(f"Tested with {each}", parts[each], each == models[0]) for each in models]
        yield "Scores on unseen rows", [each for model in models for each in _of_model(results, model)]
        yield "Subsets and cost", _of_subsets(results)
        yield "The search", _of_searches(results)
        yield "Each table", _of_tables(results, styles)
    yield "Protocol", _protocol(results)


def _notices(results: Results) -> Iterator[str]:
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


def _overview(results: Results, model: str, styles: figures.Styles) -> Iterator[Sheet | Picture]:
    if (comparison := results._comparison("test_score", model)) is None:
        return
    scores, ranks = results.table(model=model).dropna(), comparison.ranks
    note = f"Mean ranks on {UNSEEN}, and mean scores, over {len(scores)} tables. {_about_scores(results)}"
    if results.runs.test_scoring.nunique() > 1:
        note += " The means are of the tables with the commonest kind of score."
    yield Sheet(f"Summary of {model}", summary := results.summary(model=model), _with_caveat(note, scores))
    if len(scores) > 1:
        yield picture(f"Critical differences of {model}", _critical_differences, comparison)

    shown = ranks.index[:_MOST_RINGS].union(scores.columns.intersection([ALL_FEATURES]), sort=False)
    compared = {spoke: results._comparison(measure, model) for measure, spoke in _SPOKES.items()}
    spokes = pd.DataFrame({spoke: each.ranks for spoke, each in compared.items() if each}).T[shown]
    title = "The leaders' mean ranks (the rim is best)"
    yield picture(f"Radar of ranks of {model}", figures.radar, spokes, styles, title, (len(summary), 1))
    if len(scores) > 2:
        low, high = scores[shown].min(axis=None), scores[shown].max(axis=None)
        title, limits = f"The leaders' scores on {UNSEEN}", (low - 0.1 * (high - low) - 0.01, high + 0.01)
        yield picture(f"Radar of tables of {model}", figures.radar, scores[shown], styles, title, limits)


def _critical_differences(comparison: Comparison) -> Figure:
    """No pair is parted unless Friedman's test finds that the ranks differ."""
    if (p := comparison.friedman[1]) <= comparison.alpha:
        return figures.critical_difference(comparison.ranks, comparison.critical_difference)
    figure = figures.critical_difference(comparison.ranks, math.inf)
    figure.axes[0].set_title(
        f"Mean rank on {UNSEEN} (1 is best). Friedman's p = {p:.2g}: no gap is significant."
    )
    return figure


def _of_model(results: Results, model: str) -> Iterator[Section]:
    scorings = results.runs.test_scoring.unique()
    title = f"{scorings[0].replace('_', ' ').capitalize() if len(scorings) == 1 else 'Score'} of {model}"
    lines = _mean_and_deviation("test_score") | {f"mean, {GUIDING}": ("search_score", "mean")}
    parts: list[Sheet | Picture] = [_by_table(results, title, lines, model, _about_scores(results))]
    comparison = _testable(results, "test_score", model)
    parts += _tests(f"{title} on {UNSEEN}", comparison)
    if comparison and len(comparison.ranks) <= _MOST_PAIRED:
        note = f"Wins, ties and losses of the first over the tables, and Wilcoxon's test. {_ADJUSTED}"
        parts.append(Sheet(f"{title} on {UNSEEN}: all pairs", comparison.wilcoxon(), note))
    yield Section(title, parts, is_open=model == results._manifest["models"][0])
    for measure, name in _OF_MODELS.items():
        if [measure] != [f"test_{scoring}" for scoring in scorings]:
            title = f"{name[0].upper()}{name[1:]} of {model}"
            yield from _of_measure(results, title, _mean_and_deviation(measure), model)


def _of_subsets(results: Results) -> Iterator[Section]:
    sizes = {"mean": ("n_selected", "mean"), "SD": ("n_selected", "std"), "ratio": ("feature_ratio", "mean")}
    yield from _of_measure(results, "Features selected", sizes)
    yield from _of_measure(results, "Cost of the features", {"mean": ("cost", "mean"), "SD": ("cost", "std")})
    yield from _of_measure(results, "Fisher score", _mean_and_deviation("test_fisher_score"))
    times = {"seconds for a split's runs": "seconds", "and for compiling": "compile_seconds"}
    costs = times | {"evaluations a run": "n_evaluations"}
    yield from _of_measure(results, "Time", {label: (measure, "mean") for label, measure in costs.items()})


def _of_searches(results: Results) -> Iterator[Section]:
    """Fitness is comparable under one objective alone."""
    beside = {f"mean score, {UNSEEN}": ("test_score", "mean")}
    statistics = {"mean": "mean", "SD": "std", "best": "min", "worst": "max"}
    fitness = {f"{label}, {GUIDING}": ("fitness", statistic) for label, statistic in statistics.items()}
    gaps = {f"{label}, {GUIDING}": ("gap", statistics[label]) for label in ("mean", "best")}
    volumes = {f"{label}, {GUIDING}": ("hypervolume", statistics[label]) for label in ("mean", "SD")}
    for objective in results.runs.objective.dropna().unique():
        under = replace(results, runs=results.runs[results.runs.objective == objective])
        yield from _of_measure(under, f"Fitness under {objective}", fitness | beside)
        yield from _of_measure(under, f"Gap to the proven optimum under {objective}", gaps | beside)
        yield from _of_measure(under, f"Hypervolume under {objective}", volumes | beside)


def _of_measure(results: Results, title: str, lines: Lines, model: str | None = None) -> Iterator[Section]:
    measure = next(iter(lines.values()))[0]
    if not results.table(measure, model=model).empty:
        where = {"test": f" on {UNSEEN}"} | dict.fromkeys(["fitness", "gap", "hypervolume"], f" on {GUIDING}")
        tests = _tests(title + where.get(measure.partition("_")[0], ""), _testable(results, measure, model))
        yield Section(title, [_by_table(results, title, lines, model), *tests])


def _by_table(results: Results, title: str, lines: Lines, model: str | None, note: str = "") -> Sheet:
    """For each table, a row for each of the lines. The best of the first line is marked."""
    frames = {label: results.table(*line, model=model) for label, line in lines.items()}
    first, (measure, _) = next(iter(frames.values())), next(iter(lines.values()))
    frames = {label: frame.reindex_like(first) for label, frame in frames.items()}
    frame = pd.concat(frames, names=["measure"]).swaplevel().loc[first.index].dropna(how="all")
    merits = first.round(9) * (-1 if measure in LOWER_IS_BETTER else 1)
    best = pd.concat({next(iter(lines)): merits.eq(merits.max(axis=1), axis=0)}).swaplevel()
    return Sheet(title, frame, _with_caveat(note, first), best.reindex(frame.index, fill_value=False))


def _with_caveat(note: str, scores: pd.DataFrame) -> str:
    return f"{note} {_ONE_TABLE}".strip() if len(scores.dropna()) == 1 else note


def _testable(results: Results, measure: str, model: str | None) -> Comparison | None:
    n_tables = len(results.table(measure, model=model).dropna())
    return results._comparison(measure, model) if n_tables > 1 else None


def _tests(title: str, comparison: Comparison | None) -> Iterator[Sheet]:
    if comparison is None:
        return
    control, (chi2, p), holm = comparison.control, comparison.friedman, comparison.holm
    names = {name: f"Wilcoxon {name}" for name in ("T", "p", "adjusted p")}
    wilcoxon = comparison.wilcoxon(control).rename(columns=names)
    frame = holm.join(wilcoxon.droplevel(0)).astype(object).reindex(comparison.ranks.index)
    frame.loc[control, "rank"] = comparison.ranks.iloc[0]
    note = (
        f"Tables: {wilcoxon.iloc[0, :3].sum():.0f}. Friedman's χ² = {chi2:.2f}, p = {p:.2g}. "
        f"The control is {control}, as it ranks best. A row holds the test of its mean rank against the "
        f"control's, the effect size, the control's wins, ties and losses, and Wilcoxon's test. {_ADJUSTED} "
        + _AFTER_FRIEDMAN
    )
    yield Sheet(f"{title}: ranks and tests", frame, note, statistics={"Friedman chi2": chi2, "Friedman p": p})


def _mean_and_deviation(measure: str) -> Lines:
    return {f"mean, {UNSEEN}": (measure, "mean"), f"SD, {UNSEEN}": (measure, "std")}


def _of_tables(results: Results, styles: figures.Styles) -> Iterator[Section]:
    features = {table["name"]: table["features"] for table in results._manifest["tables"]}
    for name, runs in results._comparable().groupby("table", sort=False):
        parts: list[Sheet | Picture] = [picture(f"Box plots on {name}", figures.box_plots, runs)]
        if runs.n_evaluations.notna().any():
            parts.append(picture(f"Convergence on {name}", figures.convergence, runs, styles))
        if not (shares := _frequencies(runs, features[name])).empty:
            parts.append(picture(f"Selection frequency on {name}", figures.frequencies, shares))
        yield Section(name, parts, is_open=name == next(iter(features)))


def _frequencies(runs: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    selecting = runs[(runs.algorithm != ALL_FEATURES) & runs.selected.notna()]
    shares = {
        name: np.bincount(np.concatenate([*each.selected]).astype(int), minlength=len(features)) / len(each)
        for name, each in selecting.groupby("algorithm", sort=False)
    }
    return pd.DataFrame(shares, features)


def _protocol(results: Results) -> list[Section]:
    settings = pd.Series(results._manifest["protocol"], dtype=object).dropna()
    tables = pd.DataFrame(results._manifest["tables"], dtype=object).set_index("name")
    tables["features"] = tables.features.map(len)
    found = [
        Sheet("Settings", settings.rename_axis("key").to_frame("value")),
        Sheet("Algorithms", pd.DataFrame(results._manifest["algorithms"]).set_index("name")),
        Sheet("Tables", tables, "Training and test rows are the first split's."),
        Sheet("Versions", _versions(results).rename_axis("number")),
        Sheet("Failures", results.failures.set_index(["table", "split", "algorithm"])[["error"]]),
    ]
    return [Section(sheet.title, [sheet], sheet.title == "Failures") for sheet in found if len(sheet.frame)]


def _versions(results: Results) -> pd.DataFrame:
    return pd.DataFrame([*results.runs.versions]).drop_duplicates(ignore_index=True)


def _about_scores(results: Results) -> str:
    unseen = ", ".join(results.runs.test_scoring.dropna().unique())
    guiding = ", ".join(results.runs.search_scoring.dropna().unique())
    note = f"Scores on {UNSEEN}: {unseen}." + f" On {GUIDING}: {guiding}." * bool(guiding)
    own = [each["name"] for each in results._manifest["algorithms"] if each["its own model"]]
    return note + f" Tested as they are, with no other model: {', '.join(own)}." * bool(own)
