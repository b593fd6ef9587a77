"""From a study's results to a constant and a verdict for each row of budgets."""

from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.study.fit import fit_constant, settled
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.one_revision import fit_within_revisions
from adjbai.core.study.verdict import Row, scaling, verdict

ROW_DIMENSIONS = ("arm_set", "delta", "algorithm", "environment")


def with_all_dimensions(results: xr.Dataset) -> xr.Dataset:
    """Puts back what ``sel`` with a single label removed."""
    wanted = ROW_DIMENSIONS if "constant" in results else DIMENSIONS  # a summary has no T
    return results.expand_dims([name for name in wanted if name not in results.dims])


def summarize(results: xr.Dataset) -> xr.Dataset:
    """On ``ROW_DIMENSIONS``: constant, constant_low, constant_high, predicted_constant, points, theorem
    ("1", "2", "1 and 2" or "none"), bounds ("inside", "undecided", "violated" or "none"), verdict, and the
    constants in the two bounds at the row's noise and norms: guaranteed_constant and ceiling_constant.

    On those without ``arm_set``: spread_adjacent, spread_g and scaling, the test of the paper's main claim.
    """
    return fit_within_revisions(with_all_dimensions(results), _summarize)


def _summarize(results: xr.Dataset) -> xr.Dataset:
    sizes = {dimension: results.sizes[dimension] for dimension in (*ROW_DIMENSIONS, "T")}

    def values(name: str) -> np.ndarray:
        return results.variables[name].set_dims(sizes).values

    status, notes = values("status"), values("note")
    finished = (status == "done") | (status == "capped")
    cells = {field.name: values(field.name) for field in fields(Row)}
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
    theorem, bounds, verdicts = (np.full(shape, "none", dtype=object) for _ in range(3))
    predicted, guaranteed, ceiling, ratios = np.full((4, *shape), np.nan)
    complexity_ratio = cells["complexity"] / values("complexity_g")
    for index in np.ndindex(shape):
        kept = finished[index]
        if not kept.any():
            verdicts[index] = f"No result: {notes[index][-1] or 'not run yet'}"
            continue
        row = Row(**{name: column[index][kept] for name, column in cells.items()})
        theorem[index], bounds[index] = row.theorem, row.bounds
        verdicts[index] = verdict(row, *(float(part[index]) for part in fit[:3]))
        predicted[index], guaranteed[index], ceiling[index] = (
            row.predicted_constant[-1],
            row.guaranteed,
            row.ceiling,
        )
        # A longer θ lowers the constant by itself, which would pass for an effect of the arm set.
        ratios[index] = complexity_ratio[index][kept][-1] if row.within_assumptions[-1] else np.nan

    spreads = np.full((2, *shape[1:]), np.nan)
    findings = np.empty(shape[1:], dtype=object)
    sharp = np.where(settled(fit.constant, fit.low, fit.high), fit.constant, np.nan)
    for index in np.ndindex(shape[1:]):
        across: Any = (slice(None), *index)
        *spreads[across], findings[index] = scaling(sharp[across], ratios[across])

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
        "verdict": verdicts,
    }
    across_arm_sets = {"spread_adjacent": spreads[0], "spread_g": spreads[1], "scaling": findings}
    return xr.Dataset(
        {name: (ROW_DIMENSIONS, data) for name, data in by_row.items()}
        | {name: (ROW_DIMENSIONS[1:], data) for name, data in across_arm_sets.items()},
        {dimension: results[dimension] for dimension in ROW_DIMENSIONS},
    )
