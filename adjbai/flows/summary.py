"""The ``summary`` flow."""

from contextlib import ExitStack

from prefect import flow, get_run_logger

from adjbai.core.errors import InputError
from adjbai.flows.folder import deployment_folder
from adjbai.storage.claim import claim_store
from adjbai.storage.contents import Contents
from adjbai.storage.location import Location
from adjbai.storage.lock import StoreBusyError
from adjbai.storage.root import read_root
from adjbai.storage.writer import Writer
from adjbai.tasks.publish import publish_constants
from adjbai.tasks.stages import fit_constants


@flow(name="summary", persist_result=False)
def summary_flow(store: str) -> None:
    """Fits the constants of a store, saves them in it and publishes them.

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
        _summarize(contents)


def summarize_open_store(writer: Writer) -> None:
    """The same flow for a caller that holds the store."""

    @flow(name=summary_flow.name, persist_result=False)
    def opened(store: str) -> None:
        _summarize(writer)

    opened(str(writer.location))


def _summarize(contents: Contents) -> None:
    summary = fit_constants(contents.results)
    if isinstance(contents, Writer):
        contents.record_summary(summary)
        contents.commit()
    publish_constants(contents.location, summary)
