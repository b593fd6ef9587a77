"""The report at the end of a run."""

from pathlib import Path

import xarray as xr

from adjbai.storage.location import Location
from adjbai.storage.root import ROOT
from adjbai.tasks.stages import stage


@stage(name="report", task_run_name="write report")
def report_on(store: Location, results: xr.Dataset, changed: bool) -> bytes:
    """Brings the report beside a local store up to date, and returns its figure of the constants as a PNG."""
    figure = store.report_folder / "constants.png"
    is_kept = store.is_local and not changed and figure.is_file()
    if is_kept and figure.stat().st_mtime > Path(store.path, ROOT).stat().st_mtime:
        return figure.read_bytes()
    from adjbai.report import figures, page  # drawing takes seconds, and so does importing it

    if not store.is_local:
        return figures.constants(results).encoded("png")
    page.write_report(results, store.report_folder)
    return figure.read_bytes()
