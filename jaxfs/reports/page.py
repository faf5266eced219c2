"""A report: one HTML page that holds everything, and maybe its tables and figures as files."""

import base64
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from jaxfs._utils.files import write_whole
from jaxfs._utils.text import file_name, printable
from jaxfs.reports.figures import Picture
from jaxfs.reports.sheets import Sheet

_GENERATED = re.compile(r"\w+-[0-9a-f]{8}\.(csv|tex|svg)")
_LOADER = PackageLoader(__package__, ".")
_TEMPLATES = Environment(loader=_LOADER, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_TEMPLATES.filters |= {"file_name": file_name, "printable": printable, "base64": base64.b64encode}


class Text(NamedTuple):
    text: str


Part = Sheet | Picture | Text


class Section(NamedTuple):
    title: str | None  # without one, it cannot be folded away
    parts: Sequence[Part]
    is_open: bool = False


class Answer(NamedTuple):
    heading: str
    chapter: str  # which has the details
    sentences: Sequence[str]
    names: Sequence[str] = ()
    is_warning: bool = False


class Page(NamedTuple):
    title: str
    paragraphs: list[str]  # plain text, as are the notices
    notices: list[str]
    chapters: Mapping[str, list[Section]]
    summary: Sequence[Answer] = ()  # above all else

    def write(self, path: Path, folder: Path | None = None) -> None:
        """Each table and figure is also written to any `folder`, which stands beside the page."""
        if folder is not None:
            self._write_parts(folder)
        write_whole(path, _TEMPLATES.get_template("page.html").render(self._asdict(), folder=folder))

    def _write_parts(self, folder: Path) -> None:
        parts = [part for sections in self.chapters.values() for each in sections for part in each.parts]
        titled = [part for part in parts if not isinstance(part, Text)]
        files = {file_name(part.title) + end: text for part in titled for end, text in part.files().items()}
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            write_whole(folder / name, text)
        for old in folder.iterdir():  # such as a list of failures that have since been fixed
            if old.name not in files and _GENERATED.fullmatch(old.name):
                old.unlink()
