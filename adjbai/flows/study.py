"""The ``study`` flow."""

import sys
from contextlib import ExitStack
from typing import Any

import numpy as np
from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, State

from adjbai.core.errors import PartialRunError
from adjbai.core.study.grid import Grid
from adjbai.flows.compute import compute
from adjbai.flows.folder import deployment_folder
from adjbai.flows.summary import fit_and_report
from adjbai.runtime.backlog import find_backlog
from adjbai.runtime.request import Request
from adjbai.runtime.server import giving_up_on_a_lost_server
from adjbai.storage.claim import claim_store
from adjbai.storage.lock import StoreBusyError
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
        request = Request(study, store, cluster, workers, time_limit, report)
    for line in request.grid.study.reading_lines():
        get_run_logger().info("%s", line)
    with giving_up_on_a_lost_server(), ExitStack() as stack:
        try:
            claim = stack.enter_context(claim_store(request.location, request.grid.meanings()))
        except StoreBusyError as error:
            if "auto-scheduled" in flow_run.tags:  # The schedule will start another run later.
                return Completed(name="Skipped", message=str(error))
            raise
        writer = Writer(claim)
        writer.extend(request.grid, claim.meanings)
        backlog = find_backlog(writer, request.grid)
        for notice in writer.notices:
            get_run_logger().warning(notice)
            print(notice, file=sys.stderr)
        try:
            compute(request, writer, backlog)
            fit_and_report(writer, report)
        finally:
            writer.commit()  # However the run ends, the store keeps what was finished.
    _report_unfinished_cells(writer, request.grid)
    return None


def _report_unfinished_cells(writer: Writer, grid: Grid) -> None:
    """Logs how many cells are pending, and raises an error if any has failed."""
    positions = writer.listed_positions(grid)
    statuses = writer.values("status")[positions]
    if pending := np.count_nonzero(statuses == "pending"):
        get_run_logger().info("The time limit came with %d cells to go; the next run continues.", pending)
    failed = positions[statuses == "failed"]
    if len(failed):
        arm_set, budget, delta, algorithm, environment = writer.key(failed[0])
        gap = "" if np.isnan(delta) else f", Δ = {delta:g}"
        raise PartialRunError(
            f"{len(failed):,} of {len(positions):,} cells failed, and the next run tries them again. "
            f"The first ({arm_set}, T = {budget}{gap}, {algorithm}, {environment}): "
            f"{writer.values('note')[failed[0]]}"
        )
