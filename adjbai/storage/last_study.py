"""The part of a store's results that its last study lists."""

import json

import xarray as xr

from adjbai.core.study.labels import trimmed_to
from adjbai.storage.groups import coordinates
from adjbai.storage.schema import CELL_VARIABLES, RESULTS


def last_study(results: xr.Dataset) -> xr.Dataset:
    """Leaves out the labels and cells that only earlier studies of the same store listed.

    A run's tables, fits and findings cover these cells. Results with none of them are returned as they are.

    >>> results = adjbai.last_study(adjbai.open_results("study.zarr"))
    >>> bool(results["in_study"].all())
    True
    """
    if "in_study" not in results or results["in_study"].all() or not results["in_study"].any():
        return results
    in_study = results["in_study"].compute()
    cells = trimmed_to(results, in_study)
    # An arm set may have budgets or gaps of its own, so the labels that stay can still span other cells.
    fills = {name: one.fill for name, one in CELL_VARIABLES.items() if name in cells and name != "in_study"}
    cells = cells.assign({name: cells[name].where(cells["in_study"], fill) for name, fill in fills.items()})
    if len(in_study.dims) == len(CELL_VARIABLES["in_study"].dimensions):
        cells = coordinates.as_read(cells, RESULTS)  # without the options that only the dropped labels had
    cells.encoding = results.encoding
    return cells


def whole_store(results: xr.Dataset) -> xr.Dataset:
    """Tables line budgets up by the last study's ``T_over_H``, which would hide those of earlier studies."""
    study = json.loads(results.attrs.get("study", "{}"))
    if "T_over_H" not in study or "in_study" not in results:
        return results
    if (results["in_study"] | (results["status"] == "pending")).all():
        return results
    del study["T_over_H"]
    return results.assign_attrs(study=json.dumps(study, ensure_ascii=False))
