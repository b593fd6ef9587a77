"""The task that writes the report at the end of a run."""

from pathlib import Path

import xarray as xr

from adjbai.report import figures
from adjbai.report.page import Subject, write_files
from adjbai.storage.contents import Contents
from adjbai.storage.root import ROOT
from adjbai.tasks.stages import stage


@stage(name="report", task_run_name="write report")
def report_on(contents: Contents, summary: xr.Dataset) -> bytes:
    """Brings the report beside a local store up to date, and returns the figure of the constants as a PNG."""
    store = contents.location
    if not store.is_local:
        return figures.constants(summary).encoded("png")
    figure = store.report_folder / "constants.png"
    is_newer_than_store = figure.is_file() and figure.stat().st_mtime > Path(store.path, ROOT).stat().st_mtime
    if contents.changed or not is_newer_than_store:
        write_files(Subject(contents.results, summary, contents.arm_sets), store.report_folder)
    return figure.read_bytes()
