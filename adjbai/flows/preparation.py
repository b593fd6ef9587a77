"""The part of the ``study`` flow that completes the hull and designs of each arm set."""

import time
from collections import deque
from concurrent.futures import Future

import numpy as np

from adjbai.core.algorithms.catalogue import designs_used
from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import Design
from adjbai.core.study.grid import Grid
from adjbai.flows.progress import RunProgress, announce
from adjbai.report.text.run_lines import note_lines
from adjbai.runtime.cluster.workers import ClusterError, Workers
from adjbai.runtime.scheduling.arm_set_groups import GROUP_ARMS, most_rows
from adjbai.runtime.scheduling.shards import failure_values
from adjbai.runtime.time_limit import TimeLimitReached
from adjbai.storage.access.location import StoreError
from adjbai.storage.writer import Writer
from adjbai.tasks import stages

_MOST_SEPARATE = 20  # The tasks of this many arm sets cost Prefect about half a second.


class Preparation:
    """A hull or design that fails ends only the cells that depend on it."""

    def __init__(self, grid: Grid, writer: Writer, workers: Workers, progress: RunProgress) -> None:
        self._grid, self._writer, self._workers, self._progress = grid, writer, workers, progress
        self._runnable: dict[str, np.ndarray] = {}

    def run(self, backlog: dict[str, np.ndarray]) -> np.ndarray:
        """Returns the positions of the cells that can run. After the deadline it begins no new arm set."""
        self._prepare_together(list(backlog))
        stored = self._writer.arm_sets
        solving: deque[tuple[str, ArmSet, str, Future[Design]]] = deque()
        for label, positions in backlog.items():
            if label not in stored and self._runnable and time.monotonic() > self._workers.deadline:
                continue
            self._runnable[label] = positions
            if arm_set := stored.get(label) or self._with_hull(label):
                # The designs are solved on the cluster while the next hull is found.
                for kind in self._grid.design_kinds:
                    if kind not in arm_set.designs:
                        solving.append((label, arm_set, kind, self._workers.submit(arm_set.design_job(kind))))
            while solving and solving[0][-1].done():
                self._add_design(*solving.popleft())
        while solving:
            self._add_design(*solving.popleft())
        return np.concatenate(list(self._runnable.values()))

    def _prepare_together(self, labels: list[str]) -> None:
        """If many arm sets lack a hull or a design, this completes the small ones in a single task."""
        stored, kinds = self._writer.arm_sets, set(self._grid.design_kinds)
        lacking = [label for label in labels if label not in stored or kinds - stored[label].designs.keys()]
        if len(lacking) <= _MOST_SEPARATE:
            return

        def if_small(label: str) -> ArmSet | None:
            source = self._grid.arm_sets[label]
            if (most_rows(stored[label]) if label in stored else max(map(len, source.tables()))) > GROUP_ARMS:
                return None
            return stored.get(label) or source.generate()

        def keep(label: str, arm_set: ArmSet) -> None:
            if label in stored:
                self._writer.record_arm_set(label, arm_set)
            else:
                self._add_arm_set(label, arm_set)

        self._progress.activity = f"preparation of {len(lacking):,} arm sets"
        stages.prepare_small_arm_sets(lacking, if_small, self._grid.design_kinds, self._workers, keep)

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
        self._add_arm_set(label, arm_set)
        return arm_set

    def _add_arm_set(self, label: str, arm_set: ArmSet) -> None:
        self._writer.record_arm_set(label, arm_set)
        for line in note_lines(label, arm_set):
            announce(line)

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
        if isinstance(error, ClusterError | StoreError | TimeLimitReached):
            raise error
        positions = self._runnable[label]
        failed = np.array([self._writer.key(position)[3] in algorithms for position in positions], bool)
        for position in positions[failed].tolist():
            self._writer.record(position, failure_values(error))
        self._progress.advance(int(failed.sum()))
        self._runnable[label] = positions[~failed]
