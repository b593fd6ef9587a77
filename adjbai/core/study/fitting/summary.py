"""The numbers of a study's summary: a constant for each row of budgets, and their spread across arm sets."""

from dataclasses import fields

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError
from adjbai.core.study.budgets import is_listed
from adjbai.core.study.fitting.fit import Fit, fit_constant, rounding_share, settled
from adjbai.core.study.fitting.one_revision import (
    FINISHED,
    finished_revisions,
    is_older,
    with_revision_variable,
)
from adjbai.core.study.fitting.row import Row
from adjbai.core.study.fitting.scaling import exclusion, spread
from adjbai.core.study.fitting.stopping import at_largest_cap, slopes, stops, sweeps_of_risk
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.labels import meanings_of

ROW_DIMENSIONS = ("arm_set", "delta", "algorithm", "environment")
_ROW_VARIABLES = [field.name for field in fields(Row) if field.name != "missing"]
# A dataset that an earlier release saved may lack these.
_LATER_VARIABLES = {
    "stationary_complexity": np.nan,
    "bias": np.nan,
    "search_spread": np.nan,
    "search_seconds": np.nan,
    "departures": "",
}
_LEAST_EXPONENT = 1e-9  # a difference of logarithms near 1 that is this large still has six digits


def with_all_dimensions(results: xr.Dataset) -> xr.Dataset:
    """Restores the dimensions that ``sel`` with a single label has removed."""
    wanted: tuple[str, ...] = ROW_DIMENSIONS if "constant" in results else DIMENSIONS
    if "T_over_H" in results.coords:
        wanted = (*ROW_DIMENSIONS, "T_over_H")
    return results.expand_dims([name for name in wanted if name not in results.dims])


@np.errstate(all="ignore")
def fit_rows(results: xr.Dataset) -> tuple[xr.Dataset, np.ndarray, np.ndarray]:
    """Returns the summary without its verdicts, and the arrays of ``Row`` and ``Spread`` behind it."""
    results = with_revision_variable(results.assign(status=statuses(results)))
    results = _with_bound_constants(results.sortby("T"))
    results = results.assign({name: fill for name, fill in _LATER_VARIABLES.items() if name not in results})
    revisions = finished_revisions(results)
    results = results.assign(status=results["status"].where(~is_older(revisions, "T"), "older"))
    fitted_revision = revisions.max("T").transpose(*ROW_DIMENSIONS)
    sizes = {dimension: results.sizes[dimension] for dimension in (*ROW_DIMENSIONS, "T")}
    cells = {name: results.variables[name].set_dims(sizes).values for name in [*_ROW_VARIABLES, "status"]}

    finished = np.isin(cells["status"], FINISHED)
    stopping = stops(results).transpose(*ROW_DIMENSIONS).values
    dimension = cells["complexity_g"] * cells["gap"] ** 2  # since H_G = d/Δ² in the paper's setting
    if "span_dimension" in results:
        recorded = results.variables["span_dimension"].set_dims(sizes).values
        dimension = np.where(recorded > 0, recorded, dimension)
    fit = fit_constant(
        cells["T"] / cells["complexity"],
        np.where(finished & ~stopping[..., None], cells["log_error"], np.nan),
        cells["log_error_low"],
        cells["log_error_high"],
        cells["neighbours"],
        gaussian=~np.isnan(cells["predicted_constant"]).all(axis=-1),
        discrete=_has_discrete_rewards(results),
        rounding=rounding_share(dimension, cells["T"]),
    )
    rows = _rows(cells, finished)
    fit = _under_attack(fit, rows)
    exclusions = np.vectorize(exclusion, [object])(rows, settled(fit.constant, fit.low, fit.high))
    exclusions[is_older(fitted_revision, "arm_set").values] = "an older revision"
    listed = (cells["status"] != "unlisted").any(axis=-1)
    exclusions[~listed] = ""

    ratios, spreads = _each(rows, "complexity_ratio"), np.empty(rows.shape[1:], object)
    for setting in np.ndindex(spreads.shape):
        used = (exclusions[:, *setting] == "") & listed[:, *setting]
        spreads[setting] = spread(fit.constant[used, *setting], ratios[used, *setting])

    by_row = {
        "constant": fit.constant,
        "constant_low": fit.low,
        "constant_high": fit.high,
        "stationary_constant": fit.constant * _each(rows, "stationary_ratio"),
        "decay": fit.decay,
        "predicted_constant": _each(rows, "predicted"),
        "guaranteed_constant": _each(rows, "guaranteed"),
        "ceiling_constant": _each(rows, "ceiling"),
        "in_papers_setting": _each(rows, "in_papers_setting", bool),
        "always_errs": _each(rows, "always_errs", bool),
        "search_spread": _each(rows, "spread_of_starts"),
        "points": fit.points,
        "listed": listed,
        "stops": stopping,
        "revision": fitted_revision.values,
        "theorem": _each(rows, "theorem", object),
        "bounds": _each(rows, "bounds", object),
        "scaling_exclusion": exclusions,
    }
    across_arm_sets = {
        "spread_adjacent": _each(spreads, "adjacent"),
        "spread_g": _each(spreads, "g"),
        "scaling_outcome": _each(spreads, "outcome", object),
    }
    summary = xr.Dataset(
        {name: (ROW_DIMENSIONS, data) for name, data in by_row.items()}
        | {name: (ROW_DIMENSIONS[1:], data) for name, data in across_arm_sets.items()},
        {dimension: results[dimension] for dimension in ROW_DIMENSIONS},
    )
    return summary, rows, spreads


