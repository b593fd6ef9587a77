"""Checking a store, and falling back on an earlier snapshot if it is damaged."""

from contextlib import suppress

from adjbai.storage.access.location import Location
from adjbai.storage.access.lock import locked
from adjbai.storage.snapshots.commit import Committer
from adjbai.storage.snapshots.root import ROOT_COPIES, DamagedStoreError, parse_root
from adjbai.storage.snapshots.snapshot import Snapshot, read_snapshot


def last_whole_snapshot(location: Location) -> Snapshot | None:
    """The newer of the last two snapshots whose chunks all match its copy of the root."""
    with location.explaining("read"):
        roots = [parse_root(text, location) for text in location.read(ROOT_COPIES).values()]
        for root in sorted(filter(None, roots), key=lambda root: -root.number):
            with suppress(DamagedStoreError):
                return Snapshot(location, root, location.read(root.digests))
    return None


def fall_back(location: Location) -> Snapshot:
    """Makes the last whole snapshot current, unless the current one is whole. Returns the current one."""
    with locked(location) as held:
        try:
            return read_snapshot(location)  # someone may have restored it before the lock was ours
        except DamagedStoreError:
            if (snapshot := last_whole_snapshot(location)) is None:
                raise
        Committer(location, held).make_current(snapshot.root)
        return snapshot
