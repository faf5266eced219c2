"""A report's tables, and each as HTML, CSV and LaTeX."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler
from pylatexenc.latexencode import UnicodeToLatexEncoder
from sklearn.utils import gen_batches

from jaxfs._utils.text import file_name, for_spreadsheets, printable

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
    statistics: dict[str, float] = field(default_factory=dict)  # of the note, for a CSV, which has none
    is_prose: bool = False  # whether its cells are words, which a narrow page wraps

    def html(self) -> str:
        styled = self._styled(slice(None), html.escape)
        styled = styled.hide(axis=1) if list(self.frame.columns) == [""] else styled
        return styled.to_html(table_uuid=file_name(self.title))

    def files(self) -> dict[str, str]:
        """Their texts, by suffix."""
        frame = self.frame.assign(**self.statistics).reset_index(allow_duplicates=True)
        return {".csv": for_spreadsheets(frame).to_csv(index=False), ".tex": self._latex()}

    def _latex(self) -> str:
        """A float for each page's worth of rows, shrunk to the text's width if need be."""
        floats, caption = list[str](), _as_latex(f"{self.title}. {self.note}".strip())
        columns = "l" * self.frame.index.nlevels + "r" * self.frame.shape[1]
        for rows in gen_batches(len(self.frame), _ROWS_ON_A_PAGE):
            to_latex = self._styled(rows, _as_latex).to_latex
            tabular = to_latex(column_format=columns, hrules=True, convert_css=True, multirow_align="naive")
            floats.append(_FLOAT % (caption + " (continued)" * bool(floats), tabular))
        return "\n".join(floats)

    def _styled(self, rows: slice, escape: Callable[[str], str]) -> Styler:
        styled = Styler(self.frame.iloc[rows].map(_shown).rename_axis(columns=None), cell_ids=False)
        for axis in 0, 1:
            styled.format_index(lambda name: escape(printable(name)), axis=axis)
        if (best := self.best) is not None:
            styled.apply(lambda _: np.where(best.iloc[rows], "font-weight: bold", ""), axis=None)
        return styled.format(escape)


def _as_latex(text: str) -> str:
    """The braces keep a name that starts with [ or * from passing for an argument of the line break."""
    escaped = _LATEX.unicode_to_latex(printable(text))
    return f"{{{escaped}}}" if text.startswith(("[", "*")) else escaped


def _shown(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral) or not isinstance(value, Real):
        return printable(value)
    size = abs(float(value))
    return format(value, ".1e" if 1e-12 < size < 5e-5 or size >= 1e7 else ".4f" if size < 10 else ".2f")
