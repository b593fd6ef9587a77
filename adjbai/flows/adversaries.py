"""The part of the ``study`` flow that runs the adversary's searches."""

from adjbai.flows.progress import RunProgress
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.searches import RowSearch
from adjbai.runtime.scheduling.shards import NO_COST, failure_values
from adjbai.runtime.time_limit import TimeLimitReached
from adjbai.storage.writer import Writer
from adjbai.tasks import stages


def search_rows(
    searches: list[RowSearch], writer: Writer, workers: Workers, outlook: Outlook, progress: RunProgress
) -> list[int]:
    """Returns the positions of the cells that can now run. A search that fails ends only its own row."""
    failed = []

    def on_failure(search: RowSearch, error: BaseException) -> None:
        failed.append(search)
        progress.advance(len(search.positions))
        for position in search.positions:
            writer.record(position, failure_values(error))
            outlook.note(position, NO_COST)

    if waiting := [search for search in searches if search.jobs()]:
        progress.activity = f"adversary's searches, {len(waiting):,} in all"
        stages.search_for_attacks(waiting, workers, outlook, on_failure)
    sound = [search for search in searches if search not in failed]
    if any(search.jobs() for search in sound):
        raise TimeLimitReached("the time limit came")
    for search in sound:
        search.hand_over()
    return sorted(position for search in sound for position in search.positions)
