"""Tells the cells of a row's newest revision from the older ones, which no fit may mix with them."""

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError, listed
from adjbai.core.revisions import NO_REVISION, arm_set_revision_under

FINISHED = ("done", "capped")  # the statuses of a cell that has a result


def finished_revisions(results: xr.Dataset) -> xr.DataArray:
    """Each finished cell's revision, and ``NO_REVISION`` for the other cells."""
    results = with_revision_variable(results)
    return results["revision"].where(results["status"].isin(FINISHED), NO_REVISION)


def is_older(revisions: xr.DataArray, dimension: str) -> xr.DataArray:
    """Whether a newer revision lies along this dimension."""
    return (revisions != NO_REVISION) & (revisions < revisions.max(dimension))


def has_several_revisions(results: xr.Dataset) -> bool:
    """Whether some results are older than others of their algorithm and environment, or have older hulls.

    Two algorithms may have different revisions although both are up to date, so that alone does not count.
    """
    revision = finished_revisions(results)
    newest = np.maximum(revision.max(["arm_set", "T", "delta"]), arm_set_revision_under(int(revision.max())))
    return bool(((revision != NO_REVISION) & (revision < newest)).any())


def with_revision_variable(results: xr.Dataset) -> xr.Dataset:
    """In the group ``superseded`` the revision is a dimension, and results from elsewhere may have none."""
    if "revision" not in results.variables:
        return results.assign(revision=NO_REVISION)
    if results.sizes.get("revision", 1) > 1:
        choices = listed(results["revision"].values)
        raise InputError(f"these results hold the revisions {choices}; choose one with .sel(revision=...)")
    if "revision" in results.dims:
        results = results.squeeze("revision")
    return results.reset_coords("revision") if "revision" in results.coords else results
