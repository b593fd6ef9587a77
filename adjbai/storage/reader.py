"""Reading a store, also while a run is writing to it."""

import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.errors import InputError
from adjbai.core.revisions import hull_revision
from adjbai.storage.access.location import Location, StoreLike
from adjbai.storage.groups.ragged import unpack
from adjbai.storage.schema import ARM_SETS, RESULTS, SUPERSEDED_ARM_SETS
from adjbai.storage.snapshots.snapshot import read_snapshot


def open_results(store: StoreLike, group: str = RESULTS) -> xr.Dataset:
    """Reads a store's cells into memory, all from one moment. It changes nothing in the store.

    ``store`` is a path or an s3:// URL. With ``group="summary"`` it reads the fitted constants instead, and
    with ``group="superseded"`` the cells that a run has set aside. It raises ``InputError`` if the
    store is missing or damaged, or has no such group.

    >>> results = adjbai.open_results("study.zarr")
    >>> results["error"].dims
    ('arm_set', 'T', 'delta', 'algorithm', 'environment')
    >>> adjbai.open_results("study.zarr", "summary")["constant"].dims
    ('arm_set', 'delta', 'algorithm', 'environment')
    """
    snapshot = read_snapshot(Location(store))
    if group not in snapshot:
        raise InputError(f"the store {snapshot.location} has no group {group!r}")
    return snapshot[group]


def open_arm_sets(results: StoreLike | xr.Dataset, revision: int | None = None) -> dict[str, ArmSet]:
    """Reads each arm set of a store with its hull and designs, and returns them by label.

    ``results`` is a store, or a dataset that was opened from one. An arm set that no run has reached yet is
    left out. With a ``revision``, the hulls and designs are those on which cells of that revision rest, even
    if they have been superseded. For ``superseded.sel(revision=...)`` that is the default.

    >>> arm_set = adjbai.open_arm_sets("study.zarr")["ab"]
    >>> arm_set.arms.shape, len(arm_set.graph.edges)
    ((2, 2), 1)
    >>> round(arm_set.design("adjacent").value, 3)
    4.0
    """
    store = results.encoding.get("source") if isinstance(results, xr.Dataset) else results
    if store is None:
        raise InputError("this dataset no longer records which store it came from; pass the store's path")
    if revision is None and isinstance(results, xr.Dataset) and "revision" in results.coords:
        revision = int(results["revision"].max())
    snapshot = read_snapshot(Location(store))
    groups = [ARM_SETS] if revision is None else [SUPERSEDED_ARM_SETS, ARM_SETS]
    stored = [one for group in groups if group in snapshot for one in unpack(snapshot[group])]
    if revision is not None:
        # Of the hulls that held under that revision, the newest comes last and so stands for its label.
        stored = [one for one in stored if hull_revision(revision) <= one.revision <= revision]
    return {one.label: one.arm_set for one in stored}
