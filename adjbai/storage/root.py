"""The store's root document, which says what the store is and which snapshot is current."""

import json
from typing import Any

from adjbai.core.errors import InputError
from adjbai.storage.location import Location
from adjbai.storage.lock import LOCK
from adjbai.storage.schema import FORMAT_ATTRIBUTE, FORMAT_VERSION

ROOT = "zarr.json"

Root = dict[str, Any]


def read_root(location: Location) -> Root | None:
    """None where no store has been written yet. Raises ``InputError`` if something else is there."""
    with location.explaining("open", InputError):
        entries = location.entries()
        if ROOT not in entries and (LOCK in entries or not entries - {".DS_Store"}):
            return None
        text = location.read([ROOT])[ROOT] if ROOT in entries else b"{}"
    try:
        root = json.loads(text)
        version = root["attributes"][FORMAT_ATTRIBUTE]
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{location} holds something that is not an adjbai store; choose another path"
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{location} has store format {version}, and this version of adjbai reads format "
            f"{FORMAT_VERSION}; upgrade adjbai"
        )
    return root
