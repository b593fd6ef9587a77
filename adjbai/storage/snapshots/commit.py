"""Writing a new snapshot atomically.

Each array is one chunk, and zarr can spell that chunk's key in two ways: ``c/0/0`` or ``c.0.0``. The root
holds the metadata of all arrays, so it decides which spelling counts. A commit writes each chunk that has
changed under its other spelling and then replaces the root. Until that one write, readers see the old
snapshot whole. The old chunks stay, both for lazy readers and as a snapshot to fall back on.
"""

from collections.abc import Mapping

import xarray as xr

from adjbai.storage.access.location import Location, StoreError
from adjbai.storage.access.lock import Lock
from adjbai.storage.schema import FORMAT_ATTRIBUTE, FORMAT_VERSION, RESULTS
from adjbai.storage.snapshots.encoding import encode
from adjbai.storage.snapshots.root import (
    ROOT,
    ROOT_COPIES,
    UNFINISHED,
    Node,
    Root,
    chunk_key,
    digest,
    read_root,
    separator_of,
)


class Committer:
    """Commits to a store whose lock is held."""

    def __init__(self, location: Location, lock: Lock) -> None:
        self._location, self._lock = location, lock
        self._documents: dict[str, bytes] | None = None  # as they are in the store, once that is known

    def commit(self, changed: Mapping[str, xr.Dataset]) -> None:
        """Replaces these groups. The other groups stay as they are."""
        # The root is read each time, since an interrupt may have hidden whether the last commit took effect.
        stored = read_root(self._lock.destination)
        if stored is None and self._documents is not None:
            raise StoreError(f"the store {self._location} was deleted during the run")
        old = stored or Root({}, {}, 0)
        root, chunks = _next_snapshot(old, changed)
        with self._location.explaining("write"):
            self._lock.confirm()
            if stored is None:
                self._lock.destination.write({UNFINISHED: b""})
            self._lock.destination.write(chunks)
        self.make_current(root)
        # A swept option may be renamed as a study grows. Tools that skip the root would see the old one.
        with self._location.explaining("write"):
            for path in old.nodes.keys() - root.nodes.keys():
                self._lock.destination.remove(f"{path}/{ROOT}")

    def make_current(self, root: Root) -> None:
        """Makes the store show a snapshot whose chunks are in place."""
        text, documents, destination = root.to_bytes(), root.documents, self._lock.destination
        with self._location.explaining("write"):
            self._lock.confirm()
            destination.write({ROOT_COPIES[root.number % 2]: text})
            destination.write({ROOT: text})
            if self._documents is None:
                destination.remove(UNFINISHED)
                self._documents = destination.read(documents)
            # A document counts as unknown while it is being written, in case of an interrupt.
            outdated = {key: new for key, new in documents.items() if self._documents.get(key) != new}
            self._documents = {key: new for key, new in documents.items() if key not in outdated}
            destination.write(outdated)
            self._documents = documents
            self._lock.publish()


def _next_snapshot(old: Root, changed: Mapping[str, xr.Dataset]) -> tuple[Root, dict[str, bytes]]:
    """The new root, and those of its chunks that the store does not hold yet, by key."""
    nodes = {path: node for path, node in old.nodes.items() if _group_of(path, node) not in changed}
    digests = {key: one for key, one in old.digests.items() if key.rpartition("/c")[0] in nodes}
    chunks = {}
    for group, dataset in changed.items():
        if group == RESULTS:
            dataset = dataset.assign_attrs({FORMAT_ATTRIBUTE: FORMAT_VERSION})
        encoded = encode(dataset, group)
        nodes |= encoded.nodes
        for path, content in encoded.chunks.items():
            new_digest, held = digest(content), old.nodes.get(path)
            is_unchanged = held is not None and old.digests.get(chunk_key(path, held)) == new_digest
            if held is not None:
                separator = separator_of(held) if is_unchanged else {"/": ".", ".": "/"}[separator_of(held)]
                nodes[path]["chunk_key_encoding"]["configuration"]["separator"] = separator
            key = chunk_key(path, nodes[path])
            digests[key] = new_digest
            if not is_unchanged:
                chunks[key] = content
    return Root(nodes, digests, old.number + 1), chunks


def _group_of(path: str, node: Node) -> str:
    return path if node["node_type"] == "group" else path.rpartition("/")[0]
