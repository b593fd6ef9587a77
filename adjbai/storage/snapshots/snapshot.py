"""Reading one whole snapshot of a store, checked against its digests."""

import xarray as xr

from adjbai.core.errors import InputError
from adjbai.storage.access.location import Location, StoreError
from adjbai.storage.groups import coordinates
from adjbai.storage.snapshots import migration
from adjbai.storage.snapshots.encoding import decode
from adjbai.storage.snapshots.root import ROOT, DamagedStoreError, Root, digest, read_root

_READ_ATTEMPTS = 20  # A reader that is always slower than the writer must not try for ever.


class Snapshot:
    """All the chunks of one commit, in memory. Raises ``DamagedStoreError`` unless they match the root."""

    def __init__(self, location: Location, root: Root, chunks: dict[str, bytes]) -> None:
        self.location, self.root, self._chunks = location, root, chunks
        self._decoded: dict[str, xr.Dataset] = {}
        faults = [
            f"{key} {'does not match its digest' if key in chunks else 'is missing'}"
            for key, expected in root.digests.items()
            if key not in chunks or (expected and digest(chunks[key]) != expected)
        ]
        if faults:
            raise DamagedStoreError(location, faults)
        self.groups = {path.rpartition("/")[0] for path in root.arrays}
        if root.format == 1:
            stored = {group: self._decode(group) for group in self.groups}
            self._decoded = migration.from_format_1(stored, location)

    def __contains__(self, group: str) -> bool:
        return group in self.groups

    def __getitem__(self, group: str) -> xr.Dataset:
        """The group, with every variable that the schema declares for it, and the swept options."""
        if group not in self._decoded:
            self._decoded[group] = self._decode(group)
        dataset = coordinates.as_read(migration.completed(self._decoded[group], group), group)
        dataset.encoding["source"] = str(self.location)
        return dataset

    def _decode(self, group: str) -> xr.Dataset:
        try:
            return decode(self.root, self._chunks, group)
        except (ValueError, RuntimeError) as error:  # only in format 1 can damage pass the digests
            fault = f"a chunk of {group or 'the results'} cannot be decoded ({error})"
            raise DamagedStoreError(self.location, [fault]) from error


def read_snapshot(location: Location) -> Snapshot:
    """Reads again if a commit came in between, since the commit after it would overwrite the chunks."""
    for _ in range(_READ_ATTEMPTS):
        if (root := read_root(location)) is None:
            raise InputError(f"there is no store at {location}")
        with location.explaining("read"):
            version = location.version(ROOT)  # the roots of format 1 have no number to tell them apart
            chunks = location.read(root.digests)
            if read_root(location) == root and location.version(ROOT) == version:
                return Snapshot(location, root, chunks)
    raise StoreError(f"{location} changed during each of {_READ_ATTEMPTS} attempts to read it; try again")
