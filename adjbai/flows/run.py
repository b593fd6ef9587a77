"""Running a study from a script, a notebook or the command line."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from adjbai.flows.collector import collector_paused
from adjbai.inputs.study_file import StudyLike
from adjbai.report.painters import Painters, forked_painters
from adjbai.runtime.request import Request
from adjbai.runtime.server import connected, server_if_needed
from adjbai.storage.claim import claim_store
from adjbai.storage.location import StoreLike

if TYPE_CHECKING:
    import xarray as xr


def run_study(
    study: StudyLike,
    store: StoreLike | None = None,
    cluster: str | None = None,
    workers: int | None = None,
    time_limit: str | float | None = None,
    report: bool = True,
) -> "xr.Dataset":
    """Computes the cells of ``study`` that ``store`` lacks, fits the constants, and returns the results.

    ``study`` is a file, or a mapping with the same keys. ``store`` is a path or an s3:// URL, by default
    STUDY.zarr beside the file. ``cluster`` is a Dask scheduler's address; without one, ``workers`` local
    processes do the work, by default one per core. After ``time_limit`` (such as ``"2h"``, or seconds) the
    remaining cells stay pending for the next run. ``report`` writes STUDY-report/ beside a local store.

    Raises ``RunError`` if any cell failed; the others are in the store all the same.
    """
    request = Request(study, store, cluster, workers, time_limit, report)
    run(request)
    from adjbai.storage.reader import open_results

    return open_results(str(request.location))


def run(request: Request) -> None:
    # The imports take seconds. Each comes as late as it can, so that the server and cluster start meanwhile.
    with ExitStack() as stack:
        with collector_paused():
            claim = stack.enter_context(claim_store(request.location, request.grid.meanings()))
            server = stack.enter_context(server_if_needed())
            from adjbai.runtime.cluster import local_cluster_if_needed

            local = stack.enter_context(local_cluster_if_needed(request))
            from adjbai.flows.job import Job

            has_page = request.report and request.location.is_local
            painters = stack.enter_context(forked_painters()) if has_page else Painters()
            job = Job(request, claim, local, painters)
            import prefect  # noqa: F401

            if job.backlog:  # by now the cluster has started, and left a core free
                painters.wake()
            from adjbai.flows.study import run_open_job

            stack.enter_context(_prefect_off_the_terminal())
            stack.enter_context(connected(server))
        run_open_job(job)


@contextmanager
def _prefect_off_the_terminal() -> Iterator[None]:
    """The server still gets every record, and errors reach the caller as exceptions."""
    from prefect.logging.handlers import PrefectConsoleHandler

    def is_foreign(record: logging.LogRecord) -> bool:
        return not record.name.startswith("prefect")

    loggers = [logging.root, *map(logging.getLogger, ("prefect", "prefect.flow_runs", "prefect.task_runs"))]
    handlers = {
        one for logger in loggers for one in logger.handlers if isinstance(one, PrefectConsoleHandler)
    }
    for handler in handlers:
        handler.addFilter(is_foreign)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_foreign)
