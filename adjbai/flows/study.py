"""The ``study`` flow."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, State

from adjbai.core.errors import PartialRunError
from adjbai.core.study.grid import Grid
from adjbai.flows.compute import compute
from adjbai.flows.folder import deployment_folder, require_lasting_folder
from adjbai.flows.progress import announce
from adjbai.flows.summary import fit_and_report
from adjbai.report.escaping import printable
from adjbai.report.text.run_lines import cell_name, note_lines
from adjbai.runtime.prefect.api import giving_up_on_a_lost_server
from adjbai.runtime.request import ClusterClass, Request
from adjbai.runtime.scheduling.backlog import find_backlog
from adjbai.runtime.time_limit import before
from adjbai.storage.access.location import StoreBusyError
from adjbai.storage.claim import claim_store
from adjbai.storage.writer import Writer


@flow(name="study", persist_result=False)
def study_flow(
    study: str | dict[str, Any],
    store: str | None = None,
    cluster: str | None = None,
    workers: int | None = None,
    time_limit: str | float | None = None,
    report: bool = True,
) -> State | None:
    """Computes the cells that the store lacks, then fits the constants.

    Args:
        study: A study file, or the study as an object.
        store: A path or an s3:// URL. By default, STUDY.zarr beside the study file.
        cluster: The address of a Dask scheduler, in place of the study's own cluster.
        workers: The number of workers to start.
        time_limit: Such as 2h. The run then stops, and the next one goes on from there.
        report: Whether to draw the figure for Prefect, and the report beside a local store.
    """
    with deployment_folder(study, store):
        return _run(Request(study, store, cluster, workers, time_limit, report))


def _run(request: Request) -> State | None:
    if isinstance(request.cluster, ClusterClass) and request.cluster.submits_jobs:
        require_lasting_folder()
    for line in request.grid.study.reading_lines():
        get_run_logger().info("%s", printable(line))
    with giving_up_on_a_lost_server(), ExitStack() as cleanup:
        try:
            claim = cleanup.enter_context(claim_store(request.location, request.grid))
        except StoreBusyError as error:
            if "auto-scheduled" in flow_run.tags:  # The schedule will start another run later.
                return Completed(name="Skipped", message=str(error))
            raise
        writer = Writer(claim)
        if request.grid.study.T_over_H:
            measure = partial(writer.measure, request.grid)
            before(request.deadline, measure, "the hulls and designs that T_over_H needs were solved")
        writer.extend(request.grid)
        backlog = find_backlog(writer, request.grid)
        for notice in writer.notices:
            announce(notice)
        for label, arm_set in writer.arm_sets.items():
            for line in note_lines(label, arm_set) if label in request.grid.arm_sets else ():
                announce(line)
        try:
            compute(request, writer, backlog)
            fit_and_report(writer, request.report)
        finally:
            writer.commit()  # However the run ends, the store keeps what was finished.
    _report_unfinished_cells(writer, request.grid)
    return None


def _report_unfinished_cells(writer: Writer, grid: Grid) -> None:
    """Says how many cells are pending, and raises an error if any has failed."""
    positions = writer.listed_positions(grid)
    statuses = writer.values("status")[positions]
    if len(pending := positions[statuses == "pending"]):
        trials = writer.values("trials")[pending]
        saved = f", {np.count_nonzero(trials):,} of them begun with {trials.sum():,} trials saved"
        announce(
            f"The time limit came with {len(pending):,} of {len(positions):,} cells to go"
            f"{saved if trials.any() else ''}; the next run continues."
        )
    failed = positions[statuses == "failed"]
    if len(failed):
        raise PartialRunError(
            f"{len(failed):,} of {len(positions):,} cells failed, and the next run tries them again. "
            f"The first {cell_name(writer.key(failed[0]))}: "
            f"{writer.values('note')[failed[0]]}"
        )
