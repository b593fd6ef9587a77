"""A store's contents, committed every few seconds while they change."""

import time

from adjbai.storage.claim import Claim
from adjbai.storage.contents import Contents
from adjbai.storage.groups import coordinates
from adjbai.storage.schema import FORMAT_VERSION
from adjbai.storage.snapshots.commit import Committer

_COMMIT_SECONDS = 4.0  # A killed run loses about this much work.
_LARGEST_COMMIT_SHARE = 0.2  # Commits take no more of the driver's time, or the workers would wait for it.


class Writer(Contents):
    def __init__(self, claim: Claim) -> None:
        super().__init__(claim.location)
        self._require_writable()
        self._committer = Committer(claim.location, claim.lock)
        # A store of an older format is migrated by writing every group in the first commit.
        is_up_to_date = self._snapshot is not None and self._snapshot.root.format == FORMAT_VERSION
        self._committed = self._groups if is_up_to_date else {}
        self._next_commit = time.monotonic() + _COMMIT_SECONDS

    def commit(self) -> None:
        """Writes nothing if nothing has changed."""
        start = time.monotonic()
        groups = self._current()
        changed = {name: one for name, one in groups.items() if one is not self._committed.get(name)}
        if changed:
            self._committer.commit({name: coordinates.as_written(one, name) for name, one in changed.items()})
            self._committed = groups
        self._next_commit = start + max(_COMMIT_SECONDS, (time.monotonic() - start) / _LARGEST_COMMIT_SHARE)

    def commit_if_due(self) -> None:
        if time.monotonic() >= self._next_commit:
            self.commit()
