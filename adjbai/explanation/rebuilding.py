"""Builds a stored cell again from the study that its store records.

A store may come from anyone. So its plug-ins' code runs only on request, and otherwise their files are read.
"""

import json
from pathlib import Path

import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.component import CODE, IMPORTS, PLUG_IN
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import has_digest
from adjbai.core.options import validated
from adjbai.core.simulation.cell import Cell
from adjbai.core.study.grid import Grid
from adjbai.core.study.labels import meanings_of, split_label
from adjbai.core.study.model import Study, Table
from adjbai.storage.meanings import REDEFINABLE
from adjbai.storage.reader import open_arm_sets
from adjbai.storage.sketches import key_of
from adjbai.study_file.loading import StudyLike, load_study, plug_in_files, plug_ins_of

_TRUST = "pass --trust (trust=True in Python) to run the code that the store holds or names"
_STUDY = "give the cell's study with --study (study= in Python)"


def rebuilt_cell(stored: xr.Dataset, study: StudyLike | None, trust: bool) -> Cell:
    """Raises ``InputError`` unless the cell means just what it meant when it was stored."""
    label, labels = stored["arm_set"].item(), {name: stored[name].item() for name in REDEFINABLE}
    meant = {name: meanings_of(stored, name)[labels[name]] for name in REDEFINABLE}
    arm_set = open_arm_sets(stored)[label]
    grid = _recorded_grid(stored, meant, arm_set, trust) if study is None else Grid(load_study(study))
    now = json.loads(json.dumps(grid.meanings()))
    for name, its_label in (labels | {"arm_set": label}).items():
        if its_label not in now[name]:
            raise InputError(f"the study has no {name.replace('_', ' ')} {its_label!r}; {_STUDY}")
    for name, before in meant.items():
        after, part = now[name][labels[name]], f"{name} {labels[name]!r}"
        if IMPORTS not in before:  # Releases before 0.5 did not record them.
            after.pop(IMPORTS, None)
        if any(after.get(key) != before.get(key) for key in (CODE, IMPORTS)):
            raise InputError(f"the code of {part} has been edited since; run the study again, or {_TRUST}")
        if after != before:
            raise InputError(f"the {part} now has other options than the cell had; run the study again")
    return grid.cell(arm_set, *key_of(stored))


def _recorded_grid(stored: xr.Dataset, meant: dict[str, Table], arm_set: ArmSet, trust: bool) -> Grid:
    """The store's last study, without the tables that need other plug-ins or numbers than it has."""
    for name, meaning in meant.items():
        if has_digest(meaning):
            raise InputError(f"the store keeps only a digest of this {name}'s numbers; {_STUDY}")

    def is_usable(table: Table, part: str) -> bool:
        return not has_digest(table) and set(plug_ins_of(table)) <= {meant[part].get(PLUG_IN)}

    study, label = json.loads(stored.attrs["study"]), stored["arm_set"].item()
    algorithms = [table for table in study["algorithms"] if is_usable(table, "algorithm")]
    environments = {
        key: table for key, table in study["environments"].items() if is_usable(table, "environment")
    }
    name, options = split_label(label)
    table = study["arm_sets"].get(label) or study["arm_sets"].get(name)
    if not (table and algorithms and environments):
        raise InputError(f"the store's last study does not describe this cell; {_STUDY}")
    # The arms come from the store. Their table adds only the names to which θ's columns may refer.
    names = {key: table[key] for key in ("names", "feature_names") if key in table and "arms" in table}
    parts = {
        "arm_sets": {label: {"arms": arm_set.given, **names}},
        "algorithms": algorithms,
        "environments": environments,
        "modules": study.get("modules", {}) if trust else _own_modules(stored, meant),
    }
    grid = Grid(validated(Study, study | parts))
    if "instances" in table:
        grid.arm_sets[label] = grid.arm_sets[label].as_instance(int(options["instance"]))
    return grid


def _own_modules(stored: xr.Dataset, meant: dict[str, Table]) -> dict[str, str]:
    """The text of the cell's plug-ins, from files in the working directory or else beside the store."""
    modules: dict[str, str] = {}
    for name, meaning in meant.items():
        if PLUG_IN not in meaning:
            continue
        module = meaning[PLUG_IN].partition(":")[0]
        if not all(map(str.isidentifier, module.split("."))):  # A path could lead out of the two folders.
            raise InputError(f"{module!r} is not the name of a module; {_STUDY}")
        for folder in Path(stored.encoding["source"]).parent, Path.cwd():
            modules |= plug_in_files([module], folder)
        # An algorithm must subclass Algorithm, but any installed function can pass for an environment.
        is_installed_algorithm = name == "algorithm" and CODE not in meaning
        if module not in modules and not is_installed_algorithm:
            raise InputError(
                f"this cell needs the plug-in {meaning[PLUG_IN]!r}, whose file is neither beside the store "
                f"nor in the working directory; {_STUDY}, or {_TRUST}"
            )
    return modules