def _has_discrete_rewards(results: xr.Dataset) -> np.ndarray:
    """For each environment, which is the last dimension of the rows. Only Gaussian noise smooths them."""
    meanings = meanings_of(results, "environment")
    noises = [meanings[label] for label in results["environment"].values]
    return np.array(
        [one.get("noise_kind", "gaussian") != "gaussian" or one.get("noise") == 0 for one in noises]
    )


def fit_rounds(results: xr.Dataset) -> xr.Dataset:
    """Each row's rounds and error at its largest T, and the slope of the rounds against ln(1/risk)."""
    results = with_revision_variable(results.assign(status=statuses(results)))
    finished = results["status"].isin(FINISHED) & ~is_older(finished_revisions(results), "T")
    rows = at_largest_cap(results, finished & stops(results))
    return rows.assign(slopes(rows, sweeps_of_risk(results))).transpose(*ROW_DIMENSIONS)


def _under_attack(fit: Fit, rows: np.ndarray) -> Fit:
    """An algorithm that always errs has no constant. After a weak search, the constant has no lower bound."""
    always_errs, is_weak = _each(rows, "always_errs", bool), _each(rows, "has_weak_search", bool)
    constant, low, high = (np.where(always_errs, np.nan, one) for one in (fit.constant, fit.low, fit.high))
    low, decay = np.where(is_weak, np.minimum(low, 0), low), np.where(always_errs, "none", fit.decay)
    return fit._replace(constant=constant, low=low, high=high, decay=decay)


def _rows(cells: dict[str, np.ndarray], finished: np.ndarray) -> np.ndarray:
    rows = np.empty(finished.shape[:-1], object)
    for index in np.ndindex(rows.shape):
        kept = finished[index]
        is_missing = ~kept & (cells["status"][index] != "unlisted")
        absent = [cells[name][index][is_missing].tolist() for name in ("T", "status", "note")]
        missing = {budget: (status, note) for budget, status, note in zip(*absent, strict=True)}
        rows[index] = Row(**{name: cells[name][index][kept] for name in _ROW_VARIABLES}, missing=missing)
    return rows


def _each(objects: np.ndarray, attribute: str, kind: type = float) -> np.ndarray:
    return np.array([getattr(one, attribute) for one in objects.flat], kind).reshape(objects.shape)


def statuses(results: xr.Dataset) -> xr.DataArray:
    """Each cell's status, with two more: "unlisted", and "damaged" for numbers that no simulation gives."""
    status = results["status"].astype(object).where(is_listed(results), "unlisted")
    return status.where(has_estimate(results) | ~status.isin(FINISHED), "damaged")


def has_estimate(results: xr.Dataset) -> xr.DataArray:
    """Whether each cell holds an error with its interval, and the facts that the fit needs."""
    if "instances" in results:
        raise InputError(
            "this needs results that are not pooled; for mean constants, use pool(summarize(results))"
        )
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
