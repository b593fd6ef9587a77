"""Shares cells out among the workers in shards, which are pieces of work that take a few seconds.

Every cell first gets a short look, which finishes it if it is cheap and otherwise shows what it will cost.
The dear cells follow, from the cheapest up.

While cells are plentiful, a shard is a bundle of whole cells, which the worker runs until the time is up.
Once there are too few cells to keep the workers busy, each unfinished cell is split into ranges of its
batches of trials. Their tallies are absorbed in order and those past the stopping point are dropped, so a
result never depends on the schedule.

When a shard is late, the rest of its bundle is handed out again. If its cell has a plug-in, it may be stuck.
It then goes on beside its worker's other shards, and cells with that plug-in wait until the others are done.
"""

import math
import pickle
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from distributed import KilledWorker

from adjbai.core.algorithms.catalogue import parts_of
from adjbai.core.simulation.progress import Batch, Progress
from adjbai.core.study.grid import Grid
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.scheduling.arm_set_groups import small_groups
from adjbai.runtime.scheduling.memory import bytes_needed, threads_with_room
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.shards import (
    NO_COST,
    CellUpdate,
    Cost,
    Drawn,
    advance_cells,
    draw_batches,
    progress_values,
)
from adjbai.runtime.scheduling.split_cell import SplitCell
from adjbai.runtime.scheduling.watch import Watch, can_be_set_aside, plug_ins, watched
from adjbai.runtime.time_limit import GRACE_SECONDS, TimeLimitReached
from adjbai.storage.schema import CellValues, Key
from adjbai.storage.writer import Writer

SHARD_SECONDS = 1.5  # Progress is saved often, and yet sending shards takes little of the driver's time.
_SHORTEST_SHARD_SECONDS = 0.2  # Sending a shorter shard would cost a noticeable share of its time.
_LONGEST_SHARD_SECONDS = GRACE_SECONDS  # A longer shard could not end within the grace after a time limit.
_SHARDS_PER_SECOND = 150  # One driver handles this many with ease; see docs/performance.md.
_SHARDS_PER_THREAD = 2  # One runs and one waits, so that no worker idles while a result travels.
_FIRST_BUNDLE = 8  # This many cells are sent until one shard has shown how many fit into its time.
_BUNDLE_GROWTH = 4  # A bundle has this many times the cells that the last one ran, in case they are cheaper.
_LARGEST_BUNDLE = 2000  # This bounds the size of a message, and the driver's pause while it records one.
_SAMPLED = 32  # So many cells of all kinds go first, and show what the others will cost.
# A look at a dear cell may save nothing. So under a time limit, such cells wait only for this share of it.
_SHARE_FOR_LOOKS = 0.25
_LATE_SECONDS = 3.0  # A shard is late this long after its time is up. Each late plug-in doubles the wait.


def shard_seconds(threads: int) -> float:
    """Shards are longer on a large cluster to spare the driver, but never so long that a kill loses much."""
    return min(max(SHARD_SECONDS, threads / _SHARDS_PER_SECOND), _LONGEST_SHARD_SECONDS)


@dataclass
class _Shard:
    worker: str
    positions: list[int]
    batches: list[Batch] | None = None  # A range of a split cell has these, and a bundle has none.
    number: int = 0
    seconds: float = 0.0
    patience: float = 0.0
    late_since: float = 0.0  # Once the shard is late, its last cell has been running at least since then.
    skipped: int = 0  # This many cells of a late shard had ended before the one that holds it up.
    is_set_aside: bool = False  # Such a shard takes no place on its worker.


