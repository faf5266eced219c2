"""What a study's report says, section by section."""

import math
from collections.abc import Iterator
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
from jaxfs.studies.behaviour import best_of
from jaxfs.studies.findings import LOWER_IS_BETTER, Findings
from jaxfs.studies.folder import REPORT, REPORT_FILES
from jaxfs.studies.methods import ALL_FEATURES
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
_BASELINES = {ALL_FEATURES: {"color": "black", "ls": ":"}, "random": {"color": "0.55", "ls": "--"}}
# Only the cells hold these.
_NESTED = ["selected", "history", "history_evaluations", "diversity", "front", "inputs", "versions"]
_RATES = {"test_sensitivity": "sensitivity", "test_specificity": "specificity", "test_auroc": "AUROC"}
_OF_MODELS = {
    "test_accuracy": "accuracy",
    **_RATES,
    "test_r2": "R²",
    "test_rmse": "root mean squared error",
    "test_concordance": "concordance",
}
_SPOKES = {
    "test_score": "score",
    **_RATES,
    "test_fisher_score": "Fisher score",
    "n_selected": "few features",
    "seconds": "speed",
}
_MOST_RINGS, _MOST_PAIRED = 5, 16


def write_report(folder: Path, findings: Findings, failures: pd.DataFrame, n_unfinished: int) -> Path:
    chapters = {} if findings.table().empty else _chapters(findings)
    chapters["Protocol"] = _protocol(findings, failures)
    page = Page(
        findings.manifest["title"],
        [findings.manifest["about"], _KEY_TO_TERMS],
        list(_notices(findings, len(failures), n_unfinished)),
        {name: sections for name, sections in chapters.items() if sections},
    )
    page.write(folder / REPORT, folder / REPORT_FILES)
    runs = for_spreadsheets(findings.runs.drop(columns=_NESTED))
    write_whole(folder / REPORT_FILES / "runs.csv", runs.to_csv(index=False))
    return folder / REPORT


def _chapters(findings: Findings) -> dict[str, list[Section]]:
    """Of several models' sections, the first model's are open."""
    styles = figures.styles_of(findings.names("algorithm"), _BASELINES)
    models = [replace(findings, model=label) for label in findings.manifest["models"]]
    return {
        "Overview": [
            Section(f"Tested with {each.model}", list(_overview(each, styles)), each is models[0])
            for each in models
        ],
        "Scores on unseen rows": [part for each in models for part in _of_model(each, each is models[0])],
        "Subsets and cost": list(_of_subsets(findings)),
        "The search": list(_of_searches(findings)),
        "Each table": list(_of_tables(findings, styles)),
    }


def _notices(findings: Findings, n_failed: int, n_unfinished: int) -> Iterator[str]:
    if n_unfinished:
        yield f"The study is unfinished: {n_unfinished} cells are still to run."
    if n_failed:
        yield f"{n_failed} cells failed. They are listed under Protocol."
    if n_unfinished or n_failed:
        yield "Ranks leave out an algorithm with no result, and a table on which any other lacks a split."
    if len(_versions(findings)) > 1:
        yield "The cells come from more than one version or kind of device. They are listed under Protocol."
    yield from (f"The table {name} is missing. {hint}" for name, hint in findings.manifest["missing"].items())
    yield from findings.manifest["notices"]


def _overview(findings: Findings, styles: figures.Styles) -> Iterator[Sheet | Picture]:
    if (comparison := findings.comparison()) is None:
        return
    model, scores, ranks = findings.model, findings.table().dropna(), comparison.ranks
    note = f"Mean ranks on {UNSEEN}, and mean scores, over {len(scores)} tables. {_about_scores(findings)}"
    if findings.runs.test_scoring.nunique() > 1:
        note += " The means are of the tables with the commonest kind of score."
    yield Sheet(f"Summary of {model}", summary := findings.summary(), _with_caveat(note, scores))
    if len(scores) > 1:
        yield picture(f"Critical differences of {model}", _critical_differences, comparison)

    shown = ranks.index[:_MOST_RINGS].union(scores.columns.intersection([ALL_FEATURES]), sort=False)
    compared = {spoke: findings.comparison(measure) for measure, spoke in _SPOKES.items()}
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


