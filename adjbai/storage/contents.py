"""A store's contents in memory, extended to hold a study."""

import json
import math
from collections.abc import Collection, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import DESIGN_KINDS
from adjbai.core.errors import counted, listed
from adjbai.core.limits import MAX_CELLS, require_at_most
from adjbai.core.revisions import current_revision
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.core.study.labels import OPTION, without_options
from adjbai.storage import schema
from adjbai.storage.access.location import Location
from adjbai.storage.groups import coordinates, superseded
from adjbai.storage.groups.layout import extended, sorted_labels
from adjbai.storage.groups.ragged import StoredArmSet, pack, unpack
from adjbai.storage.meanings import Agreement, Meanings, agree
from adjbai.storage.schema import (
    ARM_SETS,
    PROGRESS,
    RESULTS,
    SUMMARY,
    SUPERSEDED,
    SUPERSEDED_ARM_SETS,
    CellValues,
    Key,
)
from adjbai.storage.snapshots import migration
from adjbai.storage.snapshots.root import read_root
from adjbai.storage.snapshots.snapshot import read_snapshot

_PACKAGES = ("adjbai", "numpy", "scipy", "numba", "xarray", "zarr")
_CELL_GROUPS = (RESULTS, PROGRESS)


class Contents:
    """Cells are addressed by their flat position in the store.

    An interrupt may come between any two statements. So values stay in ``_waiting`` until a dataset that
    holds them whole has replaced the last one, and no dataset is changed once it is in ``_groups``.
    """

    def __init__(self, location: Location) -> None:
        self.location = location
        self.notices: list[str] = []  # what a run should tell its user about the stored results
        self._snapshot = read_snapshot(location) if read_root(location) else None
        self._groups: dict[str, xr.Dataset] = {}
        for group in (*_CELL_GROUPS, ARM_SETS, SUMMARY):
            if (dataset := self._group(group)) is not None:
                self._groups[group] = dataset
        self._opened = self._groups
        self._arm_sets = {one.label: one for one in self._unpacked(ARM_SETS)}
        self._new_arm_sets: dict[str, StoredArmSet] = {}
        self._waiting: dict[int, CellValues] = {}
        self._labels: list[list[Any]] = []  # along each dimension, once `extend` has fixed them

    @property
    def results(self) -> xr.Dataset:
        results = coordinates.as_read(self._current()[RESULTS], RESULTS)
        results.encoding["source"] = str(self.location)
        return results

    @property
    def changed(self) -> bool:
        """Whether anything has changed since the store was opened."""
        return self._current() is not self._opened

    @property
    def arm_sets(self) -> dict[str, ArmSet]:
        return {label: one.arm_set for label, one in (self._arm_sets | self._new_arm_sets).items()}

    @property
    def arm_set_revisions(self) -> dict[str, int]:
        return {label: one.revision for label, one in (self._arm_sets | self._new_arm_sets).items()}

    def extend(self, grid: Grid) -> None:
        """Adds the new labels, sets aside the cells of redefined ones, and records the study.

        Raises ``InputError`` if the stored results do not match the study.
        """
        self._require_writable()
        held = self._groups.get(RESULTS, xr.Dataset(coords=dict.fromkeys(DIMENSIONS, [])))  # noqa: RUF024
        agreement = agree(grid, held.attrs, lambda: held, self.location)
        self.measure(grid)
        labels = {name: sorted_labels(held[name].values.tolist(), new) for name, new in grid.labels.items()}
        require_at_most(math.prod(map(len, labels.values())), MAX_CELLS, "cells in the store")
        groups = {
            group: extended(self._groups.get(group), schema.GROUPS[group], labels) for group in _CELL_GROUPS
        }
        groups[RESULTS].attrs = held.attrs
        self._labels = [axis.tolist() for axis in labels.values()]
        self._replace(groups)
        if agreement.redefined:
            self._set_aside_redefined(agreement)

        readings = grid.study.readings_after(json.loads(held.attrs.get("readings", "{}")))
        attributes = agreement.attributes | {
            schema.FORMAT_ATTRIBUTE: schema.FORMAT_VERSION,
            "study": json.dumps(grid.study.description(), ensure_ascii=False),
            "budget_units": schema.json_attribute(grid.budget_units),
            "readings": schema.json_attribute(readings),
            "versions": json.dumps({package: version(package) for package in _PACKAGES}),
        }
        in_study = np.zeros(self.values("in_study").size, bool)
        in_study[self.listed_positions(grid)] = True
        results = _with_values(self._groups[RESULTS], {"in_study": (slice(None), in_study)})
        self._replace({RESULTS: results.assign_attrs(attributes)})

    def measure(self, grid: Grid) -> None:
        """Lends the stored designs to a study whose budgets depend on them, and keeps the new ones."""
        outdated = self.outdated_arm_sets(grid)
        known = {label: one for label, one in self.arm_sets.items() if label not in outdated}
        for label, arm_set in grid.measure(known).items():
            if label not in outdated:  # an outdated one must be set aside first
                self.record_arm_set(label, arm_set)

    def outdated_arm_sets(self, grid: Grid) -> list[str]:
        """The study's arm sets whose stored hulls and designs no longer hold."""
        stored = [one for label, one in self._arm_sets.items() if label in grid.arm_sets]
        return [one.label for one in stored if one.is_outdated(grid.arm_sets[one.label])]

    def positions(self, labels: Mapping[str, Any]) -> np.ndarray:
        """The positions of the cells at every combination of these labels, with an axis per dimension."""
        results = self._groups[RESULTS]
        indexes = [results.indexes[name].get_indexer(labels[name]) for name in DIMENSIONS]
        return np.asarray(np.ravel_multi_index(np.ix_(*indexes), results["status"].shape))

    def listed_positions(self, grid: Grid) -> np.ndarray:
        """The positions of the cells that the study lists, in the study's order."""
        return self.positions(grid.labels)[grid.listed]

    def key(self, position: int) -> Key:
        key: Any = ()
        for labels in reversed(self._labels):
            position, index = divmod(position, len(labels))
            key = (labels[index], *key)
        return key

    def values(self, name: str) -> np.ndarray:
        """A variable by flat position."""
        return self._current()[RESULTS if name in schema.CELL_VARIABLES else PROGRESS][name].values.ravel()

    def record(self, position: int, values: CellValues) -> None:
        self._waiting[position] = self._waiting.get(position, {}) | values

    def record_revisions(self, revisions: np.ndarray) -> None:
        """Sets the revision of every cell, by flat position."""
        results = _with_values(self._current()[RESULTS], {"revision": (slice(None), revisions)})
        self._replace({RESULTS: results})

    def record_arm_set(self, label: str, arm_set: ArmSet) -> None:
        """A stored arm set that gains a design keeps the revision of its hull."""
        revision = self._arm_sets[label].revision if label in self._arm_sets else current_revision()
        self._new_arm_sets[label] = StoredArmSet(label, revision, arm_set)

    def rename_best_arms(self, label: str, new_names: Mapping[str, str]) -> None:
        results = self._current()[RESULTS]
        positions = self.positions({name: results[name].values for name in DIMENSIONS} | {"arm_set": [label]})
        names = [new_names.get(name, name) for name in self.values("best_arm")[positions.ravel()]]
        self._replace({RESULTS: _with_values(results, {"best_arm": (positions.ravel(), names)})})

    def record_attribute(self, name: str, text: str) -> None:
        self._replace({RESULTS: self._current()[RESULTS].assign_attrs({name: text})})

    def record_summary(self, summary: xr.Dataset) -> None:
        self._replace({SUMMARY: schema.described(without_options(summary), SUMMARY)})

    def supersede(self, positions: np.ndarray, arm_sets: Collection[str]) -> None:
        """Moves these cells and arm sets to the superseded groups. One commit saves both ends of the move."""
        moved = self._cleared(positions)
        if len(positions):
            meanings = json.loads(self._groups[RESULTS].attrs["meanings"])
            moved[SUPERSEDED] = superseded.with_cells(
                self._superseded(meanings), self._with_progress(), positions, meanings
            )
        kept = {label: one for label, one in self._arm_sets.items() if label not in arm_sets}
        if arm_sets:
            stale = [self._arm_sets[label] for label in arm_sets]
            moved[SUPERSEDED_ARM_SETS] = pack([*self._unpacked(SUPERSEDED_ARM_SETS), *stale])
            moved[ARM_SETS] = pack(kept.values())
        self._replace(moved)
        self._arm_sets = kept

    def _set_aside_redefined(self, agreement: Agreement) -> None:
        """Clears every cell of these labels, listed or not, and keeps those with trials as superseded."""
        meanings, cells = agreement.of_stored_cells, self._with_progress()
        held, has_trials = self._superseded(meanings), cells["trials"] > 0
        is_redefined = xr.zeros_like(has_trials)
        for dimension, label, reason in agreement.redefined:
            is_redefined = is_redefined | (cells[dimension] == label)
            if count := int(has_trials.sel({dimension: label}).sum()):
                self.notices.append(
                    f"The {dimension} {label!r} has changed ({reason}), so the run computes it anew. The "
                    f"group `superseded` keeps its {counted(count, 'earlier cell')}, under the label "
                    f"{superseded.label_in(held, dimension, label, meanings)!r}."
                )
        if len(positions := np.flatnonzero(is_redefined & has_trials)):
            held = superseded.with_cells(held, cells, positions, meanings)
        moved = self._cleared(np.flatnonzero(is_redefined))
        self._replace(moved if held is None else moved | {SUPERSEDED: held})

    def _cleared(self, positions: np.ndarray) -> dict[str, xr.Dataset]:
        """The groups of cells, in which these cells have not been begun."""
        cleared = {}
        for group in _CELL_GROUPS:
            fills = {name: (positions, one.fill) for name, one in schema.GROUPS[group].items()}
            fills.pop("in_study", None)
            cleared[group] = _with_values(self._current()[group], fills)
        return cleared

    def _with_progress(self) -> xr.Dataset:
        groups = self._current()
        return groups[RESULTS].assign({name: one.variable for name, one in groups[PROGRESS].items()})

    def _superseded(self, meanings: Meanings) -> xr.Dataset | None:
        held = self._group(SUPERSEDED)
        return None if held is None else superseded.with_meanings(held, meanings)

    def _require_writable(self) -> None:
        """Raises ``InputError`` if the store holds something that this release would drop or leave behind."""
        if self._snapshot is None or self._snapshot.root.format < schema.FORMAT_VERSION:
            return
        root = self._snapshot.root
        arrays = [path for path in root.arrays if OPTION not in root.nodes[path]["attributes"]]
        migration.require_known(arrays, self.location)
        stored_kinds = self._groups[ARM_SETS]["design"].values.tolist() if ARM_SETS in self._groups else []
        if unknown := [kind for kind in stored_kinds if kind not in DESIGN_KINDS]:
            raise migration.later_version_error(self.location, f"it holds the designs {listed(unknown)}")

    def _group(self, group: str) -> xr.Dataset | None:
        """The superseded groups are large and seldom change, so they are decoded only when they do."""
        if group in self._groups:
            return self._groups[group]
        return without_options(self._snapshot[group]) if self._snapshot and group in self._snapshot else None

    def _unpacked(self, group: str) -> list[StoredArmSet]:
        packed = self._group(group)
        return [] if packed is None else unpack(packed)

    def _current(self) -> dict[str, xr.Dataset]:
        """The groups, once the waiting values and the new arm sets have been written into them."""
        if self._waiting:
            self._groups = self._groups | {
                group: _with_cells(self._groups[group], self._waiting) for group in _CELL_GROUPS
            }
            self._waiting = {}
        if self._new_arm_sets:
            arm_sets = self._arm_sets | self._new_arm_sets
            self._replace({ARM_SETS: pack(arm_sets.values())})
            self._arm_sets, self._new_arm_sets = arm_sets, {}
        return self._groups

    def _replace(self, groups: dict[str, xr.Dataset]) -> None:
        """A group that has not changed keeps its identity, by which a commit knows to skip it."""
        changed = {
            group: dataset
            for group, dataset in groups.items()
            if group not in self._groups or not dataset.identical(self._groups[group])
        }
        if changed:
            self._groups = self._groups | changed


def _with_cells(dataset: xr.Dataset, cells: Mapping[int, CellValues]) -> xr.Dataset:
    changes = {}
    for name in map(str, dataset.data_vars):
        if given := {position: values[name] for position, values in cells.items() if name in values}:
            changes[name] = list(given), list(given.values())
    return _with_values(dataset, changes)


def _with_values(dataset: xr.Dataset, changes: Mapping[str, tuple[Any, Any]]) -> xr.Dataset:
    """A copy in which each named variable has new values at some flat positions."""
    data = {name: variable.values for name, variable in dataset.data_vars.items()}
    for name, (positions, values) in changes.items():
        data[name] = data[name].copy()
        data[name].reshape(-1)[positions] = values
    return dataset.copy(data=data)
