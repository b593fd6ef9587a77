"""Whole snapshots of a zarr store, written and read atomically.

Each array is one chunk, and zarr can spell that chunk's key in two ways: ``c/0/0`` or ``c.0.0``. The root
document holds the metadata of all arrays, so it decides which spelling counts. A commit writes the chunks
under the other spelling and then replaces the root. Until that one write, readers see the old snapshot whole.
The old chunks stay, because a lazy reader would take a missing chunk for an array of fill values.
"""

import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import xarray as xr
import zarr
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from adjbai.core.errors import InputError
from adjbai.storage.location import Location, StoreError
from adjbai.storage.lock import Lock
from adjbai.storage.root import ROOT, Root, read_root

_READ_ATTEMPTS = 20
# With a missing value declared, xarray reads text as Python strings. Otherwise it uses NumPy's StringDType,
# on which `where`, `idxmax` and `reindex` fail.
_TEXT_ATTRIBUTES = {"missing_value": "<missing>"}

Files = dict[str, bytes]


def read_snapshot(location: Location, groups: Collection[str]) -> dict[str, xr.Dataset]:
    """Those of the groups that exist, in memory and all from one commit."""
    for _ in range(_READ_ATTEMPTS):
        if read_root(location) is None:
            raise InputError(f"there is no store at {location}")
        with location.explaining("read"):
            version = location.version(ROOT)
            files = location.read([ROOT])
            root = json.loads(files[ROOT])
            chunks = {key: group for key, group in _chunks(root) if group in groups}
            try:
                files |= location.read(list(chunks))
            except FileNotFoundError as error:
                raise InputError(f"the store {location} is incomplete: {error}") from error
            if location.version(ROOT) == version and location.read([ROOT])[ROOT] == files[ROOT]:
                return {group: _decode(files, group, location) for group in set(chunks.values())}
    raise StoreError(f"{location} changed during each of {_READ_ATTEMPTS} attempts to read it; try again")


class _Encoded(NamedTuple):
    dataset: xr.Dataset
    documents: Files
    chunks: Files
    stored_with: set[str]  # the separators under which the store holds these chunks


class Snapshots:
    """Commits to a store whose lock is held."""

    def __init__(self, location: Location, lock: Lock) -> None:
        self._location, self._lock = location, lock
        self._encoded: dict[str, _Encoded] = {}

    def commit(self, groups: Mapping[str, xr.Dataset]) -> None:
        """A group that is the very object committed before is taken to be unchanged."""
        root = read_root(self._location)
        separator = "." if root and _separator(_arrays(root)["status"]) == "/" else "/"
        for group, dataset in groups.items():
            if group not in self._encoded or self._encoded[group].dataset is not dataset:
                self._encoded[group] = _encode(dataset, group)
        documents = {
            key: re.sub(rb'(?<="separator":)\s*"\."', f'"{separator}"'.encode(), text)
            for encoded in self._encoded.values()
            for key, text in encoded.documents.items()
        }
        with self._location.explaining("write"):
            self._lock.confirm()
            for _, _, chunks, stored_with in self._encoded.values():
                if separator not in stored_with:
                    self._lock.destination.write({key.replace(".", separator): chunks[key] for key in chunks})
                    stored_with.add(separator)
            self._lock.confirm()
            self._lock.destination.write({ROOT: _consolidate(documents)})
            self._lock.publish()
            # For tools that open one array without the root.
            self._location.write({key: text for key, text in documents.items() if key != ROOT})


def _arrays(root: Root) -> dict[str, Any]:
    nodes = root["consolidated_metadata"]["metadata"]
    return {path: node for path, node in nodes.items() if node["node_type"] == "array"}


def _separator(array: dict[str, Any]) -> str:
    return array["chunk_key_encoding"]["configuration"]["separator"]


def _chunks(root: Root) -> Iterator[tuple[str, str]]:
    """The key and the group of each array's chunk."""
    for path, array in _arrays(root).items():
        yield f"{path}/c" + f"{_separator(array)}0" * len(array["shape"]), path.rpartition("/")[0]


def _encode(dataset: xr.Dataset, group: str) -> _Encoded:
    text = {
        name: (variable.dims, variable.values.astype(object), variable.attrs | _TEXT_ATTRIBUTES)
        for name, variable in dataset.variables.items()
        if variable.dtype.kind in "OUT"
    }
    keys = {"name": "default", "separator": "."}
    encoding = {
        name: {"chunks": one.shape, "chunk_key_encoding": keys} for name, one in dataset.variables.items()
    }
    buffers: dict[str, Any] = {}
    store: Any = MemoryStore(buffers)
    dataset.assign(text).drop_encoding().to_zarr(
        store, encoding=encoding, zarr_format=3, consolidated=False, write_empty_chunks=True
    )
    files = {f"{group}/{key}".lstrip("/"): buffer.to_bytes() for key, buffer in buffers.items()}
    documents = {key: files.pop(key) for key in list(files) if key.endswith(ROOT)}
    return _Encoded(dataset, documents, files, set())


def _consolidate(documents: Files) -> bytes:
    buffers: dict[str, Any] = {key: Buffer.from_bytes(text) for key, text in documents.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(MemoryStore(buffers), zarr_format=3)
    return buffers[ROOT].to_bytes()


def _decode(files: Files, group: str, location: Location) -> xr.Dataset:
    store = MemoryStore({key: Buffer.from_bytes(content) for key, content in files.items()})
    try:
        dataset = xr.open_zarr(store, group=group or None, chunks=None, zarr_format=3).load()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"the store {location} is damaged: {error}") from error
    dataset = dataset.drop_encoding()
    dataset.encoding["source"] = str(location)
    return dataset