def _of_model(findings: Findings, is_open: bool) -> Iterator[Section]:
    model, scorings = findings.model, findings.runs.test_scoring.unique()
    title = f"{scorings[0].replace('_', ' ').capitalize() if len(scorings) == 1 else 'Score'} of {model}"
    lines = _mean_and_deviation("test_score") | {f"mean, {GUIDING}": ("search_score", "mean")}
    parts: list[Sheet | Picture] = [_by_table(findings, title, lines, _about_scores(findings))]
    comparison = findings.comparison(fewest_tables=2)
    parts += _tests(f"{title} on {UNSEEN}", comparison)
    if comparison and len(comparison.ranks) <= _MOST_PAIRED:
        note = f"Wins, ties and losses of the first over the tables, and Wilcoxon's test. {_ADJUSTED}"
        parts.append(Sheet(f"{title} on {UNSEEN}: all pairs", comparison.wilcoxon(), note))
    yield Section(title, parts, is_open)
    for measure, name in _OF_MODELS.items():
        if [measure] != [f"test_{scoring}" for scoring in scorings]:
            title = f"{name[0].upper()}{name[1:]} of {model}"
            yield from _of_measure(findings, title, _mean_and_deviation(measure))


def _of_subsets(findings: Findings) -> Iterator[Section]:
    sizes = {"mean": ("n_selected", "mean"), "SD": ("n_selected", "std"), "ratio": ("feature_ratio", "mean")}
    yield from _of_measure(findings, "Features selected", sizes)
    yield from _of_measure(
        findings, "Cost of the features", {"mean": ("cost", "mean"), "SD": ("cost", "std")}
    )
    yield from _of_measure(findings, "Stability across runs", {"Nogueira's index": ("stability", "mean")})
    yield from _of_measure(findings, "Fisher score", _mean_and_deviation("test_fisher_score"))
    times = {
        "seconds for a split's runs": ("seconds", "mean"),
        "and for compiling": ("compile_seconds", "mean"),
        "evaluations a run": ("n_evaluations", "mean"),
    }
    yield from _of_measure(findings, "Time", times)


def _of_searches(findings: Findings) -> Iterator[Section]:
    """Fitness is comparable under one objective alone."""
    beside = {f"mean score, {UNSEEN}": ("test_score", "mean")}
    statistics = {"mean": "mean", "SD": "std", "best": "min", "worst": "max"}
    fitness = {f"{label}, {GUIDING}": ("fitness", statistic) for label, statistic in statistics.items()}
    gaps = {f"{label}, {GUIDING}": ("gap", statistics[label]) for label in ("mean", "best")}
    volumes = {f"{label}, {GUIDING}": ("hypervolume", statistics[label]) for label in ("mean", "SD")}
    distances = {f"{label}, {GUIDING}": ("igd", statistics[label]) for label in ("mean", "SD")}
    for objective in findings.runs.objective.dropna().unique():
        under = replace(findings, runs=findings.runs[findings.runs.objective == objective])
        yield from _of_measure(under, f"Fitness under {objective}", fitness | beside)
        yield from _of_measure(under, f"Gap to the proven optimum under {objective}", gaps | beside)
        yield from _of_measure(under, f"Hypervolume under {objective}", volumes | beside)
        yield from _of_measure(under, f"IGD under {objective}", distances | beside)
    if not (shares := findings.table("exploration")).empty:
        frame = pd.concat({"exploration": shares, "exploitation": 1 - shares}, names=["share"]).swaplevel()
        note = "Exploration is a run's mean diversity as a share of its highest. Exploitation is the rest."
        yield Section(title := "Exploration and exploitation", [Sheet(title, frame.loc[shares.index], note)])


def _of_measure(findings: Findings, title: str, lines: Lines) -> Iterator[Section]:
    measure = next(iter(lines.values()))[0]
    if not findings.table(measure).empty:
        where = {"test": f" on {UNSEEN}"} | dict.fromkeys(
            ["fitness", "gap", "hypervolume", "igd"], f" on {GUIDING}"
        )
        comparison = findings.comparison(measure, fewest_tables=2)
        tests = _tests(title + where.get(measure.partition("_")[0], ""), comparison)
        yield Section(title, [_by_table(findings, title, lines), *tests])


