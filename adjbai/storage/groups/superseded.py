"""The group ``superseded``, which keeps the cells that a run has set aside.

It has the five dimensions of the results, and ``revision`` before them. A label has one meaning here too, so
the cells of its second meaning, as after a second edit of a plug-in, lie under ``label(version=2)``.
"""

import json
from itertools import count

import numpy as np
import xarray as xr

from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.labels import labelled
from adjbai.storage.groups.layout import extended, sorted_labels
from adjbai.storage.meanings import REDEFINABLE, Meaning, Meanings
from adjbai.storage.schema import SUPERSEDED_DIMENSIONS, SUPERSEDED_VARIABLES, json_attribute


def with_meanings(held: xr.Dataset, meanings: Meanings) -> xr.Dataset:
    """Releases before 0.5 recorded no meanings here, since a label could never change its own."""
    if "meanings" in held.attrs:
        return held
    own = {name: {one: meanings[name][one] for one in held[name].values} for name in REDEFINABLE}
    return held.assign_attrs(meanings=json_attribute(own))


def label_in(held: xr.Dataset | None, dimension: str, label: str, meanings: Meanings) -> str:
    """The label under which the group keeps the cells that had this label and these meanings."""
    return _free_or_same(_meanings_of(held)[dimension], label, meanings[dimension][label])


def with_cells(
    held: xr.Dataset | None, cells: xr.Dataset, positions: np.ndarray, meanings: Meanings
) -> xr.Dataset:
    """The group so far, and a copy of the cells at these flat positions. ``cells`` includes the progress."""
    indexes = np.unravel_index(positions, cells["status"].shape)
    of_each_cell = {"revision": cells["revision"].values[indexes]} | {
        name: cells[name].values[index] for name, index in zip(DIMENSIONS, indexes, strict=True)
    }
    recorded = _meanings_of(held)
    for name in REDEFINABLE:
        renamed = {}
        for label in sorted(set(of_each_cell[name])):
            renamed[label] = _free_or_same(recorded[name], label, meanings[name][label])
            recorded[name][renamed[label]] = meanings[name][label]
        of_each_cell[name] = np.array([renamed[label] for label in of_each_cell[name]], object)
    labels = {
        name: sorted_labels([] if held is None else held[name].values, of_each_cell[name])
        for name in SUPERSEDED_DIMENSIONS
    }
    group = extended(held, SUPERSEDED_VARIABLES, labels)
    places = tuple(group.indexes[name].get_indexer(of_each_cell[name]) for name in SUPERSEDED_DIMENSIONS)
    # After an edit was undone and made again, the same cell comes twice. The one with more trials stays.
    has_more = cells["trials"].values[indexes] >= group["trials"].values[places]
    for name in SUPERSEDED_VARIABLES:
        values = group[name].values
        values[places] = np.where(has_more, cells[name].values[indexes], values[places])
    return group.assign_attrs(meanings=json_attribute(recorded))


def _meanings_of(held: xr.Dataset | None) -> Meanings:
    return {name: {} for name in REDEFINABLE} if held is None else json.loads(held.attrs["meanings"])


def _free_or_same(recorded: dict[str, Meaning], label: str, meaning: Meaning) -> str:
    """The first version of the label that is not in use, or that has this meaning already."""
    versions = (labelled(label, {"version": number}) if number > 1 else label for number in count(1))
    return next(version for version in versions if recorded.get(version, meaning) == meaning)
