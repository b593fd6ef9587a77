"""The part of the ``study`` flow that fills a store: arm sets, hulls, designs and trials, in that order."""

import time
from concurrent.futures import Future
from functools import partial

import numpy as np

from adjbai.core.algorithms.catalogue import designs_used
from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import Design, optimal_design
from adjbai.core.study.grid import Grid
from adjbai.flows.progress import RunProgress
from adjbai.runtime.cluster import connected_workers
from adjbai.runtime.interrupts import dropped_interrupts
from adjbai.runtime.request import Request
from adjbai.runtime.scheduler import Scheduler
from adjbai.runtime.shards import error_row
from adjbai.runtime.workers import ClusterError, Workers
from adjbai.storage.location import StoreError
from adjbai.storage.writer import Writer
from adjbai.tasks import stages


def compute(request: Request, writer: Writer, backlog: dict[str, np.ndarray]) -> None:
    """Runs the cells of ``backlog``, which holds their positions by arm set. The caller commits last."""
    cells = len(request.grid)
    finished = cells - sum(map(len, backlog.values()))
    with RunProgress(cells, finished) as progress, dropped_interrupts() as raise_dropped:
        if not backlog:
            return

        def on_wait() -> None:
            raise_dropped()
            writer.commit_if_due()
            progress.refresh()

        with connected_workers(request, on_wait) as workers:
            progress.activity = "waiting for workers"
            workers.await_first()
            runnable = _Preparation(request.grid, writer, workers, progress).run(backlog, request.deadline)
            progress.activity = "running trials"
            scheduler = Scheduler(workers, writer, request.grid, request.deadline, progress.advance)
            stages.run_trials(scheduler, runnable)


class _Preparation:
    """Completes the hull and designs of each arm set. A failure ends only the cells that depend on it."""

    def __init__(self, grid: Grid, writer: Writer, workers: Workers, progress: RunProgress) -> None:
        self._grid, self._writer, self._workers, self._progress = grid, writer, workers, progress
        self._runnable: dict[str, np.ndarray] = {}

    def run(self, backlog: dict[str, np.ndarray], deadline: float) -> np.ndarray:
        """Returns the positions of the cells that can run. After the deadline it begins no new arm set."""
        stored, solving = self._writer.arm_sets, []
        for label, positions in backlog.items():
            if label not in stored and self._runnable and time.monotonic() > deadline:
                continue
            self._runnable[label] = positions
            if arm_set := stored.get(label) or self._with_hull(label):
                # The designs are solved on the cluster while the next hull is found.
                for kind in self._grid.design_kinds:
                    if kind not in arm_set.designs:
                        solve = partial(optimal_design, arm_set.arms, kind, graph=arm_set.graph, tolerance=0)
                        solving.append((label, arm_set, kind, self._workers.submit(solve)))
        for label, arm_set, kind, future in solving:
            self._add_design(label, arm_set, kind, future)
        return np.concatenate(list(self._runnable.values()))

    def _with_hull(self, label: str) -> ArmSet | None:
        def on_part(done: int, parts: int) -> None:
            self._progress.activity = f"adjacency of {label}, {done:,} of {parts:,} parts"

        self._progress.activity = f"adjacency of {label}"
        try:
            arm_set = stages.generate_arm_set(label, self._grid)
            arm_set = stages.compute_adjacency(label, arm_set, self._workers, on_part)
        except Exception as error:
            self._fail(label, error, set(self._grid.algorithms))
            return None
        self._writer.record_arm_set(label, arm_set)
        return arm_set

    def _add_design(self, label: str, arm_set: ArmSet, kind: str, future: Future[Design]) -> None:
        self._progress.activity = f"{kind} design of {label}"
        try:
            arm_set.designs[kind] = stages.solve_design(label, kind, future, self._workers)
            self._writer.record_arm_set(label, arm_set)
        except Exception as error:
            # Every cell needs the Adjacent design, because it gives the complexity H_Adjacent.
            algorithms = self._grid.algorithms.items()
            users = {name for name, one in algorithms if kind == "adjacent" or kind in designs_used(one)}
            self._fail(label, error, users)

    def _fail(self, label: str, error: Exception, algorithms: set[str]) -> None:
        """Records ``error`` in the cells of these algorithms on this arm set, which then do not run."""
        if isinstance(error, ClusterError | StoreError):
            raise error
        positions = self._runnable[label]
        failed = np.array([self._writer.key(position)[3] in algorithms for position in positions], bool)
        for position in positions[failed].tolist():
            self._writer.record(position, error_row(error))
        self._progress.advance(int(failed.sum()))
        self._runnable[label] = positions[~failed]
