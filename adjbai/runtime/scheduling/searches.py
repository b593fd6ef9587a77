"""The adversary's searches that a study's cells wait for. They run in shards, and the store keeps them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from adjbai.core.adversary.search.state import Job, Result, SearchState
from adjbai.core.arm_set import ArmSet
from adjbai.core.simulation.attacks import as_stored, from_stored, needs_search
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.scheduler import shard_seconds
from adjbai.runtime.scheduling.shards import advance_search
from adjbai.storage.contents import Contents


class RowSearch:
    """The search of one row, as far as the store has it. ``positions`` are its cells that are to run."""

    def __init__(self, contents: Contents, grid: Grid, arm_set: ArmSet, positions: list[int]) -> None:
        self.positions, self._contents, self._grid = positions, contents, grid
        self._keys = [contents.key(position) for position in positions]
        self.cell = grid.cell(arm_set, *self._keys[0])
        self.budgets, self.seconds = [key[1] for key in self._keys], self.cell.environment.search_seconds
        # One cell of the row holds the state, and it may be one that is not to run.
        labels = {name: [label] for name, label in zip(DIMENSIONS, self._keys[0], strict=True)}
        row: list[int] = contents.positions(labels | {"T": contents.results["T"].values}).ravel().tolist()
        texts = contents.values("search")
        stored = ((one, state) for one in row if (state := from_stored(self.cell, texts[one])))
        self._holder, self.state = next(stored, (positions[0], SearchState()))

    def jobs(self) -> list[Job]:
        return self.state.jobs(self.budgets, self.seconds)

    def seconds_left(self) -> float:
        return self.state.seconds_left(self.budgets, self.seconds)

    def absorb(self, job: Job, result: Result) -> None:
        self.state.absorb(job, result)
        self._contents.record(self._holder, {"search": as_stored(self.cell, self.state)})

    def hand_over(self) -> None:
        """Gives the row's cells what the search has found so far."""
        for key in self._keys:
            self._grid.keep_findings(key, self.state.findings(key[1], self.seconds))


def sort_by_search(contents: Contents, grid: Grid, positions: list[int]) -> tuple[list[int], list[list[int]]]:
    """Returns the positions of the cells that need no search, and those of the others by row."""
    if not any(environment.search_seconds for environment in grid.environments.values()):
        return positions, []
    others, rows = [], defaultdict(list)
    for position in positions:
        key = contents.key(position)
        if needs_search(grid.algorithms[key[3]], grid.environments[key[4]]):
            rows[key[0], *key[2:]].append(position)
        else:
            others.append(position)
    return others, list(rows.values())


def run_searches(
    searches: list[RowSearch],
    workers: Workers,
    outlook: Outlook,
    on_failure: Callable[[RowSearch, BaseException], None],
) -> None:
    """Runs until every search has ended or the deadline has passed."""
    running: dict[Future[Any], tuple[RowSearch, Job]] = {}
    open_searches, shared = list(searches), {}

    def waiting_jobs() -> Iterator[tuple[RowSearch, Job]]:
        for search in list(open_searches):
            jobs = search.jobs()
            yield from ((search, job) for job in jobs if (search, job) not in running.values())
            if not jobs:
                open_searches.remove(search)

    # Until a shard has come back, the grace after the deadline is used too, to make some progress.
    has_progressed = False
    while open_searches:
        threads, time_left = max(sum(workers.threads.values()), 1), workers.deadline - time.monotonic()
        if time_left > 0 or not has_progressed:
            # One shard waits, so that no worker idles while a result travels.
            for _, (search, job) in zip(range(threads + 1 - len(running)), waiting_jobs(), strict=False):
                if search not in shared:
                    shared[search] = workers.share(search.cell)
                seconds = min(shard_seconds(threads), time_left)
                work = partial(advance_search, job=job, saved=search.state.saved(job), seconds=seconds)
                running[workers.submit(work, shared[search])] = search, job
        if not running:
            return
        for future in workers.wait(running):
            (search, job), has_progressed = running.pop(future), True
            if search not in open_searches:
                continue
            outlook.search_seconds -= search.seconds_left()
            if not (error := future.exception()):
                search.absorb(job, future.result())
                outlook.search_seconds += search.seconds_left()
            else:
                open_searches.remove(search)
                on_failure(search, error)
