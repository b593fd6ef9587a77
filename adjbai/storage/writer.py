"""A store's contents, committed every few seconds while they change."""

import time

from adjbai.storage.claim import Claim
from adjbai.storage.contents import Contents
from adjbai.storage.snapshot import Snapshots

_COMMIT_SECONDS = 4.0
_LARGEST_COMMIT_SHARE = 0.2  # of the driver's time


class Writer(Contents):
    def __init__(self, claim: Claim) -> None:
        super().__init__(claim.location)
        self._snapshots = Snapshots(claim.location, claim.lock)
        self._committed = self._groups
        self._next_commit = time.monotonic() + _COMMIT_SECONDS

    def commit(self) -> None:
        """Writes nothing if nothing has changed."""
        start = time.monotonic()
        groups = self._current()
        if groups is not self._committed:
            self._snapshots.commit(groups)
            self._committed = groups
        self._next_commit = start + max(_COMMIT_SECONDS, (time.monotonic() - start) / _LARGEST_COMMIT_SHARE)

    def commit_if_due(self) -> None:
        if time.monotonic() >= self._next_commit:
            self.commit()
