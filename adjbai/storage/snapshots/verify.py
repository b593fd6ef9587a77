"""Checking a store, and falling back on an earlier snapshot if it is damaged."""

from contextlib import suppress

from adjbai.storage.access.location import Location
from adjbai.storage.access.lock import locked
from adjbai.storage.snapshots.commit import Committer
from adjbai.storage.snapshots.metadata import parse_copy, restore_metadata
from adjbai.storage.snapshots.root import ROOT_COPIES, DamagedStoreError
from adjbai.storage.snapshots.snapshot import Snapshot, read_snapshot


def last_whole_snapshot(location: Location) -> Snapshot | None:
    """The newer of the last two snapshots whose chunks all match its copy of the root."""
    with location.explaining("read"):
        roots = [parse_copy(text, location) for text in location.read(ROOT_COPIES).values()]
        for root in sorted(filter(None, roots), key=lambda root: -root.number):
            with suppress(DamagedStoreError):
                return Snapshot(location, root, location.read(root.digests))
    return None


def fall_back(location: Location) -> Snapshot:
    """Makes the last whole snapshot current, which may be so already, and restores its metadata."""
    with locked(location) as held:
        try:
            snapshot = read_snapshot(location)
        except DamagedStoreError:
            if (earlier := last_whole_snapshot(location)) is None:
                raise
            snapshot = earlier
            Committer(location, held).make_current(snapshot.root)
        restore_metadata(location, snapshot.root)
        return snapshot