def _by_table(findings: Findings, title: str, lines: Lines, note: str = "") -> Sheet:
    """For each table, a row for each of the lines. The best of the first line is marked."""
    frames = {label: findings.table(*line) for label, line in lines.items()}
    first, (measure, _) = next(iter(frames.values())), next(iter(lines.values()))
    frames = {label: frame.reindex_like(first) for label, frame in frames.items()}
    frame = pd.concat(frames, names=["measure"]).swaplevel().loc[first.index].dropna(how="all")
    merits = first.round(9) * (-1 if measure in LOWER_IS_BETTER else 1)
    best = pd.concat({next(iter(lines)): merits.eq(merits.max(axis=1), axis=0)}).swaplevel()
    return Sheet(title, frame, _with_caveat(note, first), best.reindex(frame.index, fill_value=False))


def _with_caveat(note: str, scores: pd.DataFrame) -> str:
    return f"{note} {_ONE_TABLE}".strip() if len(scores.dropna()) == 1 else note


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
        "No gap in mean rank is significant unless Friedman's test is."
    )
    yield Sheet(f"{title}: ranks and tests", frame, note, statistics={"Friedman chi2": chi2, "Friedman p": p})


def _mean_and_deviation(measure: str) -> Lines:
    return {f"mean, {UNSEEN}": (measure, "mean"), f"SD, {UNSEEN}": (measure, "std")}


def _of_tables(findings: Findings, styles: figures.Styles) -> Iterator[Section]:
    features = {table["name"]: table["features"] for table in findings.manifest["tables"]}
    for name, runs in findings.comparable.groupby("table", sort=False):
        parts: list[Sheet | Picture] = [picture(f"Box plots on {name}", figures.box_plots, runs)]
        if runs.n_evaluations.notna().any():
            parts.append(picture(f"Convergence on {name}", figures.convergence, runs, styles))
        if curves := {
            each: np.mean(own.tolist(), axis=0)
            for each, own in runs.diversity.dropna().groupby(runs.algorithm)
        }:
            parts.append(picture(f"Diversity on {name}", figures.diversity, curves, styles))
        first = runs[(runs.split == 0) & (runs.objective == runs.objective.iloc[0])]
        if fronts := {each: best_of(own) for each, own in first.front.dropna().groupby(first.algorithm)}:
            parts.append(picture(f"Pareto fronts on {name}", figures.fronts, fronts, styles))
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


def _protocol(findings: Findings, failures: pd.DataFrame) -> list[Section]:
    settings = pd.Series(findings.manifest["protocol"], dtype=object).dropna()
    tables = pd.DataFrame(findings.manifest["tables"], dtype=object).set_index("name")
    tables["features"] = tables.features.map(len)
    found = [
        Sheet("Settings", settings.rename_axis("key").to_frame("value")),
        Sheet("Algorithms", pd.DataFrame(findings.manifest["algorithms"]).set_index("name")),
        Sheet("Tables", tables, "Training and test rows are the first split's."),
        Sheet("Versions", _versions(findings).rename_axis("number")),
        Sheet("Failures", failures.set_index(["table", "split", "algorithm"])[["error"]]),
    ]
    return [Section(sheet.title, [sheet], sheet.title == "Failures") for sheet in found if len(sheet.frame)]


def _versions(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame([*findings.runs.versions]).drop_duplicates(ignore_index=True)


def _about_scores(findings: Findings) -> str:
    unseen = ", ".join(findings.runs.test_scoring.dropna().unique())
    guiding = ", ".join(findings.runs.search_scoring.dropna().unique())
    note = f"Scores on {UNSEEN}: {unseen}." + f" On {GUIDING}: {guiding}." * bool(guiding)
    own = [each["name"] for each in findings.manifest["algorithms"] if each["its own model"]]
    return note + f" Tested as they are, with no other model: {', '.join(own)}." * bool(own)
