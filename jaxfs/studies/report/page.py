"""The report's files."""

import base64
import re
from pathlib import Path

import jinja2

from jaxfs._utils.files import write_whole
from jaxfs._utils.text import file_name, for_spreadsheets, printable
from jaxfs.studies.folder import REPORT, REPORT_FILES
from jaxfs.studies.report.contents import chapters, notices
from jaxfs.studies.report.sheets import Sheet
from jaxfs.studies.results import Results

_NESTED = ["selected", "history", "history_evaluations", "inputs", "versions"]  # only the cells hold these
_GENERATED = re.compile(r"\w+-[0-9a-f]{8}\.(csv|tex|svg)")


def write_report(results: Results) -> Path:
    found, folder = chapters(results), results.folder / REPORT_FILES
    files = {"runs.csv": for_spreadsheets(results.runs.drop(columns=_NESTED)).to_csv(index=False)}
    for part in (part for sections in found.values() for section in sections for part in section.parts):
        name = file_name(part.title)
        if isinstance(part, Sheet):
            files |= {f"{name}.csv": part.csv(), f"{name}.tex": part.latex()}
        else:
            files[f"{name}.svg"] = part.svg
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        write_whole(folder / name, text)
    for path in folder.iterdir():  # such as a list of failures that have since been mended
        if path.name not in files and _GENERATED.fullmatch(path.name):
            path.unlink()
    page = _template().render(study=results._manifest, notices=list(notices(results)), chapters=found)
    write_whole(results.folder / REPORT, page)
    return results.folder / REPORT


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters |= {"file_name": file_name, "printable": printable}
    return environment.get_template("page.html")
