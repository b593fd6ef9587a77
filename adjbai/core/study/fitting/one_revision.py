"""Tells which stored cells a later change has outdated, and which cells one fit may use together."""

import json
from collections.abc import Iterator
from typing import Any

import xarray as xr

from adjbai.core import revisions
from adjbai.core.errors import InputError, listed
from adjbai.core.revisions import NO_REVISION, Cells, Change, name_in
from adjbai.core.study.labels import meanings_of

FINISHED = ("done", "capped")  # the statuses of a cell that has a result


def changes_since(results: xr.Dataset) -> Iterator[tuple[Change, xr.DataArray]]:
    """Each change that came after some of these cells were computed, and the cells that it outdates."""
    results = with_revision_variable(results)
    revision = results["revision"].where(results["revision"] != NO_REVISION).broadcast_like(results["status"])
    oldest = float(revision.min())
    if later := [change for change in revisions.CHANGES if change.revision > oldest]:
        cells = _described(results, revision)
        for change in later:
            outdated = (revision < change.revision) & change.selects(cells)
            if outdated.any():
                yield change, outdated


def is_outdated(results: xr.Dataset, by: Any = float("inf")) -> xr.DataArray:
    """Whether a change has outdated each cell. ``by`` leaves out the changes after that revision."""
    found = xr.zeros_like(results["status"], bool)
    for change, outdated in changes_since(results):
        found = found | (outdated & (change.revision <= by))
    return found


def finished_revisions(results: xr.Dataset) -> xr.DataArray:
    """Each finished cell's revision, and ``NO_REVISION`` for the other cells.

    A cell counts as of the newest revision among those of its algorithm and environment if no change up to
    that one has outdated it. So the cells that an upgrade kept are fitted together with the new ones.
    """
    results = with_revision_variable(results)
    own = results["revision"].where(results["status"].isin(FINISHED), NO_REVISION)
    newest = own.max([name for name in own.dims if name not in ("algorithm", "environment")])
    # Without the labels' meanings, or the changes of a later release, no older cell is known to hold.
    can_tell = (newest <= revisions.current_revision()) & ("meanings" in results.attrs)
    may_hold = (own != NO_REVISION) & (own < newest) & can_tell
    if not may_hold.any():
        return own
    return own.where(~may_hold | is_outdated(results, by=newest), newest)


def is_older(revision: xr.DataArray, dimensions: str | list[str]) -> xr.DataArray:
    """Whether a newer revision lies along these dimensions."""
    return (revision != NO_REVISION) & (revision < revision.max(dimensions))


def has_several_revisions(results: xr.Dataset) -> bool:
    """Whether some results are older than others of their algorithm and environment, and left out for it."""
    return bool(is_older(finished_revisions(results), ["arm_set", "T", "delta"]).any())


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


def _described(results: xr.Dataset, like: xr.DataArray) -> Cells:
    """What a change can select by, as arrays that broadcast to the shape of ``like``."""

    def of_labels(dimension: str, key: str) -> xr.Variable:
        labels, meanings = results[dimension].variable, meanings_of(results, dimension)
        known = [meanings[label] for label in labels.values.flat]
        values = [name_in(meaning) if key == "name" else str(meaning.get(key, "")) for meaning in known]
        return xr.Variable(labels.dims, values if labels.dims else values[0])

    fields = {name: results[name].variable for name in Cells._fields if name in results.data_vars} | {
        "algorithm": of_labels("algorithm", "name"),
        "design": of_labels("algorithm", "design"),
        "kind": of_labels("environment", "name"),
        "noise_kind": of_labels("environment", "noise_kind"),
    }
    if "method" in fields:  # a cell that was infeasible has no method but the one that the study asked for
        asked_for = json.loads(results.attrs.get("meanings", "{}")).get("method", "")
        fields["method"] = fields["method"].where(fields["method"] != "", asked_for)
    return Cells(**{name: values.set_dims(like.dims).values for name, values in fields.items()})
