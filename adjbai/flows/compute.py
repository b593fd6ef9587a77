"""The stages that fill a store: arm sets, hulls, designs, trials."""

import time
from concurrent.futures import Future
from functools import partial

import numpy as np

from adjbai.core.algorithms.catalogue import designs_used
from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import Design, optimal_design
from adjbai.flows.cluster import connected_workers
from adjbai.flows.interrupts import dropped_interrupts
from adjbai.flows.job import Job
from adjbai.flows.progress import RunProgress
from adjbai.storage.location import StoreError
from adjbai.tasks import stages
from adjbai.tasks.scheduler import Scheduler
from adjbai.tasks.shards import error_row
from adjbai.tasks.workers import ClusterError, Workers


def compute(job: Job) -> None:
    """Works through the backlog. The last commit is left to the caller."""
    cells, writer = len(job.request.grid), job.writer
    finished = cells - sum(map(len, job.backlog.values()))
    with RunProgress(cells, finished) as progress, dropped_interrupts() as raise_dropped:
        if not job.backlog:
            return

        def on_wait() -> None:
            raise_dropped()
            writer.commit_if_due()
            progress.refresh()

        with connected_workers(job.request, job.local_cluster, on_wait) as workers:
            progress.activity = "waiting for workers"
            workers.await_first()
            runnable = _Preparation(job, workers, progress).run()
            progress.activity = "running trials"
            scheduler = Scheduler(workers, writer, job.request.grid, job.request.deadline, progress.advance)
            stages.run_trials(scheduler, runnable)


class _Preparation:
    """Completes the hull and designs of each arm set. A failure ends only the cells that depend on it."""

    def __init__(self, job: Job, workers: Workers, progress: RunProgress) -> None:
        self._job, self._workers, self._progress = job, workers, progress
        self._grid, self._writer = job.request.grid, job.writer
        self._runnable: dict[str, np.ndarray] = {}

    def run(self) -> np.ndarray:
        """The positions of the cells that can run. Past the deadline no further arm set is begun."""
        stored, solving = self._writer.arm_sets, []
        for label, positions in self._job.backlog.items():
            if label not in stored and self._runnable and time.monotonic() > self._job.request.deadline:
                continue
            self._runnable[label] = positions
            if arm_set := stored.get(label) or self._with_hull(label):
                # The designs are solved on the cluster while the next hull is found.
                for kind in (kind for kind in self._grid.design_kinds if kind not in arm_set.designs):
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
            algorithms = self._grid.algorithms.items()
            self._fail(
                label, error, {name for name, one in algorithms if kind in {"adjacent", *designs_used(one)}}
            )

    def _fail(self, label: str, error: Exception, algorithms: set[str]) -> None:
        if isinstance(error, ClusterError | StoreError):
            raise error
        positions = self._runnable[label]
        failed = np.array([self._writer.key(position)[3] in algorithms for position in positions], bool)
        for position in positions[failed].tolist():
            self._writer.record(position, error_row(error))
        self._progress.advance(int(failed.sum()))
        self._runnable[label] = positions[~failed]
