"""From a study's results to a constant and a verdict for each row of budgets."""

from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.study.fit import fit_constant, settled
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.verdict import Row, exclusion, left_out_arm_sets, scaling, verdict

ROW_DIMENSIONS = ("arm_set", "delta", "algorithm", "environment")
_LEAST_EXPONENT = 1e-9  # a difference of logarithms near 1 that is this large still has six digits


def with_all_dimensions(results: xr.Dataset) -> xr.Dataset:
    """Puts back what ``sel`` with a single label removed."""
    wanted = ROW_DIMENSIONS if "constant" in results else DIMENSIONS  # a summary has no T
    return results.expand_dims([name for name in wanted if name not in results.dims])


@np.errstate(all="ignore")
def summarize(results: xr.Dataset) -> xr.Dataset:
    """On ``ROW_DIMENSIONS``: constant, constant_low, constant_high, predicted_constant, points, theorem
    ("1", "2", "1 and 2" or "none"), bounds ("inside", "undecided", "violated" or "none"), verdict, and the
    constants in the two bounds at the row's noise and norms: guaranteed_constant and ceiling_constant.
    scaling_exclusion says why the test across arm sets leaves a row out, and is empty if it does not.

    On those without ``arm_set``: spread_adjacent, spread_g and scaling, the test of the paper's main claim.
    """

    results = _with_bound_constants(with_all_dimensions(results).sortby("T"))
    results = results.assign(status=statuses(results))
    sizes = {dimension: results.sizes[dimension] for dimension in (*ROW_DIMENSIONS, "T")}

    def values(name: str) -> np.ndarray:
        return results.variables[name].set_dims(sizes).values

    status, notes = values("status"), values("note")
    finished = (status == "done") | (status == "capped")
    cells = {field.name: values(field.name) for field in fields(Row) if field.name != "missing"}
    fit = fit_constant(
        cells["T"] / cells["complexity"],
        np.where(finished, cells["log_error"], np.nan),
        cells["log_error_low"],
        cells["log_error_high"],
        cells["neighbours"],
        gaussian=~np.isnan(cells["predicted_constant"]).all(axis=-1),
        rounding=(values("complexity_g") * values("gap") ** 2) ** 2 / cells["T"],  # d²/T
    )

    shape = fit.constant.shape
    theorem, bounds, verdicts, exclusions = (np.full(shape, "none", dtype=object) for _ in range(4))
    predicted, guaranteed, ceiling, ratios = np.full((4, *shape), np.nan)
    complexity_ratio = cells["complexity"] / values("complexity_g")
    for index in np.ndindex(shape):
        kept = finished[index]
        missing = zip(*(column[index][~kept].tolist() for column in (cells["T"], status, notes)), strict=True)
        row = Row(
            **{name: column[index][kept] for name, column in cells.items()},
            missing={budget: (its_status, note) for budget, its_status, note in missing},
        )
        fitted = [float(part[index]) for part in fit[:3]]
        theorem[index], bounds[index] = row.theorem, row.bounds
        guaranteed[index], ceiling[index] = row.guaranteed, row.ceiling
        exclusions[index] = exclusion(row, settled(*fitted))
        try:
            verdicts[index] = verdict(row, *fitted)
        except (ArithmeticError, ValueError) as error:  # one row must not cost a store its whole summary
            verdicts[index] = f"No verdict: this row's stored numbers raised {error!r}."
        if kept.any():
            predicted[index], ratios[index] = row.predicted_constant[-1], complexity_ratio[index][kept][-1]

    spreads = np.full((2, *shape[1:]), np.nan)
    findings = np.empty(shape[1:], dtype=object)
    for index in np.ndindex(shape[1:]):
        across: Any = (slice(None), *index)
        used = exclusions[across] == ""
        *spreads[across], finding = scaling(fit.constant[across][used], ratios[across][used])
        findings[index] = finding + left_out_arm_sets(results["arm_set"].values, exclusions[across])

    by_row = {
        "constant": fit.constant,
        "constant_low": fit.low,
        "constant_high": fit.high,
        "predicted_constant": predicted,
        "guaranteed_constant": guaranteed,
        "ceiling_constant": ceiling,
        "points": fit.points,
        "theorem": theorem,
        "bounds": bounds,
        "scaling_exclusion": exclusions,
        "verdict": verdicts,
    }
    across_arm_sets = {"spread_adjacent": spreads[0], "spread_g": spreads[1], "scaling": findings}
    return xr.Dataset(
        {name: (ROW_DIMENSIONS, data) for name, data in by_row.items()}
        | {name: (ROW_DIMENSIONS[1:], data) for name, data in across_arm_sets.items()},
        {dimension: results[dimension] for dimension in ROW_DIMENSIONS},
    )


def statuses(results: xr.Dataset) -> xr.DataArray:
    """Each cell's status, or "damaged" if it is finished but holds numbers that no simulation gives."""
    status = results["status"].astype(object)
    return status.where(has_estimate(results) | ~status.isin(["done", "capped"]), "damaged")


def has_estimate(results: xr.Dataset) -> xr.DataArray:
    low, high = results["log_error_low"], results["log_error_high"]
    valid = (low <= results["log_error"]) & (results["log_error"] <= high) & (high > -np.inf) & (high <= 0)
    for name in ("complexity", "complexity_g", "gap", "neighbours"):
        valid = valid & (results[name] > 0) & (results[name] < np.inf)
    return valid


def _with_bound_constants(results: xr.Dataset) -> xr.Dataset:
    """Cells from adjbai 0.2 hold the bounds without their constants, so those are worked out backward.

    The subtraction cancels when c·T/H is tiny, as it is in natural units. The constant then stays unknown.
    """
    exponents = {
        "guaranteed_constant": np.log(results["neighbours"]) - results["log_upper_bound"],
        "ceiling_constant": -np.log(4) - results["log_lower_bound"],
    }
    for name, exponent in exponents.items():
        recovered = exponent.where(exponent > _LEAST_EXPONENT) * results["complexity"] / results["T"]
        results = results.assign({name: results[name].fillna(recovered) if name in results else recovered})
    return results
