"""Stores that other releases wrote, as this release sees them. Nothing here touches the disk."""

import json

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError, listed
from adjbai.core.revisions import NO_REVISION
from adjbai.core.study.fitting.one_revision import has_several_revisions
from adjbai.core.study.fitting.summary import fit_rows
from adjbai.core.study.labels import split_label
from adjbai.storage import schema
from adjbai.storage.access.location import Location
from adjbai.storage.schema import PROGRESS, RESULTS, SUMMARY
from adjbai.storage.snapshots.root import DamagedStoreError


def completed(dataset: xr.Dataset, group: str) -> xr.Dataset:
    """With each declared variable that the dataset lacks, at its fill value."""
    missing = {
        name: variable.filled(dataset.sizes)
        for name, variable in schema.GROUPS.get(group, {}).items()
        if name not in dataset.variables and set(variable.dimensions) <= set(dataset.dims)
    }
    return dataset.assign(missing)


def from_format_1(groups: dict[str, xr.Dataset], location: Location) -> dict[str, xr.Dataset]:
    """Adds each cell's revision. Format 1 kept it with the tallies, and only where it was not 0."""
    results = completed(groups[RESULTS], RESULTS)
    revision = np.where((results["status"] != "pending") | _in_last_study(results), 0, NO_REVISION)
    trials = np.zeros_like(revision)
    try:
        for cell, text in np.ndenumerate(groups[PROGRESS]["progress"].values):
            if text:
                progress = json.loads(text)
                revision[cell] = progress.get("revision", 0)
                first_tallies = progress["tallies"][:1] + progress["rest"][:1]
                trials[cell] = sum(tally["trials"] for tally in first_tallies)
    except (ValueError, KeyError) as error:
        raise DamagedStoreError(location, [f"progress cannot be read ({error})"]) from error
    # Format 1 has no digests, so this is the only sign of chunks that come from different snapshots.
    if not np.array_equal(trials, results["trials"]) or (results["failures"] > trials).any():
        raise DamagedStoreError(location, ["trials, failures and progress do not agree"])
    results["revision"].values = revision

    migrated = groups | {RESULTS: results}
    if SUMMARY in groups and has_several_revisions(results):  # the stored fit mixed them
        migrated[SUMMARY] = schema.described(_refitted(results), SUMMARY)
    return migrated


def _in_last_study(results: xr.Dataset) -> xr.DataArray:
    """Format 1 did not record which pending cells were asked for, so the last study's tables must tell."""
    study = json.loads(results.attrs["study"])
    gaps = results["delta"].isin(study["delta"]) if "delta" in study else results["delta"].isnull()
    inside = results["T"].isin(study["T"]) & gaps
    algorithms = [table.get("label", table["name"]) for table in study["algorithms"]]
    for dimension, tables in (
        ("arm_set", study["arm_sets"]),
        ("algorithm", algorithms),
        ("environment", study["environments"]),
    ):
        names = {split_label(label)[0] for label in tables}
        is_named = [split_label(label)[0] in names for label in results[dimension].values]
        inside = inside & results[dimension].copy(data=is_named)
    return inside


def _refitted(results: xr.Dataset) -> xr.Dataset:
    """A summary with new numbers, and without the stored sentences, which spoke of the old ones."""
    numbers = fit_rows(results)[0]
    advice = "The stored sentence may rest on several revisions; `adjbai summary` gives the right one."
    return numbers.assign(
        verdict=xr.full_like(numbers["theorem"], advice),
        scaling=xr.full_like(numbers["spread_g"], advice, object),
    )


def later_version_error(location: Location, what: str) -> InputError:
    return InputError(
        f"a later version of adjbai has written to {location} ({what}). This version can read the store, but "
        "must not write to it. Nothing was changed. Upgrade adjbai, or choose another store with --store."
    )


def require_known(arrays: list[str], location: Location) -> None:
    """Refuses to write beside variables that this release could not keep in step with the cells."""
    unknown = []
    for path in arrays:
        group, _, name = path.rpartition("/")
        variables = schema.GROUPS.get(group, {})
        if name not in variables and not any(name in one.dimensions for one in variables.values()):
            unknown.append(path)
    if unknown:
        raise later_version_error(location, f"it holds {listed(unknown)}")
