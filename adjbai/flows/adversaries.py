"""The part of the ``study`` flow that runs the adversary's searches."""

from adjbai.core.simulation.attacks import as_stored
from adjbai.core.study.grid import Grid
from adjbai.flows.progress import RunProgress
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.scheduling.searches import Search, recall
from adjbai.runtime.scheduling.shards import failure_values
from adjbai.storage.writer import Writer
from adjbai.tasks import stages


def run_searches(
    searches: list[Search], grid: Grid, writer: Writer, workers: Workers, progress: RunProgress
) -> list[int]:
    """Returns the positions of the cells that can now run. A search that fails ends only its own row."""
    arm_sets = writer.arm_sets
    ready, waiting = [], []
    for search in searches:
        cell = grid.cell(arm_sets[search.key[0]], *search.key)
        if recall(writer, grid, search, cell):
            ready += search.positions
        else:
            waiting.append((search, cell))
    if not waiting:
        return ready

    def on_end(number: int, future: stages.Searching) -> None:
        search, cell = waiting[number]
        if error := future.exception():
            values = failure_values(error)
            progress.advance(len(search.positions))
        else:
            values = {"search": as_stored(cell, future.result())}
            grid.keep_attacks(search.key, future.result())
            ready.extend(search.positions)
        for position in search.positions:
            writer.record(position, values)

    progress.activity = f"adversary's searches, {len(waiting):,} in all"
    stages.search_for_attacks([cell for _, cell in waiting], workers, on_end)
    return sorted(ready)
