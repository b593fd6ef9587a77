"""A study's report: one self-contained page, and its figures and tables as files beside it."""

import base64
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import jinja2
import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.errors import InputError
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.summary import with_all_dimensions
from adjbai.inputs.whole_file import replacing
from adjbai.report import figures, hulls
from adjbai.report.canvas import Canvas
from adjbai.report.export import as_csv, as_latex
from adjbai.report.findings import EXPLANATION, findings
from adjbai.report.summary import summarize
from adjbai.report.tables import LEGEND, constants_frame, display_frame, scaling_frame
from adjbai.report.text import printable
from adjbai.storage.reader import open_arm_sets

_PAGE = "index.html"
_MARK = '<meta name="generator" content="adjbai">'
_MOST_ROWS = 500
_PIXELS_PER_INCH = 125


class Subject(NamedTuple):
    """What a report is about."""

    results: xr.Dataset
    summary: xr.Dataset
    arm_sets: dict[str, ArmSet]


def _collapse(subject: Subject) -> Canvas | None:
    return figures.collapse(subject.results) if subject.results.sizes["arm_set"] > 1 else None


def _hulls(subject: Subject) -> Canvas | None:
    labels = [label for label in subject.results["arm_set"].values if label in subject.arm_sets]
    return hulls.of_small({label: subject.arm_sets[label] for label in labels})


# Each figure has a heading, a caption, and a function that draws it or returns None if there is none.
_FIGURES: dict[str, tuple[str, str, Callable[[Subject], Canvas | None]]] = {
    "constants": (
        "The constants",
        "Each fitted constant with its 95% interval, which is often narrower than the dot.",
        lambda subject: figures.constants(subject.summary),
    ),
    "errors": (
        "The error against the bounds",
        "The slope of each curve is −c. A theorem's bound is drawn only for the cells that it speaks of.",
        lambda subject: figures.errors(subject.results),
    ),
    "collapse": (
        "Which complexity explains the error?",
        "If H_Adjacent is the right measure, the curves coincide on the left and fan out on the right.",
        _collapse,
    ),
    "hulls": (
        "Arm sets and designs",
        "A design's value is the largest variance among the directions that it cares for.",
        _hulls,
    ),
}
_FILES = [
    *(f"{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")),
    *("constants.csv", "constants.tex", "scaling.csv", "cells.csv"),
]


def write_report(results: xr.Dataset, folder: Path | str) -> Path:
    """Writes index.html, the figures (PDF, PNG) and the tables (CSV, LaTeX), and returns the page's path.

    It replaces an earlier report in ``folder``, but no file of the user's own.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> adjbai.write_report(results, "study-report").name
    'index.html'
    """
    results, arm_sets = with_all_dimensions(results), {}
    with suppress(InputError):  # the results have no store
        arm_sets = open_arm_sets(results)
    return write_files(Subject(results, summarize(results), arm_sets), folder)


def write_files(subject: Subject, folder: Path | str) -> Path:
    page, paths = Path(folder, _PAGE), [Path(folder, name) for name in (_PAGE, *_FILES)]
    try:
        if not (page.is_file() and _MARK.encode() in page.read_bytes()):
            for path in filter(Path.exists, paths):
                raise InputError(f"{path} is not part of a report; choose another folder")
        contents = _contents(subject)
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


def _contents(subject: Subject) -> dict[str, bytes]:
    results, summary = subject.results, subject.summary
    constants, scaling = constants_frame(summary), scaling_frame(summary)
    shown = display_frame(constants)
    files = {
        "constants.csv": as_csv(constants).encode(),
        "constants.tex": as_latex(shown).encode(),
        "scaling.csv": as_csv(scaling).encode(),
        "cells.csv": as_csv(results.to_dataframe(DIMENSIONS).reset_index()).encode(),
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("adjbai.report", ""), autoescape=True, finalize=printable
    )
    template, found = templates.get_template("page.html"), findings(results, summary)
    drawn = []
    for name, (heading, caption, draw) in _FIGURES.items():
        if figure := draw(subject):
            figure.fix_layout()
            files |= {f"{name}.{kind}": figure.encoded(kind) for kind in ("png", "pdf")}
            image = base64.b64encode(files[f"{name}.png"]).decode()
            drawn.append((name, heading, caption, image, round(_PIXELS_PER_INCH * figure.get_figwidth())))
    page = template.render(
        title=Path(results.encoding.get("source", "study")).stem,
        findings=found,
        explanation=EXPLANATION,
        legend=LEGEND,
        figures=drawn,
        rows=len(shown),
        constants=shown.assign(verdict=constants["verdict"]).iloc[:_MOST_ROWS],
        scaling=scaling.iloc[:_MOST_ROWS],
        attributes=results.attrs,
    )
    return files | {_PAGE: page.encode()}
