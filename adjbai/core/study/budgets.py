"""Budgets in units of H_Adjacent: from ``T_over_H`` to rounds, and from a study's results back again."""

import json
import math
import warnings

import numpy as np
import xarray as xr

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.kinds import Setting
from adjbai.core.environments.ranking import rank_arms
from adjbai.core.revisions import NO_REVISION

# Renard's preferred numbers R10. The ladder is the same in every study, so a store can grow along it.
_STEPS = (1, 1.25, 1.6, 2, 2.5, 3.15, 4, 5, 6.3, 8)
_LADDER = np.unique([round(step * 10**power) for power in range(12) for step in _STEPS])
_WIDEST_STEP = 1.3  # between two rungs; a T that is further from the wanted one belongs to another ratio
_REFERENCE_BUDGET = 10_000  # long enough for the mean of a drift to settle, and still quick to build


def on_ladder(budgets: Floats) -> Ints:
    """The nearest rungs in ratio. The top ones are above the largest T that is allowed."""
    return _LADDER[np.searchsorted(np.sqrt(_LADDER[:-1] * _LADDER[1:].astype(float)), budgets)]


def reference_budget(environment: Environment) -> int:
    """The T at which to measure the gap of an environment's own θ, which may depend on T a little."""
    rows = environment.kind.options["theta"] if environment.kind.name == "custom" else ()
    segments = max(len(np.atleast_2d(rows)), 1)
    return segments * math.ceil(_REFERENCE_BUDGET / segments)


def own_gap(arm_set: ArmSet, environment: Environment) -> float:
    """The min-gap of θ as it is given. Where there is none, any number will do: those cells will say why."""
    try:
        setting = Setting(arm_set, reference_budget(environment), math.nan, environment.noise)
        return min(rank_arms(arm_set, one).gap for one in environment.sequences(setting))
    except Exception:
        return 1.0


def is_listed(results: xr.Dataset) -> xr.DataArray:
    """Whether some study asked for each cell. The others are in the store only to fill its grid."""
    revision = results.get("revision", 0)
    return (results["status"] != "pending") | (revision != NO_REVISION)


def budget_dimension(results: xr.Dataset) -> str:
    return "T_over_H" if "T_over_H" in results.dims else "T"


def by_relative_budget(results: xr.Dataset) -> xr.Dataset:
    """The results of a study that gave ``T_over_H``, with that dimension in place of ``T``.

    Each arm set has budgets of its own there, so only this way do the arm sets line up. ``T`` becomes a
    variable. The results of any other study are returned as they are.
    """
    ratios = json.loads(results.attrs.get("study", "{}")).get("T_over_H")
    if not ratios or "T" not in results.dims:
        return results
    ratio = xr.DataArray(ratios, {"T_over_H": ratios})
    budgets = results["T"].where(is_listed(results).any("algorithm"))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where no cell has run
        complexity = results["complexity"].median(["T", "algorithm"]).fillna(budgets.min("T") / ratios[0])
    unit = _recorded_units(results).where(results["delta"].isnull()).fillna(complexity)
    wanted = xr.apply_ufunc(on_ladder, unit * ratio)
    distance = np.abs(np.log(budgets / wanted)).fillna(np.inf)
    found = distance.min("T") <= math.log(_WIDEST_STEP)
    nearest = distance.reduce(np.argmin, "T")
    dimensions = ["T_over_H" if name == "T" else name for name in results["status"].dims]
    aligned = results.isel(T=nearest).reset_coords("T")
    aligned = aligned.assign(revision=aligned.get("revision", 0) + xr.zeros_like(aligned["status"], int))
    absent = {"status": "pending", "revision": NO_REVISION} | ({"trials": 0} if "trials" in aligned else {})
    absent |= {str(name): np.nan for name, values in aligned.items() if values.dtype.kind == "f"}
    blanked = {name: aligned[name].where(found, fill) for name, fill in absent.items()}
    return aligned.assign(blanked).transpose(*dimensions)


def _recorded_units(results: xr.Dataset) -> xr.DataArray:
    """The H that set the budgets of an own θ. The cells cannot tell it, since their gap may change with T."""
    units = json.loads(results.attrs.get("budget_units", "{}"))
    labels = {name: results[name].values.tolist() for name in ("arm_set", "environment")}
    rows = [units.get(label, {}) for label in labels["arm_set"]]
    values = [[row.get(name, np.nan) for name in labels["environment"]] for row in rows]
    return xr.DataArray(values, {name: results[name].variable for name in labels}, list(labels))
