"""Each arm's share of the recommendations and of the pulls, read from the cells' tallies."""

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError
from adjbai.core.options import unknown
from adjbai.core.simulation.progress import Progress
from adjbai.storage.access.location import Location, StoreLike
from adjbai.storage.groups.ragged import unpack
from adjbai.storage.schema import ARM_SETS, PROGRESS, RESULTS
from adjbai.storage.snapshots.snapshot import read_snapshot

_SHARES = {
    "recommended": "the share of trials that recommend the arm",
    "allocation": "the arm's share of the pulls",
}


def open_shares(store: StoreLike, arm_set: str) -> xr.Dataset:
    """Reads ``recommended`` and ``allocation`` for the cells of one arm set, along a dimension ``arm``.

    The study needs ``shares = true`` under ``[trials]``. Cells that were run without it are NaN. Where an
    environment has several sequences, the shares are those under the sequence of most errors. An arm set
    with candidates of its own has ``recommended`` along a dimension ``candidate``.

    >>> shares = adjbai.open_shares("shares.zarr", "circle(K=8)")
    >>> shares["recommended"].dims
    ('T', 'delta', 'algorithm', 'environment', 'arm')
    >>> round(float(shares["allocation"].sum("arm").min()), 9)
    1.0
    """
    snapshot = read_snapshot(Location(store))
    stored = {one.label: one.arm_set for one in unpack(snapshot[ARM_SETS])} if ARM_SETS in snapshot else {}
    if arm_set not in stored:
        raise unknown("arm set", arm_set, stored)
    cells, found = snapshot[PROGRESS]["progress"].sel(arm_set=arm_set), stored[arm_set]
    along = {"recommended": "candidate" if found.has_candidates else "arm", "allocation": "arm"}
    names = {
        along["recommended"]: np.array(found.candidate_names, object),
        "arm": np.array(found.names, object),
    }
    shares = {name: np.full((*cells.shape, len(names[along[name]])), np.nan) for name in _SHARES}
    for cell, text in np.ndenumerate(cells.values):
        if '"recommended"' in text:
            estimate = Progress.from_json(text).full_estimate
            for name, values in shares.items():
                values[cell] = getattr(estimate, name)
    if np.isnan(shares["recommended"]).all():
        raise InputError(
            f"the store {snapshot.location} has no shares for {arm_set!r}; set `shares = true` under "
            "[trials], and run the study again"
        )
    return xr.Dataset(
        {
            name: ((*cells.dims, along[name]), shares[name], {"description": _SHARES[name]})
            for name in _SHARES
        },
        {**snapshot[RESULTS].sel(arm_set=arm_set).coords, **names},
    )
