"""Keeps cells of different revisions out of one fit, and out of one comparison across arm sets."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError, listed
from adjbai.core.revisions import NO_REVISION, arm_set_revision_under


def fit_within_revisions(results: xr.Dataset, fit: Callable[[xr.Dataset], xr.Dataset]) -> xr.Dataset:
    """Calls ``fit`` with only the newest revision of each row, and adds to its verdicts what was left out."""
    results = _with_revision_variable(results)
    finished = _is_finished(results)
    revision = results["revision"].where(finished, NO_REVISION)
    of_row = revision.max("T")
    older_cells = finished & (revision < of_row)
    summary = fit(_without(results, older_cells))
    dimensions = summary["verdict"].dims
    summary["revision"] = of_row.transpose(*dimensions).variable

    left_out = older_cells.sum("T").transpose(*dimensions).values
    for row in zip(*np.nonzero(left_out), strict=True):
        summary["verdict"].values[row] += (
            f" Only revision {summary['revision'].values[row]} is fitted; "
            f"older cells are left out ({left_out[row]:,})."
        )

    older_rows = (summary["revision"] != NO_REVISION) & (summary["revision"] < of_row.max("arm_set"))
    if older_rows.any():
        compared = fit(_without(results, older_cells | older_rows))
        summary.update(compared.drop_dims("arm_set"))
        _name_older_arm_sets(summary, older_rows)
    return summary


def has_several_revisions(results: xr.Dataset) -> bool:
    """Whether some results are older than others of their algorithm and environment, or have older hulls.

    Two algorithms may have different revisions although both are up to date, so that alone does not count.
    """
    results = _with_revision_variable(results)
    revision = results["revision"].where(_is_finished(results), NO_REVISION)
    newest = np.maximum(revision.max(["arm_set", "T", "delta"]), arm_set_revision_under(int(revision.max())))
    return bool(((revision != NO_REVISION) & (revision < newest)).any())


def _with_revision_variable(results: xr.Dataset) -> xr.Dataset:
    """In the group ``superseded`` the revision is a dimension, and results from elsewhere may have none."""
    if "revision" not in results.variables:
        return results.assign(revision=NO_REVISION)
    if results.sizes.get("revision", 1) > 1:
        choices = listed(results["revision"].values)
        raise InputError(f"these results hold the revisions {choices}; choose one with .sel(revision=...)")
    if "revision" in results.dims:
        results = results.squeeze("revision")
    return results.reset_coords("revision") if "revision" in results.coords else results


def _is_finished(results: xr.Dataset) -> xr.DataArray:
    return (results["status"] == "done") | (results["status"] == "capped")


def _without(results: xr.Dataset, cells: xr.DataArray) -> xr.Dataset:
    return results.assign(status=results["status"].where(~cells, "pending")) if cells.any() else results


def _name_older_arm_sets(summary: xr.Dataset, older_rows: xr.DataArray) -> None:
    is_older = older_rows.transpose(*summary["scaling"].dims, "arm_set").values
    for setting in zip(*np.nonzero(is_older.any(axis=-1)), strict=True):
        labels = listed(summary["arm_set"].values[is_older[setting]])
        summary["scaling"].values[setting] += f" Left out because of an older revision: {labels}."
