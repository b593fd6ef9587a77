"""The report at the end of a run."""

from pathlib import Path
from typing import cast

import xarray as xr

from adjbai.report.page import begin_figures, finish_report
from adjbai.report.painters import Painters, Picture
from adjbai.storage.contents import Contents
from adjbai.storage.root import ROOT
from adjbai.tasks.stages import stage


@stage(name="report", task_run_name="write report")
def report_on(contents: Contents, summary: xr.Dataset, painters: Painters) -> bytes:
    """Brings the report beside a local store up to date, and returns its figure of the constants as a PNG."""
    store = contents.location
    if not store.is_local:
        painters.begin("constants", summary)
        return cast(Picture, painters.collect("constants")).png
    figure = store.report_folder / "constants.png"
    is_kept = not contents.changed and figure.is_file()
    if not (is_kept and figure.stat().st_mtime > Path(store.path, ROOT).stat().st_mtime):
        begin_figures(painters, contents.results, contents.arm_sets)
        finish_report(painters, contents.results, summary, store.report_folder)
    return figure.read_bytes()
