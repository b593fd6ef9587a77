"""How a worker tells the driver which cell is holding up a shard."""

import pickle
import sys
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, NamedTuple

from distributed import get_worker, secede

from adjbai.core.study.grid import Grid
from adjbai.runtime.scheduling.memory import bytes_needed
from adjbai.runtime.time_limit import in_thread
from adjbai.storage.schema import Key

# With Python's usual 5 ms, an endless loop would delay each NumPy call of another thread by that much.
_SWITCH_SECONDS = 1e-4


class Watch(NamedTuple):
    topic: str  # The driver listens to Dask's events under this name.
    shard: int
    seconds: float  # A shard that takes longer than this is late.


def plug_ins(grid: Grid, key: Key) -> tuple[str, ...]:
    """The names of the user's own code in a cell. Unlike the built-in parts, it might never end."""
    names = grid.algorithms[key[3]].name, grid.environments[key[4]].kind.name
    return tuple(name for name in names if ":" in name)


def can_be_set_aside(grid: Grid, key: Key) -> bool:
    """A large cell keeps its place however late it is, since the next would not fit in memory beside it."""
    return bool(plug_ins(grid, key)) and not bytes_needed(grid, key)


def watched(work: Callable[..., Any], watch: Watch, grid: Grid, *arguments: Any) -> Any:
    """Returns ``work(grid, *arguments, on_cell=...)``, which calls ``on_cell`` as it begins each cell.

    A late shard sends an event with its number and the updates of its earlier cells, and goes on running.
    If its current cell can be set aside, the worker takes other shards meanwhile.
    """
    begun: list[tuple[Key, list[Any], int]] = []

    def on_cell(key: Key, updates: list[Any]) -> None:
        begun.append((key, updates, len(updates)))

    result = in_thread(lambda: work(grid, *arguments, on_cell=on_cell))
    if wait([result], watch.seconds).not_done and begun:
        key, updates, earlier = begun[-1]
        get_worker().log_event(watch.topic, [watch.shard, pickle.dumps(updates[:earlier])])
        if can_be_set_aside(grid, key):
            sys.setswitchinterval(_SWITCH_SECONDS)
            secede()
    return result.result()
