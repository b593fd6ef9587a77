"""The ``summary`` flow."""

from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

import xarray as xr
from prefect import flow, get_run_logger

from adjbai.core.errors import InputError, RunError
from adjbai.flows.folder import deployment_folder
from adjbai.flows.stand_in import run_as
from adjbai.report.page import begin_figures
from adjbai.report.painters import Painters
from adjbai.runtime.request import OnFit
from adjbai.storage.claim import claim_store
from adjbai.storage.contents import Contents
from adjbai.storage.location import Location
from adjbai.storage.lock import StoreBusyError
from adjbai.storage.root import read_root
from adjbai.storage.writer import Writer
from adjbai.tasks.publish import publish
from adjbai.tasks.report import report_on
from adjbai.tasks.stages import fit_constants

READY_PAINTERS: ContextVar[Painters] = ContextVar("painters")  # of a process that runs just one deployed flow


@flow(name="summary", persist_result=False)
def summary_flow(store: str) -> None:
    """Fits the constants of a store, saves and publishes them, and writes the report.

    Args:
        store: A path or an s3:// URL.
    """
    with deployment_folder(store):
        location = Location(store)
    if read_root(location) is None:
        raise InputError(f"there is no store at {location}")
    with ExitStack() as stack:
        try:
            contents: Contents = Writer(stack.enter_context(claim_store(location, {})))
        except StoreBusyError:
            get_run_logger().info(
                "A study is writing to the store, and will save the constants when it ends."
            )
            contents = Contents(location)
        _summarize(contents, READY_PAINTERS.get(Painters()), on_fit=lambda *_: None)


def summarize_open_store(writer: Writer, painters: Painters | None, on_fit: OnFit) -> None:
    """The same flow for a caller that holds the store. The calling flow run gets the artifacts too."""
    if painters and writer.changed:
        begin_figures(painters, writer.results, writer.arm_sets)
    published: list[Any] = []
    run_as(
        summary_flow,
        lambda: published.extend(_summarize(writer, painters, on_fit)),
        store=str(writer.location),
    )
    publish(*published)


def _summarize(
    contents: Contents, painters: Painters | None, on_fit: OnFit
) -> tuple[xr.Dataset, bytes | None]:
    """Without ``painters`` there is no report."""
    results, figure = contents.results, None
    summary = fit_constants(results)
    if painters and contents.changed:
        painters.begin("constants", summary)
    if isinstance(contents, Writer):
        contents.record_summary(summary)
        contents.commit()
    on_fit(results, summary)
    if painters:
        try:
            figure = report_on(contents, summary, painters)
        except InputError as error:
            raise RunError(f"the results are saved, but their report is not: {error}") from error
    publish(summary, figure, history_of=contents.location)
    return summary, figure
