"""Shares cells out among the workers in shards, which are pieces of work that take a few seconds.

While cells are plentiful, a shard is a bundle of whole cells, which the worker runs until the time is up.
Once there are too few cells to keep the workers busy, each unfinished cell is split into ranges of its
batches of trials. Their tallies are absorbed in order and those past the stopping point are dropped, so a
result never depends on the schedule.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from distributed import KilledWorker

from adjbai.core.arm_set import ArmSet
from adjbai.core.simulation.progress import Batch, Progress, Tallies, Trials
from adjbai.core.study.grid import Grid
from adjbai.runtime.shards import Drawn, Outcome, advance_cells, draw_batches, progress_row
from adjbai.runtime.workers import Workers
from adjbai.storage.schema import Key, Row
from adjbai.storage.writer import Writer

SHARD_SECONDS = 1.5
_SHORTEST_SHARD_SECONDS, _LONGEST_SHARD_SECONDS = 0.2, 6.0
_SHARDS_PER_SECOND = 150  # One driver handles this many with ease; see docs/performance.md.
_SHARDS_PER_THREAD = 2  # One runs and one waits, so that no worker idles while a result travels.
_LARGEST_BUNDLE = 2000
_DRAIN_SECONDS = 5.0  # After the deadline, the shards that are running have this long to come back.
_KILLER = {"status": "failed", "note": "it killed each worker that ran it, perhaps by using too much memory"}


def shard_seconds(threads: int) -> float:
    """Shards are longer on a large cluster to spare the driver, but never so long that a kill loses much."""
    return min(max(SHARD_SECONDS, threads / _SHARDS_PER_SECOND), _LONGEST_SHARD_SECONDS)


class SplitCell:
    """An unfinished cell whose batches run on several workers at once."""

    def __init__(self, progress: Progress, target: Trials, seconds_per_trial: float) -> None:
        self.progress, self.seconds_per_trial, self._target = progress, seconds_per_trial, target
        self.workers: set[str] = set()  # These have prepared the cell, so they can run more of it at no cost.
        self._upcoming = progress.upcoming(target)
        self._issued, self._wanted = progress.tallies[0].trials, progress.trials_wanted(target)
        self._arrived: dict[int, tuple[list[Batch], list[Tallies]]] = {}  # The key is the first batch.

    @property
    def seconds_left(self) -> float:
        """The work that is probably still needed and has not been handed out."""
        trials = max(self._wanted - self._issued, 0)
        if self._issued <= self.progress.tallies[0].trials:  # All have come back, and they were too few.
            trials = max(trials, 1)
        return trials * self.seconds_per_trial

    def issue(self, seconds: float) -> list[Batch]:
        """Hands out the next batches, enough for about this many seconds."""
        batches, goal = [], self._issued + min(seconds, self.seconds_left) / self.seconds_per_trial
        for batch in self._upcoming:
            batches.append(batch)
            self._issued += batch.trials
            if self._issued >= goal:
                break
        return batches

    def absorb(self, batches: list[Batch], drawn: Drawn) -> None:
        self.seconds_per_trial = max(drawn.seconds, 1e-6) / sum(batch.trials for batch in batches)
        self._arrived[batches[0].number] = batches, drawn.tallies
        while self.progress.batches in self._arrived:
            self.progress = self.progress.absorb_range(
                *self._arrived.pop(self.progress.batches), self._target
            )
            if self.progress.is_finished(self._target):
                break
        self._wanted = self.progress.trials_wanted(self._target)


@dataclass(frozen=True)
class _Shard:
    worker: str
    positions: list[int]
    batches: list[Batch] | None = None  # A range of a split cell has these, and a bundle has none.


class Scheduler:
    """Records every row in ``writer``, and calls ``on_finish`` for each cell that needs no more work."""

    def __init__(
        self, workers: Workers, writer: Writer, grid: Grid, deadline: float, on_finish: Callable[[], None]
    ) -> None:
        self._workers, self._writer, self._deadline, self._on_finish = workers, writer, deadline, on_finish
        self._target = grid.study.trials
        self._grid = workers.share(grid)
        self._arm_sets: Mapping[str, ArmSet] = writer.arm_sets
        self._shared: dict[str, Any] = {}
        self._progress = writer.values("progress").copy()
        self._seconds_per_trial: dict[int, float] = {}  # This is measured when a cell comes back unfinished.
        self._queue: deque[int] = deque()
        self._split: dict[int, SplitCell] = {}
        self._running: dict[Future[Any], _Shard] = {}
        self._bundle = 8  # This first guess is soon replaced by the size that fits into a shard.
        self.shards = 0  # This counts the shards that have come back.

    def run(self, positions: Iterable[int]) -> None:
        """Runs until these cells are finished or the deadline has passed."""
        # A cell that kills its worker takes others with it. Running each suspect alone tells them apart.
        for suspect in self._run(positions):
            if self._run([suspect]):
                self._record(suspect, _KILLER)

    def _run(self, positions: Iterable[int]) -> set[int]:
        """Returns the cells of the shards whose workers were killed."""
        self._queue, self._split, self._running = deque(positions), {}, {}
        suspects: set[int] = set()
        while self._queue or self._split or self._awaited():
            # The deadline counts only once a shard has come back, so that every run makes progress.
            overtime = time.monotonic() - self._deadline if self.shards else -math.inf
            if overtime < 0:
                self._fill()
            elif overtime > _DRAIN_SECONDS or not self._awaited():
                break
            for future in self._workers.wait(self._running):
                shard = self._running.pop(future)
                if not self._is_wanted(shard):
                    continue
                if isinstance(future.exception(), KilledWorker):
                    suspects.update(shard.positions)
                    self._split.pop(shard.positions[0], None)
                elif shard.batches:
                    self._receive_range(shard.positions[0], shard.batches, future.result())
                else:
                    self._receive_bundle(shard.positions, future.result())
                self.shards += 1
        return suspects

    def _is_wanted(self, shard: _Shard) -> bool:
        return not shard.batches or shard.positions[0] in self._split

    def _awaited(self) -> bool:
        return any(map(self._is_wanted, self._running.values()))

    def _fill(self) -> None:
        """Gives each worker as many shards as it has free places, beginning with the least busy ones."""
        places = _SHARDS_PER_THREAD * sum(self._workers.threads.values())
        busy = Counter(shard.worker for shard in self._running.values())
        free = [
            (place / threads, worker)
            for worker, threads in self._workers.threads.items()
            for place in range(busy[worker], _SHARDS_PER_THREAD * threads)
        ]
        bundles = sum(not shard.batches for shard in self._running.values())
        scarce = len(self._queue) + len(self._split) + bundles < places
        if scarce:
            self._split_begun_cells()
        time_left = max(self._deadline - time.monotonic(), _SHORTEST_SHARD_SECONDS)
        seconds = min(shard_seconds(sum(self._workers.threads.values())), time_left)
        for _, worker in sorted(free):
            if self._queue:
                # With workers to spare, a heavy cell should come back soon to be split.
                self._send_bundle(worker, places, _SHORTEST_SHARD_SECONDS if scarce else seconds)
            elif not self._send_range(worker, places, seconds):
                break

    def _split_begun_cells(self) -> None:
        for position in [one for one in self._queue if one in self._seconds_per_trial]:
            self._queue.remove(position)
            progress = Progress.from_json(self._progress[position])
            self._split[position] = SplitCell(progress, self._target, self._seconds_per_trial[position])

    def _send_bundle(self, worker: str, places: int, seconds: float) -> None:
        size = min(self._bundle, math.ceil(len(self._queue) / places))
        positions: list[int] = []
        cells: list[tuple[Key, str]] = []
        arm_set = self._writer.key(self._queue[0])[0]
        while len(cells) < size and (key := self._writer.key(self._queue[0]))[0] == arm_set:
            positions.append(self._queue.popleft())
            cells.append((key, self._progress[positions[-1]]))
        self._send(_Shard(worker, positions), partial(advance_cells, cells=cells, seconds=seconds))

    def _send_range(self, worker: str, places: int, seconds: float) -> bool:
        """Returns False if no split cell has work to hand out."""
        cells = {position: cell for position, cell in self._split.items() if cell.seconds_left}
        if not cells:
            return False
        # Prefer a cell that this worker has prepared, and then the one that has the fewest workers.
        position = max(cells, key=lambda one: (worker in cells[one].workers, -len(cells[one].workers)))
        cell = cells[position]
        # Shards shrink towards the end, so that all workers finish together.
        share = sum(one.seconds_left for one in cells.values()) / places
        batches = cell.issue(min(max(share, _SHORTEST_SHARD_SECONDS), seconds))
        cell.workers.add(worker)
        work = partial(draw_batches, key=self._writer.key(position), batches=batches)
        self._send(_Shard(worker, [position], batches), work)
        return True

    def _send(self, shard: _Shard, work: Callable[[Grid, ArmSet], Any]) -> None:
        label = self._writer.key(shard.positions[0])[0]
        if label not in self._shared:
            self._shared[label] = self._workers.share(self._arm_sets[label])
        self._running[self._workers.submit(work, self._grid, self._shared[label], on=shard.worker)] = shard

    def _receive_bundle(self, positions: list[int], outcomes: list[Outcome]) -> None:
        self._queue.extendleft(reversed(positions[len(outcomes) :]))
        self._bundle = min(4 * len(outcomes), _LARGEST_BUNDLE)
        for position, (row, seconds_per_trial) in zip(positions, outcomes, strict=False):
            self._record(position, row)
            if row["status"] == "pending":
                self._seconds_per_trial[position] = max(seconds_per_trial, 1e-12)
                self._queue.appendleft(position)

    def _receive_range(self, position: int, batches: list[Batch], drawn: Drawn | Row) -> None:
        if isinstance(drawn, Drawn):
            self._split[position].absorb(batches, drawn)
            self._record(position, progress_row(self._split[position].progress, self._target))
        else:
            self._record(position, drawn)

    def _record(self, position: int, row: Row) -> None:
        self._writer.record(position, row)
        if row["status"] == "pending":
            self._progress[position] = row["progress"]
        else:
            self._split.pop(position, None)
            self._seconds_per_trial.pop(position, None)
            self._on_finish()
