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
from adjbai.core.errors import listed
from adjbai.core.limits import MAX_CELLS, require_at_most
from adjbai.core.revisions import arm_set_revision
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.core.study.labels import OPTION, without_options
from adjbai.storage import schema
from adjbai.storage.access.location import Location
from adjbai.storage.groups import coordinates, superseded
from adjbai.storage.groups.layout import extended, sorted_labels
from adjbai.storage.groups.ragged import StoredArmSet, pack, unpack
from adjbai.storage.meanings import Meanings, redefined
from adjbai.storage.schema import (
    ARM_SETS,
    PROGRESS,
    RESULTS,
    SUMMARY,
    SUPERSEDED,
    SUPERSEDED_ARM_SETS,
    Key,
    Row,
)
from adjbai.storage.snapshots import migration
from adjbai.storage.snapshots.root import read_root
from adjbai.storage.snapshots.snapshot import read_snapshot

_PACKAGES = ("adjbai", "numpy", "scipy", "numba", "xarray", "zarr")
_CELL_GROUPS = (RESULTS, PROGRESS)


class Contents:
    """Cells are addressed by their flat position in the store.

    An interrupt may come between any two statements. So rows wait in ``_rows`` until a dataset that holds
    them whole has replaced the last one, and no dataset is changed once it is in ``_groups``.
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
        self._rows: dict[int, Row] = {}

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

    def extend(self, grid: Grid, meanings: Meanings) -> None:
        """Adds the labels that the store lacks, and records the study."""
        self._require_writable()
        self.measure(grid)
        held = self._groups.get(RESULTS, xr.Dataset(coords=dict.fromkeys(DIMENSIONS, [])))  # noqa: RUF024
        labels = {name: sorted_labels(held[name].values.tolist(), new) for name, new in grid.labels.items()}
        require_at_most(math.prod(map(len, labels.values())), MAX_CELLS, "cells in the store")
        groups = {
            group: extended(self._groups.get(group), schema.GROUPS[group], labels) for group in _CELL_GROUPS
        }
        for dimension, label in redefined(json.loads(held.attrs.get("meanings", "{}")), meanings):
            for name in ("status", "note"):  # such a label has no trials, and its old failure is void
                groups[RESULTS][name].loc[{dimension: label}] = schema.CELL_VARIABLES[name].fill
        readings = grid.study.readings_after(json.loads(held.attrs.get("readings", "{}")))
        groups[RESULTS].attrs = held.attrs | {
            schema.FORMAT_ATTRIBUTE: schema.FORMAT_VERSION,
            "study": json.dumps(grid.study.description(), ensure_ascii=False),
            "budget_units": json.dumps(grid.budget_units, sort_keys=True, ensure_ascii=False),
            "meanings": json.dumps(meanings, sort_keys=True, ensure_ascii=False),
            "readings": json.dumps(readings, sort_keys=True, ensure_ascii=False),
            "versions": json.dumps({package: version(package) for package in _PACKAGES}),
        }
        self._labels = [axis.tolist() for axis in labels.values()]
        self._replace(groups)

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

    def record(self, position: int, row: Row) -> None:
        self._rows[position] = self._rows.get(position, {}) | row

    def record_revisions(self, revisions: np.ndarray) -> None:
        """Sets the revision of every cell, by flat position."""
        self._replace(
            {RESULTS: _with_values(self._current()[RESULTS], {"revision": (slice(None), revisions)})}
        )

    def record_arm_set(self, label: str, arm_set: ArmSet) -> None:
        self._new_arm_sets[label] = StoredArmSet(label, arm_set_revision(), arm_set)

    def rename_best_arms(self, label: str, new_names: Mapping[str, str]) -> None:
        results = self._current()[RESULTS]
        positions = self.positions({name: results[name].values for name in DIMENSIONS} | {"arm_set": [label]})
        names = [new_names.get(name, name) for name in self.values("best_arm")[positions.ravel()]]
        self._replace({RESULTS: _with_values(results, {"best_arm": (positions.ravel(), names)})})

    def record_summary(self, summary: xr.Dataset) -> None:
        self._replace({SUMMARY: schema.described(without_options(summary), SUMMARY)})

    def supersede(self, positions: np.ndarray, arm_sets: Collection[str]) -> None:
        """Moves these cells and arm sets to the superseded groups. One commit saves both ends of the move."""
        groups, moved = self._current(), {}
        if len(positions):
            cells = groups[RESULTS].assign({name: one.variable for name, one in groups[PROGRESS].items()})
            moved[SUPERSEDED] = superseded.with_cells(self._group(SUPERSEDED), cells, positions)
            for group in _CELL_GROUPS:
                fills = {name: (positions, one.fill) for name, one in schema.GROUPS[group].items()}
                moved[group] = _with_values(groups[group], fills)
        kept = {label: one for label, one in self._arm_sets.items() if label not in arm_sets}
        if arm_sets:
            stale = [self._arm_sets[label] for label in arm_sets]
            moved[SUPERSEDED_ARM_SETS] = pack([*self._unpacked(SUPERSEDED_ARM_SETS), *stale])
            moved[ARM_SETS] = pack(kept.values())
        self._replace(moved)
        self._arm_sets = kept

    def measure(self, grid: Grid) -> None:
        """Lends the stored designs to a study whose budgets depend on them, and keeps the new ones."""
        outdated = {label for label, one in self.arm_set_revisions.items() if one != arm_set_revision()}
        known = {label: one for label, one in self.arm_sets.items() if label not in outdated}
        for label, arm_set in grid.measure(known).items():
            if label not in outdated:  # an outdated one must be set aside first
                self.record_arm_set(label, arm_set)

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
        if self._rows:
            self._groups = self._groups | {
                group: _with_rows(self._groups[group], self._rows) for group in _CELL_GROUPS
            }
            self._rows = {}
        if self._new_arm_sets:
            arm_sets = self._arm_sets | self._new_arm_sets
            self._replace({ARM_SETS: pack(arm_sets.values())})
            self._arm_sets, self._new_arm_sets = arm_sets, {}
        return self._groups

    def _replace(self, groups: dict[str, xr.Dataset]) -> None:
        changed = {
            group: dataset
            for group, dataset in groups.items()
            if group not in self._groups or not dataset.identical(self._groups[group])
        }
        if changed:
            self._groups = self._groups | changed


def _with_rows(dataset: xr.Dataset, rows: Mapping[int, Row]) -> xr.Dataset:
    changes = {}
    for name in map(str, dataset.data_vars):
        if given := {position: row[name] for position, row in rows.items() if name in row}:
            changes[name] = list(given), list(given.values())
    return _with_values(dataset, changes)


def _with_values(dataset: xr.Dataset, changes: Mapping[str, tuple[Any, Any]]) -> xr.Dataset:
    """A copy in which each named variable has new values at some flat positions."""
    data = {name: variable.values for name, variable in dataset.data_vars.items()}
    for name, (positions, values) in changes.items():
        data[name] = data[name].copy()
        data[name].reshape(-1)[positions] = values
    return dataset.copy(data=data)
