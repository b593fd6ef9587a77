"""The ``summary`` flow."""

from contextlib import ExitStack

from prefect import flow, get_run_logger

from adjbai.core.errors import InputError, PartialRunError
from adjbai.flows.folder import deployment_folder
from adjbai.storage.access.location import Location, StoreBusyError
from adjbai.storage.claim import claim_store
from adjbai.storage.contents import Contents
from adjbai.storage.last_study import last_study
from adjbai.storage.snapshots.root import read_root
from adjbai.storage.writer import Writer
from adjbai.tasks.publish import publish
from adjbai.tasks.report import report_on
from adjbai.tasks.stages import fit_constants


@flow(name="summary", persist_result=False)
def summary_flow(store: str) -> None:
    """Fits the constants of a store's last study, saves and publishes them, and writes the report.

    Args:
        store: A path or an s3:// URL.
    """
    with deployment_folder(store):
        location = Location(store)
    if read_root(location) is None:
        raise InputError(f"there is no store at {location}")
    with ExitStack() as stack:
        try:
            contents: Contents = Writer(stack.enter_context(claim_store(location)))
        except StoreBusyError:
            get_run_logger().info(
                "A study is writing to the store, and will save the constants when it ends."
            )
            contents = Contents(location)
        fit_and_report(contents, report=True)


def fit_and_report(contents: Contents, report: bool) -> None:
    """The steps with which both flows end. The constants are saved only if the store is open for writing."""
    results = last_study(contents.results)
    summary = fit_constants(results)
    if isinstance(contents, Writer):
        contents.record_summary(summary)
        contents.commit()
    try:
        figure = report_on(contents, results, summary) if report else None
    except InputError as error:
        raise PartialRunError(f"the results are saved, but their report is not: {error}") from error
    publish(summary, figure, contents.location)
