"""The store's root document, which says what the store is and which snapshot is current.

The root holds the metadata of every array, as zarr's consolidated metadata. From format 2 on it also holds a
manifest: the snapshot's number, the SHA-256 digest of each chunk, and the digest of the root itself.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from adjbai.core.errors import InputError, listed
from adjbai.storage.access.location import PARTIAL, Location
from adjbai.storage.access.lock import LOCK
from adjbai.storage.schema import FORMAT_ATTRIBUTE, FORMAT_VERSION, MANIFEST

ROOT = "zarr.json"
# Copies of the last two roots, for falling back. A snapshot's number, modulo 2, picks its copy.
ROOT_COPIES = (".adjbai-root-0.json", ".adjbai-root-1.json")
# This file exists while the first snapshot is written, so that a new store is not taken for a damaged one.
UNFINISHED = ".adjbai-unfinished"

# The manifest is the attributes of an empty group. That keeps it out of the attributes that xarray shows.
_EMPTY_GROUP = {"zarr_format": 3, "node_type": "group"}

Node = dict[str, Any]  # the zarr metadata of an array or a group


class DamagedStoreError(InputError):
    def __init__(self, location: Location, faults: Collection[str]) -> None:
        super().__init__(
            f"the store {location} is damaged: {listed(faults)}. Nothing was changed. Restore it from a "
            "backup, or see whether `adjbai verify` finds an earlier snapshot that is whole."
        )
        self.faults = faults


@dataclass(frozen=True)
class Root:
    nodes: dict[str, Node]  # by path; the top group's path is ""
    digests: dict[str, str | None]  # by the chunk's key; None in format 1
    number: int  # counts the commits; 0 in format 1

    @property
    def attributes(self) -> dict[str, Any]:
        return self.nodes[""]["attributes"]

    @property
    def format(self) -> int:
        return self.attributes[FORMAT_ATTRIBUTE]

    @property
    def arrays(self) -> list[str]:
        return [path for path, node in self.nodes.items() if node["node_type"] == "array"]

    @property
    def documents(self) -> dict[str, bytes]:
        """Each node's own zarr.json. Only tools that open one array without the root read these."""
        return {f"{path}/{ROOT}": _as_json(node) for path, node in self.nodes.items() if path}

    def to_bytes(self) -> bytes:
        manifest = {"number": self.number, "chunks": self.digests}
        nodes = self.nodes | {MANIFEST: _EMPTY_GROUP | {"attributes": manifest}}
        # zarr needs the members of a group next to each other, and after their group.
        paths = sorted(filter(None, nodes), key=lambda path: (path.count("/"), path))
        members = {path: _as_member(nodes[path]) for path in paths}
        document = nodes[""] | _consolidated(members)
        manifest["root"] = _digest_of_document(document)
        return _as_json(document)

    @classmethod
    def from_document(cls, document: Node) -> Self:
        """Raises ``ValueError`` if the document is not as it was written."""
        members = document["consolidated_metadata"]["metadata"]
        manifest = members.get(MANIFEST, {}).get("attributes")
        if manifest or document["attributes"][FORMAT_ATTRIBUTE] != 1:
            recorded = manifest.pop("root")
            if recorded != _digest_of_document(document):
                raise ValueError("the root does not match its digest")
        nodes = {
            path: {key: value for key, value in node.items() if key != "consolidated_metadata"}
            for path, node in ({"": document} | members).items()
            if path != MANIFEST
        }
        if manifest:
            return cls(nodes, manifest["chunks"], manifest["number"])
        keys = [chunk_key(path, node) for path, node in nodes.items() if node["node_type"] == "array"]
        return cls(nodes, dict.fromkeys(keys), 0)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def separator_of(array: Node) -> str:
    return array["chunk_key_encoding"]["configuration"]["separator"]


def chunk_key(path: str, array: Node) -> str:
    """The key of an array's only chunk."""
    return f"{path}/c" + f"{separator_of(array)}0" * len(array["shape"])


def read_root(location: Location) -> Root | None:
    """None where no store has been written yet. Raises ``InputError`` if something else is there."""
    with location.explaining("open", InputError):
        entries = location.entries() - {".DS_Store"}
        text = location.read([ROOT]).get(ROOT) if ROOT in entries else None
    if text is None and (UNFINISHED in entries or entries <= {LOCK, PARTIAL}):
        return None
    if text is not None and (root := parse_root(text, location)):
        return root
    if entries & {LOCK, *ROOT_COPIES} or entries >= {"log_error", "progress"}:
        raise DamagedStoreError(location, [f"{ROOT} {'is missing' if text is None else 'is cut or altered'}"])
    raise InputError(f"{location} holds something that is not an adjbai store; choose another path")


def parse_root(text: bytes, location: Location) -> Root | None:
    """None unless the text is a whole root. Raises ``InputError`` if it is of a newer format."""
    try:
        document = json.loads(text)
        version = document["attributes"][FORMAT_ATTRIBUTE]
        if version <= FORMAT_VERSION:
            return Root.from_document(document)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    raise InputError(
        f"{location} has store format {version}, and this version of adjbai reads formats up to "
        f"{FORMAT_VERSION}; upgrade adjbai"
    )


def _consolidated(members: dict[str, Node]) -> Node:
    return {"consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members}}


def _as_member(node: Node) -> Node:
    """In consolidated metadata, zarr lists all members at the top and gives each group an empty list."""
    return node | _consolidated({}) if node["node_type"] == "group" else node


def _digest_of_document(document: Node) -> str:
    return digest(json.dumps(document, sort_keys=True).encode())


def _as_json(node: Node) -> bytes:
    return json.dumps(node).encode()
