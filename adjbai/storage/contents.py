"""A store's contents in memory, extended to hold a study."""

import json
import math
import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.limits import MAX_CELLS, require_at_most
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.storage import schema
from adjbai.storage.location import Location
from adjbai.storage.meanings import Meanings, redefined
from adjbai.storage.ragged import pack, unpack
from adjbai.storage.root import read_root
from adjbai.storage.schema import ARM_SETS, PROGRESS, RESULTS, SUMMARY, Key, Row
from adjbai.storage.snapshot import read_snapshot

_PACKAGES = ("adjbai", "numpy", "scipy", "numba", "xarray", "zarr")
_CELL_GROUPS = {RESULTS: schema.CELL_VARIABLES, PROGRESS: schema.PROGRESS_VARIABLES}


class Contents:
    """Cells are addressed by their flat position in the store.

    An interrupt may come between any two statements. So rows wait in ``_rows`` until a dataset that holds
    them whole has replaced the last one, and no dataset is changed once it is in ``_groups``.
    """

    def __init__(self, location: Location) -> None:
        self.location = location
        self._groups = (
            read_snapshot(location, [*_CELL_GROUPS, ARM_SETS, SUMMARY]) if read_root(location) else {}
        )
        self._opened = self._groups
        self._arm_sets = unpack(self._groups[ARM_SETS]) if ARM_SETS in self._groups else {}
        self._new_arm_sets: dict[str, ArmSet] = {}
        self._rows: dict[int, Row] = {}

    @property
    def results(self) -> xr.Dataset:
        results = self._current()[RESULTS].copy()
        results.encoding["source"] = str(self.location)
        return results

    @property
    def changed(self) -> bool:
        """Since the store was opened."""
        return self._current() is not self._opened

    @property
    def arm_sets(self) -> dict[str, ArmSet]:
        return self._arm_sets | self._new_arm_sets

    def extend(self, grid: Grid, meanings: Meanings) -> None:
        """Adds the labels that the store lacks, and records the study."""
        held = self._groups.get(RESULTS, xr.Dataset(coords=dict.fromkeys(DIMENSIONS, [])))  # noqa: RUF024
        labels = {name: _sorted([*held[name].values.tolist(), *new]) for name, new in grid.labels.items()}
        require_at_most(math.prod(map(len, labels.values())), MAX_CELLS, "cells in the store")
        groups = {
            group: _extended(self._groups.get(group), variables, labels)
            for group, variables in _CELL_GROUPS.items()
        }
        for dimension, label in redefined(json.loads(held.attrs.get("meanings", "{}")), meanings):
            for name in ("status", "note"):  # it has no trials, and why it had none no longer holds
                groups[RESULTS][name].loc[{dimension: label}] = schema.CELL_VARIABLES[name].fill
        readings = grid.study.readings_after(json.loads(held.attrs.get("readings", "{}")))
        groups[RESULTS].attrs = {
            schema.FORMAT_ATTRIBUTE: schema.FORMAT_VERSION,
            "study": json.dumps(grid.study.description(), ensure_ascii=False),
            "meanings": json.dumps(meanings, sort_keys=True, ensure_ascii=False),
            "readings": json.dumps(readings, sort_keys=True, ensure_ascii=False),
            "versions": json.dumps({package: version(package) for package in _PACKAGES}),
        }
        self._labels = [axis.tolist() for axis in labels.values()]
        self._replace(groups)

    def positions(self, labels: Mapping[str, list[Any]]) -> np.ndarray:
        """Of the cells at every combination of these labels, in an array with an axis per dimension."""
        results = self._groups[RESULTS]
        indexes = [results.indexes[name].get_indexer(labels[name]) for name in DIMENSIONS]
        return np.asarray(np.ravel_multi_index(np.ix_(*indexes), results["status"].shape))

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

    def record_arm_set(self, label: str, arm_set: ArmSet) -> None:
        self._new_arm_sets[label] = arm_set

    def record_summary(self, summary: xr.Dataset) -> None:
        self._replace({SUMMARY: summary})

    def _current(self) -> dict[str, xr.Dataset]:
        if self._rows:
            self._groups = self._groups | {
                group: _filled(self._groups[group], self._rows) for group in _CELL_GROUPS
            }
            self._rows = {}
        if self._new_arm_sets:
            arm_sets = self.arm_sets
            self._replace({ARM_SETS: pack({label: arm_sets[label] for label in _sorted(list(arm_sets))})})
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


def _sorted(labels: list[Any]) -> np.ndarray:
    """Each label once, in an order that owes nothing to the study's: ``K=8`` comes before ``K=16``."""
    if not isinstance(labels[0], str):
        return np.unique(labels)

    def natural(label: str) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", label)
        return [float(part) if index % 2 else part for index, part in enumerate(parts)], label

    return np.array(sorted(set(labels), key=natural), object)


def _extended(
    held: xr.Dataset | None, variables: Mapping[str, schema.Variable], labels: dict[str, np.ndarray]
) -> xr.Dataset:
    shape = tuple(map(len, labels.values()))
    dataset = xr.Dataset(coords=labels)
    for name, (fill, description) in variables.items():
        values = np.full(shape, fill, object if isinstance(fill, str) else None)
        if held is not None and name in held:
            places = [
                dataset.indexes[dimension].get_indexer(held[dimension].values) for dimension in DIMENSIONS
            ]
            values[np.ix_(*places)] = held[name].values
        dataset[name] = DIMENSIONS, values, {"description": description}
    return dataset


def _filled(dataset: xr.Dataset, rows: Mapping[int, Row]) -> xr.Dataset:
    data = {name: variable.values.copy() for name, variable in dataset.data_vars.items()}
    for name, values in data.items():
        given = {position: row[name] for position, row in rows.items() if name in row}
        values.reshape(-1)[list(given)] = list(given.values())
    return dataset.copy(data=data)
