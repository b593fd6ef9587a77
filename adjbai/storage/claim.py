"""The right to write a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from adjbai.storage.access.location import Location
from adjbai.storage.access.lock import Lock, locked
from adjbai.storage.meanings import Meanings, merged_meanings
from adjbai.storage.snapshots.root import read_root


class Claim(NamedTuple):
    location: Location
    lock: Lock
    meanings: Meanings  # of the store's labels and the study's


@contextmanager
def claim_store(location: Location, meanings: Meanings) -> Iterator[Claim]:
    """Refuses a store that is being written, or in which one of these labels means something else."""
    read_root(location)  # before a lock file is put among someone else's files
    with locked(location) as held:
        yield Claim(location, held, merged_meanings(location, meanings))
