"""The task that writes the report at the end of a run."""

from pathlib import Path
from typing import cast

import xarray as xr

from adjbai.report.figures.canvas import Canvas
from adjbai.report.figures.selection import Subject, exhibits
from adjbai.report.folder import covers_earlier_studies, first_figure
from adjbai.report.page import write_files
from adjbai.report.tables.rates import Rates
from adjbai.storage.contents import Contents
from adjbai.storage.snapshots.root import ROOT
from adjbai.tasks.stages import stage


@stage(name="report", task_run_name="write report")
def report_on(contents: Contents, results: xr.Dataset, summary: xr.Dataset) -> bytes:
    """Brings the report beside a local store up to date, and returns its first figure as a PNG."""
    store, subject = contents.location, Subject(results, summary, contents.arm_sets)
    if not store.is_local:
        return cast(Canvas, next(exhibits(subject, Rates(subject.results))).figure).encoded("png")
    figure, saved = first_figure(store.report_folder), Path(store.path, ROOT).stat().st_mtime
    is_fresh = figure and figure.is_file() and figure.stat().st_mtime > saved
    if contents.changed or not is_fresh or covers_earlier_studies(store.report_folder):
        write_files(subject, store.report_folder)
    return cast(Path, first_figure(store.report_folder)).read_bytes()
