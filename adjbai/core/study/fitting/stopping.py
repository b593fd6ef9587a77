"""The rows of a study whose algorithm stops by itself, and how their rounds grow as the risk falls."""

import json

import numpy as np
import xarray as xr

from adjbai.core.estimation.tally import NORMAL_QUANTILE
from adjbai.core.study.labels import meanings_of, without_option

ROUND_VARIABLES = ("rounds", "rounds_low", "rounds_high", "stopped", "nominal_risk", "least_rounds")
# A plug-in that does not declare it still counts as stopping if the share of T that it uses falls by this
# factor. One that only leaves a few rounds over keeps its constant.
_FALL_IN_SHARE = 2


def stops(results: xr.Dataset) -> xr.DataArray:
    """For each row, whether T is only a cap. Its error then does not fall with T, and has no exponent."""
    if "may_stop" not in results:  # as in a dataset that an earlier release saved
        return xr.zeros_like(results["status"], bool).any("T")
    cells = results[["rounds", "stopped", "nominal_risk", "may_stop"]].reset_coords(drop=True)
    shares = cells["rounds"] / cells["T"]
    is_last = _is_last(shares.notnull())
    earlier = shares.where(~is_last, 0).fillna(0).max("T")
    has_fallen = _FALL_IN_SHARE * shares < earlier.where(earlier > 0, 1)
    says_so = cells["may_stop"].fillna(False).astype(bool) | cells["nominal_risk"].notnull()
    return (says_so | (is_last & has_fallen & (cells["stopped"] > 0))).any("T")


def at_largest_cap(results: xr.Dataset, finished: xr.DataArray) -> xr.Dataset:
    """Each row's numbers at the largest T that has a result, which is kept as ``cap``."""
    names = [*ROUND_VARIABLES, "least_slope", "log_error", "log_error_low", "log_error_high"]
    cells = xr.Dataset({name: results.get(name, finished * np.nan) for name in names})
    cells = cells.assign(cap=results["T"])
    is_last = _is_last(finished & cells["rounds"].notnull())
    return cells.where(is_last).sum("T", min_count=1).reset_coords(drop=True)


def _is_last(is_there: xr.DataArray) -> xr.DataArray:
    return is_there & (is_there["T"] == is_there["T"].where(is_there, 0).max("T"))


def sweeps_of_risk(results: xr.Dataset) -> np.ndarray:
    """A key for each algorithm, shared by those that differ only in their ``stop_risk``.

    The label is not enough: it may omit fixed options, and a later run can change those.
    """
    keys = [
        json.dumps([without_option(label, "stop_risk"), meaning | {"stop_risk": None}], sort_keys=True)
        for label, meaning in meanings_of(results, "algorithm").items()
    ]
    return np.array(keys, object)


@np.errstate(all="ignore")
def slopes(rows: xr.Dataset, sweeps: np.ndarray) -> xr.Dataset:
    """The least-squares slope of the mean rounds against ln(1/risk), in every row of a sweep of the risk.

    A mean that the cap has cut short is left out. The interval allows for sampling error, and not for a bend.
    """
    rows = rows.transpose("algorithm", ...)
    depths = -np.log(rows["nominal_risk"].where(rows["stopped"] == 1).values)
    rounds = rows["rounds"].values
    errors = (rows["rounds_high"] - rows["rounds_low"]).values / (2 * NORMAL_QUANTILE)
    slope, margin = np.full((2, *rounds.shape), np.nan)
    for sweep in set(sweeps):
        members = sweeps == sweep
        depth = depths[members]
        for index in range(1, len(depth)):  # Two labels for one risk share their trials, which count once.
            depth[index] = np.where((depth[:index] == depth[index]).any(axis=0), np.nan, depth[index])
        centred = depth - np.nansum(depth, axis=0) / np.isfinite(depth).sum(axis=0)
        is_fitted = np.fmax.reduce(depth) > np.fmin.reduce(depth)
        factors = centred / np.nansum(centred**2, axis=0)  # the slope is this combination of the means
        slope[members] = np.where(is_fitted, np.nansum(factors * rounds[members], axis=0), np.nan)
        margin[members] = NORMAL_QUANTILE * np.sqrt(np.nansum((factors * errors[members]) ** 2, axis=0))
    found = {"rounds_slope": slope, "rounds_slope_low": slope - margin, "rounds_slope_high": slope + margin}
    return xr.Dataset({name: rows["rounds"].copy(data=one) for name, one in found.items()})
