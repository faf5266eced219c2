"""The report's tables, and each as HTML, CSV and LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from jaxfs._text import file_name, for_spreadsheets, printable
from jaxfs.studies.results import HIGHER_IS_BETTER, Results
from jaxfs.studies.statistics import Comparison, compare

UNSEEN, GUIDING = "unseen rows", "guiding rows"
_ROWS_ON_A_PAGE = 45


@dataclass(frozen=True)
class Sheet:
    title: str
    frame: pd.DataFrame
    note: str = ""
    best: pd.DataFrame | None = None  # the cells to set in bold

    def html(self) -> str:
        return self._styled("html", "{}").to_html(table_uuid=file_name(self.title))

    def csv(self) -> str:
        return for_spreadsheets(self.frame.reset_index(allow_duplicates=True)).to_csv(index=False)

    def latex(self) -> str:
        """For the booktabs and longtable packages. Braces keep a name from passing for an argument."""
        environment = "longtable" if len(self.frame) > _ROWS_ON_A_PAGE else None
        styled = self._styled("latex", "{{{}}}")
        return styled.to_latex(hrules=True, convert_css=True, multirow_align="naive", environment=environment)

    def _styled(self, escape: str, name_format: str) -> Any:
        frame = self.frame.map(_shown).rename(index=printable, columns=printable).rename_axis(columns=None)
        styled = Styler(frame, cell_ids=False).format(escape=escape)
        styled.format_index(name_format, escape=escape, axis=0).format_index(
            name_format, escape=escape, axis=1
        )
        if self.best is not None:
            styled.apply(lambda _: np.where(self.best, "font-weight: bold", ""), axis=None)
        return styled


def by_table(
    results: Results, title: str, lines: dict[str, tuple[str, str]], model: str | None = None, note: str = ""
) -> Sheet:
    """For each table, a line for each (measure, statistic). The best of the first line is marked."""
    frames = {label: results.table(*line, model=model) for label, line in lines.items()}
    first, (measure, _) = next(iter(frames.values())), next(iter(lines.values()))
    frames = {label: frame.reindex_like(first) for label, frame in frames.items()}
    frame = pd.concat(frames, names=["measure"]).swaplevel().loc[first.index].dropna(how="all")
    merits = first.round(9) * (1 if HIGHER_IS_BETTER[measure] else -1)
    best = pd.concat({next(iter(lines)): merits.eq(merits.max(axis=1), axis=0)}).swaplevel()
    return Sheet(title, frame, note, best.reindex(frame.index, fill_value=False))


def comparison_of(scores: pd.DataFrame, measure: str) -> Comparison | None:
    scores = scores.dropna()
    return compare(scores, higher_is_better=HIGHER_IS_BETTER[measure]) if scores.size > len(scores) else None


def tests(title: str, comparison: Comparison | None) -> Iterator[Sheet]:
    if comparison is None:
        return
    control, (statistic, p), holm = comparison.control, comparison.friedman, comparison.holm
    wilcoxon = (
        comparison.wilcoxon(control).droplevel(0).rename(columns={"T": "Wilcoxon T", "p": "Wilcoxon p"})
    )
    frame = holm.join(wilcoxon).astype(object).reindex(comparison.ranks.index).rename_axis("algorithm")
    frame.loc[control, "rank"] = comparison.ranks.iloc[0]
    note = (
        f"Tables: {wilcoxon.iloc[0, :3].sum():.0f}. Friedman's χ² = {statistic:.2f}, p = {p:.2g}. "
        f"The control is {control}. A row holds Holm's test against it, its effect size, wins, ties and "
        "losses, and Wilcoxon's test."
    )
    yield Sheet(f"{title}: ranks and tests", frame, note)


def all_pairs(title: str, comparison: Comparison) -> Sheet:
    note = "Wins, ties and losses of the first over the tables, and Wilcoxon's test, with p not adjusted."
    return Sheet(f"{title}: all pairs", comparison.wilcoxon(), note)


def _shown(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral) or not isinstance(value, Real):
        return printable(value)
    size = abs(float(value))
    return format(value, ".1e" if 1e-9 < size < 5e-5 or size >= 1e7 else ".4f" if size < 10 else ".1f")
