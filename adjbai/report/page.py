"""A study's report: one self-contained page, and its figures and tables as files beside it."""

import base64
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

import jinja2
import numpy as np
import xarray as xr

from adjbai.core.errors import InputError
from adjbai.core.study.budgets import is_listed
from adjbai.core.study.fitting.summary import with_all_dimensions
from adjbai.core.study.grid import DIMENSIONS
from adjbai.report.escaping import printable
from adjbai.report.figures.canvas import Canvas
from adjbai.report.figures.selection import Subject, exhibits
from adjbai.report.folder import PAGE_FILE, replace_report
from adjbai.report.paper_table import paper_table
from adjbai.report.summary import summarize
from adjbai.report.tables.constants import (
    LABEL_COLUMNS,
    LEGEND,
    constants_frame,
    display_frame,
    scaling_frame,
)
from adjbai.report.tables.export import as_csv
from adjbai.report.tables.latex import on_pages
from adjbai.report.tables.pivot import Pivot
from adjbai.report.tables.rates import Rates
from adjbai.report.tables.rounds import ROUNDS_LEGEND, rounds_table
from adjbai.report.text.findings import EXPLANATION, cells_of_earlier_studies, findings, is_about_constants
from adjbai.report.text.verdicts import multiples
from adjbai.storage.last_study import last_study, whole_store
from adjbai.storage.reader import open_arm_sets
from adjbai.storage.sketches import SKETCHES

_MOST_ROWS = 500  # of each table, so that a browser opens the page at once; the CSV files have them all
_PIXELS_PER_INCH = 150  # on the page, where the figures' 8-point text is then as large as the prose
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


def write_report(results: xr.Dataset, folder: Path | str, *, all_cells: bool = False) -> Path:
    """Writes index.html, the figures (PDF, PNG) and the tables (CSV, LaTeX), and returns the page's path.

    It covers the cells that the store's last study lists, or with ``all_cells`` those of earlier studies too.
    It replaces an earlier report in ``folder``, but no file of the user's own.

    >>> import adjbai
    >>> results = adjbai.open_results("study.zarr")
    >>> adjbai.write_report(results, "study-report").name
    'index.html'
    """
    results, arm_sets = (whole_store if all_cells else last_study)(with_all_dimensions(results)), {}
    with suppress(InputError):  # the results have no store
        arm_sets = open_arm_sets(results)
    return write_files(Subject(results, summarize(results), arm_sets), folder)


def write_files(subject: Subject, folder: Path | str) -> Path:
    return replace_report(folder, _contents(subject))


def _contents(subject: Subject) -> dict[str, bytes]:
    """The page comes first, so that the files of a report that was cut short are known to be its own."""
    results, summary, rates = subject.results, subject.summary, Rates(subject.results)
    constants, scaling, errors = constants_frame(summary), scaling_frame(summary), rates.table()
    shown, error_legend = display_frame(constants), rates.legend(errors, "Bold")
    cells = results.to_dataframe(DIMENSIONS)[is_listed(results).transpose(*DIMENSIONS).values.ravel()]
    files = {
        "error-rates.csv": as_csv(rates.frame()).encode(),
        "error-rates.tex": on_pages(*paper_table(rates.cells)).encode(),
        "constants.csv": as_csv(constants).encode(),
        "constants.tex": on_pages(Pivot(shown, np.zeros(shown.shape, bool), LABEL_COLUMNS), LEGEND).encode(),
        "scaling.csv": as_csv(scaling).encode(),
        "cells.csv": as_csv(cells.reset_index()).encode(),
    }
    drawn = []
    for name, heading, caption, picture in exhibits(subject, rates):
        figure = cast(Canvas, picture)
        figure.fix_layout()
        files |= {f"{name}.{kind}": figure.encoded(kind) for kind in ("png", "pdf")}
        image = base64.b64encode(files[f"{name}.png"]).decode()
        drawn.append((name, heading, caption, image, round(_PIXELS_PER_INCH * figure.get_figwidth())))

    rounds = rounds_table(rates.cells)
    # A row's columns already say how its constant compares with 1/36 and 4.
    rows = constants.iloc[:_MOST_ROWS].itertuples()
    verdicts, notes = _with_notes(row.verdict.replace(multiples(row.constant), "") for row in rows)
    scaling = scaling.iloc[:_MOST_ROWS]
    across, notes_across = _with_notes(scaling["scaling"])
    has_constants = is_about_constants(results)
    # A bound is checked at any number of budgets, so a violation needs its verdict even without a fit.
    needs_verdict = (constants["bounds"] == "violated") | constants["stops"]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("adjbai.report", ""), autoescape=True, finalize=printable
    )
    page = templates.get_template("page.html").render(
        title=Path(results.encoding.get("source", "study")).stem,
        has_earlier_studies=cells_of_earlier_studies(results) > 0,
        findings=findings(results, summary, rates),
        has_verdicts=has_constants or needs_verdict.any(),
        explanation=EXPLANATION if has_constants else "",
        legend=LEGEND,
        figures=drawn,
        errors=errors.head(_MOST_ROWS),
        error_rows=len(errors.text),
        error_legend=error_legend,
        rounds=None if rounds is None else rounds.head(_MOST_ROWS),
        rounds_legend=ROUNDS_LEGEND,
        rows=len(shown),
        constants=shown.iloc[:_MOST_ROWS].assign(verdict=verdicts),
        notes=notes,
        scaling=scaling.assign(scaling=across),
        notes_across=notes_across,
        attributes={name: value for name, value in results.attrs.items() if name != SKETCHES},
    )
    return {PAGE_FILE: page.encode()} | files


def _with_notes(texts: Iterable[str]) -> tuple[list[str], list[str]]:
    """Replaces each sentence that several rows share by a number, and returns those sentences too."""
    rows = [[one.strip() for one in _SENTENCE_END.split(" ".join(text.split()))] for text in texts]
    uses = Counter(sentence for row in rows for sentence in row if sentence)
    notes = [sentence for sentence, count in uses.items() if count > 1]
    numbers = {sentence: f"[{number}]" for number, sentence in enumerate(notes, start=1)}
    return [" ".join(numbers.get(sentence, sentence) for sentence in row) for row in rows], notes
