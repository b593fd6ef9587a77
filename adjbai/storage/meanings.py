"""What a store's labels stand for. Results are reused only under a label that still means the same.

A label can come to mean something else in two ways. If the study gives it other options, that may be a slip,
and the run is refused. If its plug-in was edited, or a default has changed, its cells are set aside.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import xarray as xr

from adjbai.core.code_digest import code_digest
from adjbai.core.component import CODE, IMPORTS, PLUG_IN
from adjbai.core.environments.environment import without_seconds
from adjbai.core.errors import InputError, listed
from adjbai.core.fingerprint import fingerprint
from adjbai.core.study.fitting.one_revision import is_outdated
from adjbai.core.study.grid import Grid
from adjbai.storage.access.location import Location
from adjbai.storage.schema import json_attribute

# These keep a message on one screen, although an option may be a long list.
_SHOWN_DIFFERENCES = 8
_SHOWN_CHARACTERS = 80

REDEFINABLE = ("algorithm", "environment")  # the dimensions whose labels may come to mean something else

Meanings = dict[str, Any]  # as ``Grid.meanings`` gives them
Meaning = dict[str, Any]  # of one label


class Redefinition(NamedTuple):
    dimension: str  # one of REDEFINABLE
    label: str
    reason: str


class Agreement(NamedTuple):
    """How a study fits into a store."""

    of_stored_cells: Meanings
    redefined: list[Redefinition]
    attributes: dict[str, str]  # for the store, once the cells of the redefined labels are set aside


def agree(
    grid: Grid, attributes: Mapping[Any, Any], results: Callable[[], xr.Dataset], location: Location
) -> Agreement:
    """Raises ``InputError`` if the study changes the options of a label whose results still hold.

    ``attributes`` are the store's. Its ``results`` are read only if the study changes some options.
    """
    stored, study, given = (json.loads(attributes.get(name, "{}")) for name in ("meanings", "study", "given"))
    wanted = json.loads(json.dumps(grid.meanings()))
    sources = [study.get("modules", {}), grid.study.modules]
    refused, redefined = list(_lasting_differences(stored, wanted)), []
    for dimension in REDEFINABLE:
        for label in sorted(stored.get(dimension, {}).keys() & wanted[dimension].keys()):
            given_before = given.get(dimension, {}).get(label, ())
            chosen = {"name", PLUG_IN, *grid.given_options[dimension][label], *given_before}
            now = wanted[dimension][label]
            before = _with_code_digest(without_seconds(stored[dimension][label]), sources)
            before = _with_new_options(before, now, chosen)
            if IMPORTS in now:  # Releases before 0.5 did not record them.
                before = {IMPORTS: now[IMPORTS]} | before
            stored[dimension][label] = before
            if not (differences := list(_differences(before, now))):
                continue
            is_same_plug_in = before.get(PLUG_IN) == now.get(PLUG_IN)
            if is_same_plug_in and before.get(CODE) != now.get(CODE):
                reason = "its code was edited"
            elif is_same_plug_in and before.get(IMPORTS) != now.get(IMPORTS):
                reason = "its module or one that it imports was edited"
            elif all(before.get(key) == now.get(key) for key in chosen):
                reason = f"with this version's defaults, {listed(differences)}"
            else:
                reason = listed(differences)
                if _has_sound_trials(results(), dimension, label):
                    refused += [f"{dimension} {label!r}: {difference}" for difference in differences]
            redefined.append(Redefinition(dimension, label, reason))
    require_same(refused, location)
    merged = {"meanings": _merged(stored, wanted), "given": _merged(given, grid.given_options)}
    texts = {name: json_attribute(value) for name, value in merged.items()}
    return Agreement(stored, redefined, texts)


def require_same(differences: list[str], location: Location) -> None:
    if differences:
        lines = differences[:_SHOWN_DIFFERENCES]
        if hidden := len(differences) - len(lines):
            lines.append(f"and {hidden} more")
        raise InputError(
            f"the study does not match the results in {location}:\n"
            + "".join(f"  {line}\n" for line in lines)
            + "Nothing was changed. Undo the change, give what changed a new label, or choose another store "
            "with --store (a new seed or method always needs one)."
        )


def _lasting_differences(stored: Meanings, wanted: Meanings) -> Iterator[str]:
    """The differences in what can never change: the seed, the method, the arm sets and their names."""
    for name in ("method", "seed"):
        yield from _differences({name: stored.get(name, wanted[name])}, {name: wanted[name]})
    for part in ("arm_set", "names"):
        for label in sorted(stored.get(part, {}).keys() & wanted[part].keys()):
            # The run compares the arms themselves, so the code of a family is free to change.
            before, now = (side[part][label] | {CODE: None} for side in (stored, wanted))
            yield from (f"{part.replace('_', ' ')} {label!r}: {one}" for one in _differences(before, now))


def _with_code_digest(meaning: Meaning, sources: list[dict[str, str]]) -> Meaning:
    """Releases before 0.5 took the digest of a plug-in's whole text, which the last study recorded too."""
    module, _, name = meaning.get(PLUG_IN, "").partition(":")
    for modules in sources:
        if module in modules and fingerprint(modules[module]) == meaning.get(CODE):
            return meaning | {CODE: code_digest(modules[module], name)}
    return meaning


def _with_new_options(before: Meaning, now: Meaning, chosen: set[str]) -> Meaning:
    """The default of an option that a release has added does what was done before.

    If it does not, ``core/revisions.py`` says so. Nothing of the kind is known of a plug-in's options.
    """
    is_other_code = PLUG_IN in now and (CODE not in now or before.get(CODE) != now[CODE])
    return before if is_other_code else {key: now[key] for key in now.keys() - chosen} | before


def _has_sound_trials(results: xr.Dataset, dimension: str, label: str) -> bool:
    cells = results.isel({dimension: results[dimension].values == label})
    return bool(cells["trials"].any() and ((cells["trials"] > 0) & ~is_outdated(cells)).any())


def _merged(stored: Meanings, wanted: Meanings) -> Meanings:
    return stored | {
        key: stored.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in wanted.items()
    }


def _differences(before: Meaning, now: Meaning) -> Iterator[str]:
    for key in sorted(before.keys() | now.keys()):
        if before.get(key) != now.get(key):
            old, new = (json.dumps(side[key]) if key in side else "not set" for side in (before, now))
            short = max(len(old), len(new)) <= _SHOWN_CHARACTERS
            yield f"{key} was {old} and is now {new}" if short else f"{key} has other values"
