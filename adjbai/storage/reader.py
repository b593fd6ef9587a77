"""Reading a store, also while a run is writing to it."""

import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.errors import InputError
from adjbai.storage.location import Location, StoreLike
from adjbai.storage.ragged import unpack
from adjbai.storage.schema import ARM_SETS, RESULTS
from adjbai.storage.snapshot import read_snapshot


def open_results(store: StoreLike, group: str = RESULTS) -> xr.Dataset:
    """The store's cells, or with ``group="summary"`` its constants: in memory, and all from one moment."""
    location = Location(store)
    groups = read_snapshot(location, [group])
    if group not in groups:
        raise InputError(f"the store {location} has no group {group!r}")
    return groups[group]


def open_arm_sets(results: StoreLike | xr.Dataset) -> dict[str, ArmSet]:
    """Each arm set with its hull and designs, by label, from a store or from a dataset opened from one.

    An arm set that no run has reached yet is left out.
    """
    store = results.encoding.get("source") if isinstance(results, xr.Dataset) else results
    if store is None:
        raise InputError("this dataset no longer records which store it came from; pass the store's path")
    groups = read_snapshot(Location(store), [ARM_SETS])
    return unpack(groups[ARM_SETS]) if groups else {}
