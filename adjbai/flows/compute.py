"""The part of the ``study`` flow that fills a store: hulls and designs first, then searches and trials."""

import numpy as np

from adjbai.core.compiled.notice import tell_once
from adjbai.core.errors import listed
from adjbai.core.study.grid import Grid
from adjbai.flows.adversaries import search_rows
from adjbai.flows.explanations import explain_plug_ins
from adjbai.flows.preparation import Preparation
from adjbai.flows.progress import RunProgress, announce
from adjbai.report.text.run_lines import cell_name
from adjbai.runtime.cluster.connection import connected_workers
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.prefect.interrupts import dropped_interrupts
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.scheduler import Scheduler
from adjbai.runtime.scheduling.searches import RowSearch, sort_by_search
from adjbai.runtime.scheduling.watch import plug_ins
from adjbai.runtime.signals import hangup_as_interrupt
from adjbai.runtime.time_limit import TimeLimitReached
from adjbai.storage.writer import Writer
from adjbai.tasks import stages


def compute(request: Request, writer: Writer, backlog: dict[str, np.ndarray]) -> None:
    """Runs the cells of ``backlog``, which holds their positions by arm set. The caller commits last."""
    cells = len(request.grid)
    finished = cells - sum(map(len, backlog.values()))
    with (
        hangup_as_interrupt(),
        RunProgress(cells, finished) as progress,
        dropped_interrupts() as raise_dropped,
    ):
        if not backlog:
            return
        scheduler = None

        def on_wait() -> None:
            raise_dropped()
            writer.commit_if_due()
            if workers.has_compiled.is_set():
                tell_once(announce)
            if not workers.threads:
                progress.delay = f"waiting for workers{workers.absence}"
            elif scheduler and (late := scheduler.late_cells()):
                progress.delay = f"waiting for {_described(late, writer, most=1)}"
            else:
                progress.delay = ""
            progress.refresh(
                sum(workers.threads.values()), is_sampling=bool(scheduler and scheduler.unsampled)
            )

        with connected_workers(request, on_wait, announce) as workers:
            workers.await_first()
            try:
                runnable = Preparation(request.grid, writer, workers, progress).run(backlog)
                progress.watch(outlook := Outlook(writer, runnable))
                scheduler = Scheduler(workers, writer, request.grid, outlook, progress.advance)
                _run_cells(runnable.tolist(), scheduler, request.grid, writer, workers, outlook, progress)
            except TimeLimitReached:
                announce(
                    f"The time limit came during the {progress.activity}. The next run keeps the finished "
                    "hulls and designs, begins the others anew, and continues the searches."
                )
                return
            if late := scheduler.late_cells():
                announce(
                    "These cells were stuck or very slow when the time limit came, and stay pending: "
                    f"{_described(late, writer, most=5)}"
                )
            elif request.report:
                progress.activity = "explaining the plug-ins' errors"
                explain_plug_ins(request.grid, writer, workers)


def _run_cells(
    positions: list[int],
    scheduler: Scheduler,
    grid: Grid,
    writer: Writer,
    workers: Workers,
    outlook: Outlook,
    progress: RunProgress,
) -> None:
    """Cells that wait for a search run last, and those of plug-ins last of all, since a plug-in may hang."""
    others, rows = sort_by_search(writer, grid, positions)
    arm_sets = writer.arm_sets
    searches = [RowSearch(writer, grid, arm_sets[writer.key(row[0])[0]], row) for row in rows]
    outlook.search_seconds = sum(search.seconds_left() for search in searches)
    progress.activity = "running trials"
    stages.run_trials(scheduler, others)
    for has_plug_in in (False, True):
        group = [one for one in searches if bool(plug_ins(grid, writer.key(one.positions[0]))) == has_plug_in]
        if ready := search_rows(group, writer, workers, outlook, progress):
            progress.activity = "running trials"
            stages.run_trials(scheduler, ready)


def _described(late: dict[int, float], writer: Writer, most: int) -> str:
    def describe(position: int) -> str:
        return f"{cell_name(writer.key(position))} with no result for {late[position]:.0f} s"

    return listed(late, most, describe)
