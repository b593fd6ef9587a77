"""The right to write a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from adjbai.core.study.grid import Grid
from adjbai.storage.access.location import Location
from adjbai.storage.access.lock import Lock, locked
from adjbai.storage.meanings import agree
from adjbai.storage.schema import RESULTS
from adjbai.storage.snapshots.root import read_root
from adjbai.storage.snapshots.snapshot import read_snapshot


class Claim(NamedTuple):
    location: Location
    lock: Lock


@contextmanager
def claim_store(location: Location, grid: Grid | None = None) -> Iterator[Claim]:
    """Refuses a store that is being written, or whose results do not match this study."""
    read_root(location)  # before a lock file is put among someone else's files
    with locked(location) as held:
        if grid is not None and (root := read_root(location)):
            agree(grid, root.attributes, cache(lambda: read_snapshot(location)[RESULTS]), location)
        yield Claim(location, held)
