"""The metadata files other than the root: each array's and group's own zarr.json, and the root's copies.

adjbai reads a store through its root alone, so damage to these files costs no results. It does mislead a tool
that opens a single array, or it leaves nothing to fall back on.
"""

import json
import time
from contextlib import suppress

from adjbai.core.errors import InputError
from adjbai.storage.access.location import Location
from adjbai.storage.snapshots.root import ROOT_COPIES, Root, parse_root, read_root

# A commit writes these files a moment before or after the root. A fault that is gone after this long was only
# a commit in progress.
SECOND_LOOK_SECONDS = 2.0


def metadata_faults(location: Location) -> list[str]:
    """Names each file that is missing or differs from what the root says. A run may be writing meanwhile."""
    faults = _faults(location)
    if faults:
        time.sleep(SECOND_LOOK_SECONDS)
        faults = {key: fault for key, fault in _faults(location).items() if key in faults}
    return [f"{key} {fault}" for key, fault in faults.items()]


def restore_metadata(location: Location, root: Root) -> None:
    """Writes the faulty files anew, under the store's lock. A lost copy of an earlier root gets this one."""
    whole = root.documents | dict.fromkeys(ROOT_COPIES, root.to_bytes())
    with location.explaining("write"):
        location.write({key: whole[key] for key in _faults(location)})


def parse_copy(text: bytes, location: Location) -> Root | None:
    """None unless the text is a whole root. Damage can make a copy seem to be of a newer format."""
    with suppress(InputError):
        return parse_root(text, location)
    return None


def _faults(location: Location) -> dict[str, str]:
    if (root := read_root(location)) is None:
        raise InputError(f"there is no store at {location}")
    documents = root.documents
    # Format 1 has no copies and the number 0, and a store's first snapshot has no previous one.
    copies = [ROOT_COPIES[root.number % 2], ROOT_COPIES[1 - root.number % 2]][: root.number]
    with location.explaining("read"):
        found = location.read([*documents, *copies])

    def is_whole(key: str) -> bool:
        if key in documents:
            return _canonical(found[key]) == _canonical(documents[key])
        copy = parse_copy(found[key], location)
        return copy is not None and (key != copies[0] or copy == root)

    return {
        key: "is cut or altered" if key in found else "is missing"
        for key in [*documents, *copies]
        if key not in found or not is_whole(key)
    }


def _canonical(text: bytes) -> str | None:
    """The same text for any two spellings of one JSON document, and None if this is not one."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text), sort_keys=True)
    return None
