"""The report's tables, and each as HTML, CSV and LaTeX."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler
from pylatexenc.latexencode import UnicodeToLatexEncoder
from sklearn.utils import gen_batches

from jaxfs._utils.text import file_name, for_spreadsheets, printable
from jaxfs.studies.results import HIGHER_IS_BETTER, Results
from jaxfs.studies.statistics import Comparison, compare

UNSEEN, GUIDING = "unseen rows", "guiding rows"
_ROWS_ON_A_PAGE = 36  # whole tables, whether they have two, three or four lines each
_LATEX = UnicodeToLatexEncoder(unknown_char_warning=False)
_FLOAT = r"""\begin{table}[htp]
\centering
\caption{%s}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""


@dataclass(frozen=True)
class Sheet:
    title: str
    frame: pd.DataFrame
    note: str = ""
    best: pd.DataFrame | None = None  # the cells to set in bold
    figures: dict[str, float] = field(default_factory=dict)  # of the note, for a CSV, which has none

    def html(self) -> str:
        styled = _styled(self.frame, self.best, html.escape)
        return styled.to_html(table_uuid=file_name(self.title))

    def csv(self) -> str:
        frame = self.frame.assign(**self.figures).reset_index(allow_duplicates=True)
        return for_spreadsheets(frame).to_csv(index=False)

    def latex(self) -> str:
        """A float for each page's worth of rows, shrunk to the text's width if need be."""
        floats, caption = list[str](), _as_latex(f"{self.title}. {self.note}".strip())
        for rows in gen_batches(len(self.frame), _ROWS_ON_A_PAGE):
            styled = _styled(
                self.frame.iloc[rows], self.best if self.best is None else self.best.iloc[rows], _as_latex
            )
            columns = "l" * self.frame.index.nlevels + "r" * self.frame.shape[1]
            tabular = styled.to_latex(
                column_format=columns, hrules=True, convert_css=True, multirow_align="naive"
            )
            floats.append(_FLOAT % (caption + " (continued)" * bool(floats), tabular))
        return "\n".join(floats)


def _styled(frame: pd.DataFrame, best: pd.DataFrame | None, escape: Callable[[str], str]) -> Any:
    def as_text(name: Any) -> str:
        return escape(printable(name))

    styled = Styler(frame.map(_shown).rename_axis(columns=None), cell_ids=False).format(escape)
    styled.format_index(as_text, axis=0).format_index(as_text, axis=1)
    return (
        styled if best is None else styled.apply(lambda _: np.where(best, "font-weight: bold", ""), axis=None)
    )


def _as_latex(text: str) -> str:
    """The braces keep a name that starts with [ or * from passing for an argument of the line break."""
    escaped = _LATEX.unicode_to_latex(printable(text))
    return f"{{{escaped}}}" if text.startswith(("[", "*")) else escaped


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
    yield Sheet(
        f"{title}: ranks and tests", frame, note, figures={"Friedman chi2": statistic, "Friedman p": p}
    )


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
    return format(value, ".1e" if 1e-12 < size < 5e-5 or size >= 1e7 else ".4f" if size < 10 else ".2f")
