"""A study's report: one self-contained page, and its figures and tables as files beside it."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import jinja2
import xarray as xr

from adjbai.core.errors import InputError
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.summary import summarize, with_all_dimensions
from adjbai.report import figures
from adjbai.report.canvas import Canvas
from adjbai.report.export import as_csv, as_latex
from adjbai.report.findings import EXPLANATION, findings
from adjbai.report.hulls import hulls
from adjbai.report.tables import LEGEND, constants_frame, display_frame, scaling_frame
from adjbai.storage.whole_file import replacing

_PAGE = "index.html"
_MARK = '<meta name="generator" content="adjbai">'
_MOST_ROWS = 500
_CAPTIONS = {
    "constants": (
        "The constants",
        "Each fitted constant with its 95% interval, which is often narrower than the dot.",
    ),
    "errors": (
        "The error against the bounds",
        "The slope of each curve is −c. A theorem's bound is drawn only for the cells that it speaks of.",
    ),
    "collapse": (
        "Which complexity explains the error?",
        "If H_Adjacent is the right measure, the curves coincide on the left and fan out on the right.",
    ),
    "hulls": (
        "Arm sets and designs",
        "A design's value is the largest variance among the directions that it cares for.",
    ),
}
_FILES = [
    *(f"{name}.{kind}" for name in _CAPTIONS for kind in ("png", "pdf")),
    *("constants.csv", "constants.tex", "scaling.csv", "cells.csv"),
]


def write_report(results: xr.Dataset, folder: Path | str) -> Path:
    """Writes index.html, the figures (PDF, PNG) and the tables (CSV, LaTeX), and returns the page's path.

    It replaces an earlier report in ``folder``, but no file of the user's own.
    """
    page, paths = Path(folder, _PAGE), [Path(folder, name) for name in (_PAGE, *_FILES)]
    try:
        if not (page.is_file() and _MARK.encode() in page.read_bytes()):
            for path in filter(Path.exists, paths):
                raise InputError(f"{path} is not part of a report; choose another folder")
        contents = _contents(results)
        page.parent.mkdir(parents=True, exist_ok=True)
        for path in paths:
            if path.name in contents:
                with replacing(path) as file:
                    file.write(contents[path.name])
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write the report to {folder}: {error.strerror}") from error
    return page


def _contents(results: xr.Dataset) -> dict[str, bytes]:
    results = with_all_dimensions(results)
    summary = summarize(results)
    constants, scaling = constants_frame(summary), scaling_frame(summary)
    shown = display_frame(constants)
    files = {
        "constants.csv": as_csv(constants).encode(),
        "constants.tex": as_latex(shown).encode(),
        "scaling.csv": as_csv(scaling).encode(),
        "cells.csv": as_csv(results.to_dataframe(DIMENSIONS).reset_index()).encode(),
    }
    drawn = []
    for name, figure in _figures(results):
        files[f"{name}.png"] = figure.encoded("png")
        figure.set_layout_engine(None)  # the panels are placed now
        files[f"{name}.pdf"] = figure.encoded("pdf")
        image = base64.b64encode(files[f"{name}.png"]).decode()
        drawn.append((name, *_CAPTIONS[name], image, round(125 * figure.get_figwidth())))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("adjbai.report", ""), autoescape=True)
    page = templates.get_template("page.html").render(
        title=Path(results.encoding.get("source", "study")).stem,
        findings=findings(results, summary),
        explanation=EXPLANATION,
        legend=LEGEND,
        figures=drawn,
        rows=len(shown),
        constants=shown.assign(verdict=constants["verdict"]).iloc[:_MOST_ROWS],
        scaling=scaling.iloc[:_MOST_ROWS],
        attributes=results.attrs,
    )
    return files | {_PAGE: page.encode()}


def _figures(results: xr.Dataset) -> Iterator[tuple[str, Canvas]]:
    yield "constants", figures.constants(results)
    yield "errors", figures.errors(results)
    if results.sizes["arm_set"] > 1:
        yield "collapse", figures.collapse(results)
    with suppress(InputError):  # no arm set can be drawn, or the results have no store
        yield "hulls", hulls(results)
