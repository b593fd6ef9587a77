"""How much memory a cell needs, and how many such cells the workers can run at once."""

from collections import Counter
from collections.abc import Mapping

from adjbai.core.study.grid import Grid
from adjbai.runtime.cluster.on_worker import Room
from adjbai.storage.schema import Key

LARGE_BYTES = 250_000_000  # A worker needs about this much to run any cell at all.
_SMOOTH_KINDS = ("ramp", "sinusoid")
_BYTES_PER_ROUND = 25  # The drift and two sorted copies have 8 bytes a round each, and a mask has 1.
_USABLE_SHARE = 0.8  # The rest of a machine's free memory is left for the driver and other programs.


def bytes_needed(grid: Grid, key: Key) -> int:
    """The peak of a worker that runs this cell. It is 0 unless a long smooth drift makes the cell large."""
    drift = _BYTES_PER_ROUND * key[1] * (grid.environments[key[4]].kind.name in _SMOOTH_KINDS)
    return LARGE_BYTES + drift if drift > LARGE_BYTES else 0


def threads_with_room(threads: Mapping[str, int], rooms: Mapping[str, Room], needed: int) -> dict[str, int]:
    """How many cells of ``needed`` bytes each worker may run. A worker with no room is left out.

    Workers without a limit share their host's memory in the order of ``rooms``. Each host may run at least
    one cell, since its free memory is only an estimate.
    """
    usable: dict[str, int] = {}
    taken: Counter[str] = Counter()
    for worker, (host, free, limit) in rooms.items():
        cells = limit // needed if limit else max(int(_USABLE_SHARE * free / needed), 1) - taken[host]
        if cells > 0:
            usable[worker] = min(cells, threads[worker])
            taken[host] += usable[worker]
    return usable