class Scheduler:
    """Records results in ``writer`` and costs in ``outlook``. It calls ``on_finish`` as each cell ends."""

    def __init__(
        self, workers: Workers, writer: Writer, grid: Grid, outlook: Outlook, on_finish: Callable[[], None]
    ) -> None:
        self._outlook = outlook
        self.unsampled: set[int] = set()  # These cells of the sample have not come back yet.
        self._workers, self._writer, self._grid, self._on_finish = workers, writer, grid, on_finish
        self._target, self._deadline = grid.study.trials, workers.deadline
        self._looks_end = time.monotonic() + _SHARE_FOR_LOOKS * (self._deadline - time.monotonic())
        self._groups = list(small_groups(writer.arm_sets.items()))
        self._group_of = {label: number for number, group in enumerate(self._groups) for label in group}
        self._progress = writer.values("progress").copy()
        self._seconds_per_trial: dict[int, float] = {}  # This is measured when a cell comes back unfinished.
        self._choices: dict[int, bytes] = {}  # These come back with it, and spare the next worker their time.
        self._queue: deque[int] = deque()
        self._dear: list[int] = []  # These wait until every cell has been handed out for its first look.
        self._postponed: list[int] = []
        self._split: dict[int, SplitCell] = {}
        self._running: dict[Future[Any], _Shard] = {}
        self._late: deque[tuple[int, bytes]] = deque()  # These are the events of ``watched``.
        self._topic = workers.listen(lambda *event: self._late.append(event))
        self._patience, self._sent = _LATE_SECONDS, 0
        self._bundle, self._has_progressed = _FIRST_BUNDLE, False
        self.shards = 0  # This counts the shards that have come back.

    def run(self, positions: Iterable[int]) -> None:
        """Runs until these cells are finished or the deadline has passed."""
        small: list[int] = []
        large: list[int] = []  # These run apart.
        for position in self._in_order(list(positions)):
            (large if self._bytes_needed(position) else small).append(position)
        with suppress(TimeLimitReached):
            self._run_and_find_killers(small)
            self._run_and_find_killers(list(filter(self._fits, large)))

    def _in_order(self, positions: list[int]) -> list[int]:
        """The sample goes first. Within it and after it, the kinds of cell that tend to be cheap do."""
        wanted = set(positions)
        self.unsampled = set(islice(filter(wanted.__contains__, self._outlook.sample()), _SAMPLED))
        is_adaptive = {label: parts_of(one) is None for label, one in self._grid.algorithms.items()}

        def turn(position: int) -> tuple[bool, bool, bool]:
            key = self._writer.key(position)
            return position not in self.unsampled, bool(plug_ins(self._grid, key)), is_adaptive[key[3]]

        return sorted(positions, key=turn)

    def late_cells(self) -> dict[int, float]:
        """The cells that are holding up a shard, and for how many seconds at least. The oldest is first."""
        now = time.monotonic()
        late: dict[int, float] = {}
        for shard in self._running.values():
            if shard.late_since and self._is_wanted(shard):
                late.setdefault(shard.positions[0], now - shard.late_since)
        return late

    def _bytes_needed(self, position: int) -> int:
        return bytes_needed(self._grid, self._writer.key(position))

    def _fits(self, position: int) -> bool:
        """If the cell would pass the memory limit of every worker, this records its failure."""
        self._workers.await_first()
        needed = self._bytes_needed(position)
        limit = max(room.limit or math.inf for room in self._workers.rooms.values())
        if needed > limit:
            note = f"it needs {needed / 1e9:.2g} GB of memory, and the workers' limit is {limit / 1e9:.2g} GB"
            self._record(position, {"status": "failed", "note": note})
        return needed <= limit

    def _run_and_find_killers(self, positions: list[int]) -> None:
        # A cell that kills its worker takes others with it. Running each suspect alone tells them apart.
        for suspect in self._run(positions):
            if death := self._run([suspect]).get(suspect):
                note = f"it killed each worker that ran it; {self._workers.cause_of(death)}"
                self._record(suspect, {"status": "failed", "note": note})

    def _run(self, positions: list[int]) -> dict[int, KilledWorker]:
        """Returns the cells of the shards whose workers were killed."""
        if not positions or self._is_overtime():
            return {}
        self._queue, self._dear, self._postponed, self._split, self._running = (
            deque(positions),
            [],
            [],
            {},
            {},
        )
        # These are shared anew, since Dask gives up for good on a value if workers die while they load it.
        self._shared_grid = self._workers.share(self._grid)
        self._shared_groups: dict[int, Any] = {}
        needed = max(map(self._bytes_needed, positions))
        suspects: dict[int, KilledWorker] = {}
        while self._queue or self._dear or self._postponed or self._split or self._awaited():
            if not self._is_overtime():
                self._fill(needed)
            elif all(shard.is_set_aside for shard in self._awaited()):
                break
            done = self._workers.wait(self._running)
            while self._late:
                self._note_late(*self._late.popleft())
            for future in done:
                shard = self._running.pop(future)
                if not self._is_wanted(shard):
                    continue
                if isinstance(death := future.exception(), KilledWorker):
                    suspects |= dict.fromkeys(shard.positions, death)
                    self._split.pop(shard.positions[0], None)
                elif shard.batches:
                    self._receive_range(shard.positions[0], shard.batches, future.result())
                else:
                    self._receive_bundle(shard.positions, future.result()[shard.skipped :])
                self.shards += 1
        return suspects

    def _is_wanted(self, shard: _Shard) -> bool:
        return not shard.batches or shard.positions[0] in self._split

    def _awaited(self) -> list[_Shard]:
        return list(filter(self._is_wanted, self._running.values()))

    def _is_overtime(self) -> bool:
        """Until some progress has been saved, the grace after the deadline is used too."""
        return self._has_progressed and time.monotonic() > self._deadline

    def _note_late(self, number: int, earlier: bytes) -> None:
        """Leaves a late shard with only the cell that it is running."""
        shard = next((one for one in self._running.values() if one.number == number), None)
        if shard is None or shard.late_since:
            return
        updates = pickle.loads(earlier)
        shard.skipped, shard.late_since = len(updates), time.monotonic() - shard.seconds - shard.patience
        position = shard.positions.pop(shard.skipped)
        if shard.positions:
            self._receive_bundle(shard.positions, updates)
        shard.positions = [position]
        if can_be_set_aside(self._grid, self._writer.key(position)):
            shard.is_set_aside, doubted = True, self._plug_ins(position)
            # The longer wait keeps a plug-in that is only slow from piling up threads on the workers.
            self._patience = max(self._patience, 2 * shard.patience)
            self._postponed += [one for one in self._queue if self._plug_ins(one) == doubted]
            self._queue = deque(one for one in self._queue if self._plug_ins(one) != doubted)

    def _plug_ins(self, position: int) -> tuple[str, ...]:
        return plug_ins(self._grid, self._writer.key(position))

    def _fill(self, needed: int) -> None:
        """Gives each worker as many shards as it has free places, beginning with the least busy ones."""
        usable, shards_per_thread = self._workers.threads, _SHARDS_PER_THREAD
        if needed and (fitting := threads_with_room(usable, self._workers.rooms, needed)) != usable:
            # Dask would move a waiting shard to an idle worker, which has no room for it.
            usable, shards_per_thread = fitting or usable, 1
        places = shards_per_thread * sum(usable.values())
        active = [shard for shard in self._running.values() if not shard.is_set_aside]
        if not self._queue or time.monotonic() > self._looks_end:
            self._dear.sort(key=lambda position: -self._outlook.cost_of(position).left)
            self._queue.extendleft(self._dear)
            self._dear = []
        if not (self._queue or active or any(cell.seconds_left for cell in self._split.values())):
            self._queue, self._postponed = deque(self._postponed), []
        busy = Counter(shard.worker for shard in active)
        free = [
            (place / threads, worker)
            for worker, threads in usable.items()
            for place in range(busy[worker], shards_per_thread * threads)
        ]
        bundles = sum(not shard.batches for shard in active)
        scarce = len(self._queue) + len(self._dear) + len(self._split) + bundles < places
        if scarce:
            self._split_begun_cells()
        time_left = max(self._deadline - time.monotonic(), _SHORTEST_SHARD_SECONDS)
        seconds = min(shard_seconds(sum(usable.values())), time_left)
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
        cells: list[tuple[Key, str, bytes]] = []
        group = self._group_of[self._writer.key(self._queue[0])[0]]
        while len(cells) < size and self._group_of[(key := self._writer.key(self._queue[0]))[0]] == group:
            positions.append(self._queue.popleft())
            cells.append((key, self._progress[positions[-1]], self._choices.get(positions[-1], b"")))
        self._send(_Shard(worker, positions), partial(advance_cells, cells=cells, seconds=seconds), seconds)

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
        key, choice = self._writer.key(position), self._choices[position]
        work = partial(draw_batches, key=key, choice=choice, batches=batches)
        self._send(_Shard(worker, [position], batches), work, seconds)
        return True

    def _send(self, shard: _Shard, work: Callable[..., Any], seconds: float) -> None:
        group = self._group_of[self._writer.key(shard.positions[0])[0]]
        if group not in self._shared_groups:
            self._shared_groups[group] = self._workers.share(self._groups[group])
        self._sent += 1
        shard.number, shard.seconds, shard.patience = self._sent, seconds, self._patience
        # A cell that is slow to prepare may take its time twice over.
        task = partial(watched, work, Watch(self._topic, shard.number, 2 * seconds + shard.patience))
        future = self._workers.submit(task, self._shared_grid, self._shared_groups[group], on=shard.worker)
        self._running[future] = shard

    def _receive_bundle(self, positions: list[int], updates: list[CellUpdate]) -> None:
        self._queue.extendleft(reversed(positions[len(updates) :]))
        self._bundle = min(_BUNDLE_GROWTH * max(len(updates), 1), _LARGEST_BUNDLE)
        for position, update in zip(positions, updates, strict=False):
            if update.warning:
                warnings.warn(update.warning, stacklevel=1)
            self._record(position, update.values, update.cost)
            if update.values["status"] == "pending":
                is_first_look = position not in self._choices
                self._choices[position] = update.choice
                if update.seconds_per_trial:
                    self._seconds_per_trial[position] = update.seconds_per_trial
                if is_first_look and update.cost.left > SHARD_SECONDS:
                    self._dear.append(position)
                else:
                    self._queue.appendleft(position)

    def _receive_range(self, position: int, batches: list[Batch], drawn: Drawn | CellValues) -> None:
        if isinstance(drawn, Drawn):
            cell = self._split[position]
            cell.absorb(batches, drawn)
            cost = cell.cost(drawn.seconds, self._outlook.cost_of(position))
            self._record(position, progress_values(cell.progress, self._target), cost)
        else:
            self._record(position, drawn)

    def _record(self, position: int, values: CellValues, cost: Cost = NO_COST) -> None:
        self._writer.record(position, values)
        self._outlook.note(position, cost)
        self.unsampled.discard(position)
        self._has_progressed |= values["status"] != "pending" or "progress" in values
        if values["status"] == "pending":
            self._progress[position] = values.get("progress", self._progress[position])
        else:
            self._split.pop(position, None)
            self._seconds_per_trial.pop(position, None)
            self._choices.pop(position, None)
            self._on_finish()
