"""Swept options as coordinates. They follow from the labels, and are stored for users of plain xarray."""

import xarray as xr

from adjbai.core.study.labels import option_names, with_options
from adjbai.storage import schema

_GROUPS = (schema.RESULTS, schema.SUMMARY)
_RESERVED = {
    "T",
    "T_over_H",
    schema.MANIFEST,
    *schema.GROUPS,
    *schema.CELL_VARIABLES,
    *schema.SUMMARY_VARIABLES,
}


def as_read(dataset: xr.Dataset, group: str) -> xr.Dataset:
    return with_options(dataset, _RESERVED) if group in _GROUPS else dataset


def as_written(dataset: xr.Dataset, group: str) -> xr.Dataset:
    """Each array is a folder, and many file systems take `K` and `k` for one, so the second becomes `k_`."""
    dataset, taken = as_read(dataset, group), {name.lower() for name in _RESERVED}
    for name in sorted(option_names(dataset)):
        stored = name
        while stored.lower() in taken:
            stored += "_"
        taken.add(stored.lower())
        dataset = dataset.rename_vars({name: stored})
    return dataset
