"""What a store's labels stand for. Results are reused only under a label that still means the same."""

import json
from collections.abc import Iterator
from typing import Any

from adjbai.core.errors import InputError
from adjbai.storage.access.location import Location
from adjbai.storage.schema import RESULTS, SUPERSEDED
from adjbai.storage.snapshots.root import read_root
from adjbai.storage.snapshots.snapshot import read_snapshot

_SHOWN_DIFFERENCES = 8
_SHOWN_CHARACTERS = 80

Meanings = dict[str, Any]


def merged_meanings(location: Location, wanted: Meanings) -> Meanings:
    """The store's labels and the wanted ones. Raises ``InputError`` if they disagree on one."""
    root = read_root(location)
    stored = json.loads(root.attributes["meanings"]) if root else {}
    wanted = json.loads(json.dumps(wanted))
    if labels := redefined(stored, wanted):
        # A label without trials is free to change, as when a plug-in that raised has been mended.
        snapshot = read_snapshot(location)
        trials = [snapshot[group]["trials"] for group in (RESULTS, SUPERSEDED) if group in snapshot]
        for dimension, label in labels:
            if not any(one.isel({dimension: one[dimension].values == label}).any() for one in trials):
                del stored[dimension][label]
    require_same(list(_differences(stored, wanted)), location)
    return stored | {
        key: stored.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in wanted.items()
    }


def redefined(stored: Meanings, wanted: Meanings) -> list[tuple[str, str]]:
    """The algorithms and environments that now mean something else, each with its dimension."""
    return [
        (dimension, label)
        for dimension in ("algorithm", "environment")
        for label, meaning in wanted.get(dimension, {}).items()
        if stored.get(dimension, {}).get(label, meaning) != meaning
    ]


def require_same(differences: list[str], location: Location) -> None:
    if differences:
        hidden = len(differences) - _SHOWN_DIFFERENCES
        lines = differences[:_SHOWN_DIFFERENCES] + [f"and {hidden} more"] * (hidden > 0)
        raise InputError(
            f"the study does not match the results in {location}:\n"
            + "".join(f"  {line}\n" for line in lines)
            + "Nothing was changed. Undo the change, give what changed a new label, or choose another store "
            "with --store (a new seed or method always needs one)."
        )


def _differences(stored: Meanings, wanted: Meanings) -> Iterator[str]:
    for key in (key for key in stored if key in wanted):
        if not isinstance(stored[key], dict):
            yield from _changed({key: stored[key]}, {key: wanted[key]})
            continue
        for label in sorted(stored[key].keys() & wanted[key].keys()):
            for change in _changed(stored[key][label], wanted[key][label]):
                yield f"{key.replace('_', ' ')} {label!r}: {change}"


def _changed(before: Meanings, now: Meanings) -> Iterator[str]:
    for key in sorted(before.keys() | now.keys()):
        if before.get(key) != now.get(key):
            old, new = (json.dumps(side[key]) if key in side else "not set" for side in (before, now))
            short = max(len(old), len(new)) <= _SHOWN_CHARACTERS
            yield f"{key} was {old} and is now {new}" if short else f"{key} has other values"
