"""The group ``superseded``, which keeps the cells that a newer revision has replaced.

It has the five dimensions of the results, and ``revision`` before them. Revisions only go up, so no cell is
ever superseded twice at one revision.
"""

import numpy as np
import xarray as xr

from adjbai.core.study.grid import DIMENSIONS
from adjbai.storage.groups.layout import extended, sorted_labels
from adjbai.storage.schema import SUPERSEDED_DIMENSIONS, SUPERSEDED_VARIABLES


def with_cells(held: xr.Dataset | None, cells: xr.Dataset, positions: np.ndarray) -> xr.Dataset:
    """The group so far, and a copy of the cells at these flat positions. ``cells`` includes the progress."""
    indexes = np.unravel_index(positions, cells["status"].shape)
    of_each_cell = {"revision": cells["revision"].values[indexes]} | {
        name: cells[name].values[index] for name, index in zip(DIMENSIONS, indexes, strict=True)
    }
    labels = {
        name: sorted_labels([] if held is None else held[name].values, of_each_cell[name])
        for name in SUPERSEDED_DIMENSIONS
    }
    group = extended(held, SUPERSEDED_VARIABLES, labels)
    places = tuple(group.indexes[name].get_indexer(of_each_cell[name]) for name in SUPERSEDED_DIMENSIONS)
    for name in SUPERSEDED_VARIABLES:
        group[name].values[places] = cells[name].values[indexes]
    return group
