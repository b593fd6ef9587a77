"""The ``study`` flow."""

import sys
from contextlib import ExitStack
from typing import Any

import numpy as np
from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, State

from adjbai.core.errors import RunError
from adjbai.flows.cluster import local_cluster_if_needed
from adjbai.flows.compute import compute
from adjbai.flows.folder import deployment_folder
from adjbai.flows.job import Job
from adjbai.flows.request import Request
from adjbai.flows.server import giving_up_on_a_lost_server
from adjbai.flows.stand_in import run_as
from adjbai.flows.summary import READY_PAINTERS, summarize_open_store
from adjbai.report.painters import Painters
from adjbai.storage.claim import claim_store
from adjbai.storage.lock import StoreBusyError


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
    with ExitStack() as stack:
        try:
            claim = stack.enter_context(claim_store(request.location, request.grid.meanings()))
        except StoreBusyError as error:
            if "auto-scheduled" in flow_run.tags:  # the schedule will come round again
                return Completed(name="Skipped", message=str(error))
            raise
        local = stack.enter_context(local_cluster_if_needed(request))
        _carry_out(Job(request, claim, local, READY_PAINTERS.get(Painters())))
    return None


def run_open_job(job: Job) -> None:
    """The same flow for a caller that has opened the job itself, to overlap that with the server's start."""
    work = giving_up_on_a_lost_server()(lambda: _carry_out(job))
    run_as(study_flow, work, study=job.request.source, store=str(job.request.location))


def _carry_out(job: Job) -> None:
    for line in job.request.grid.study.reading_lines():
        get_run_logger().info("%s", line)
    for notice in job.writer.notices:
        get_run_logger().warning(notice)
        print(notice, file=sys.stderr)
    try:
        compute(job)
        summarize_open_store(job.writer, job.painters if job.request.report else None, job.request.on_fit)
    finally:
        job.writer.commit()  # however it ends, what was finished is in the store
    positions = job.writer.positions(job.request.grid.labels).ravel()
    statuses = job.writer.values("status")[positions]
    if pending := np.count_nonzero(statuses == "pending"):
        get_run_logger().info("The time limit came with %d cells to go; the next run continues.", pending)
    if len(failed := positions[statuses == "failed"]):
        arm_set, budget, delta, algorithm, environment = job.writer.key(failed[0])
        gap = "" if np.isnan(delta) else f", Δ = {delta:g}"
        raise RunError(
            f"{len(failed):,} of {len(positions):,} cells failed, and the next run tries them again. "
            f"The first ({arm_set}, T = {budget}{gap}, {algorithm}, {environment}): "
            f"{job.writer.values('note')[failed[0]]}"
        )
