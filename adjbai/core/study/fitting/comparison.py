"""Whether one algorithm is better than another."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError
from adjbai.core.options import unknown
from adjbai.core.study.fitting.log_intervals import LogInterval, Ratio, independent_ratio, paired_ratio
from adjbai.core.study.fitting.one_revision import FINISHED
from adjbai.core.study.fitting.pooling import (
    INSTANCES,
    has_instances,
    has_weak_search,
    log_interval,
    of_one_revision,
    tables_of,
)

LEVEL = 0.05  # of each test; it matches the 95% intervals


def compare(results: xr.Dataset, first: str, second: str) -> xr.Dataset:
    """The ratio of the first algorithm's error to the second's, in each cell.

    ``log_ratio`` is its natural logarithm, so it is negative where the first algorithm is better.
    ``log_ratio_low`` and ``log_ratio_high`` are its 95% interval, and ``p_value`` tests that the two are
    equal, with no correction for the number of cells. If neither algorithm made an error, the ratio is NaN
    and the p-value 1. For the result of ``pool``, this compares the means and pairs the instances. For a
    summary it compares the constants, of which the larger is better.

    >>> import adjbai
    >>> pooled = adjbai.pool(adjbai.open_results("instances.zarr"))
    >>> found = adjbai.compare(pooled, "adjacent-bai", "g-bai")
    >>> list(found), found["p_value"].dims
    (['log_ratio', 'log_ratio_low', 'log_ratio_high', 'p_value'], ('arm_set', 'T', 'delta', 'environment'))
    """
    if "algorithm" not in results.dims or not {"constant", "log_error"} & set(results):
        raise InputError("compare needs a study's results or their summary, with the dimension `algorithm`")
    labels = results["algorithm"].values.tolist()
    for label in (first, second):
        if label not in labels:
            raise unknown("algorithm", label, labels)
    pair = results.isel(algorithm=[labels.index(first), labels.index(second)])
    name = "constant" if "constant" in results else "error"
    template = pair[_variable(name)].isel(algorithm=0, drop=True)
    ratio = _against_all(pair, name, xr.zeros_like(template, int))
    return ratio.isel(algorithm=1, drop=True).assign_attrs(first=first, second=second)


def is_clearly_best(results: xr.Dataset, name: str = "error") -> xr.DataArray:
    """Whether each cell's error or regret is significantly the lowest, or its constant the largest.

    No cell is best where some algorithm has no result, or one for only some of the instances. Nor is a
    cell best whose adversary may have missed a worse sequence.
    """
    values, sign = results[_variable(name)], -1 if name == "constant" else 1
    best = (sign * values).fillna(np.inf).reduce(np.argmin, "algorithm")
    is_best = best == values["algorithm"].copy(data=np.arange(results.sizes["algorithm"]))
    ratio = _against_all(results, name, best)
    is_beaten = (ratio["p_value"] < LEVEL) & (sign * ratio["log_ratio"] < 0)
    is_clear = (is_beaten | is_best).all("algorithm") & is_beaten.any("algorithm")
    if name != "constant":  # the interval of a constant allows for a weak search already
        is_best = is_best & ~has_weak_search(results)
    return (is_best & is_clear & has_all_results(results, name)).transpose(*values.dims)


def has_all_results(results: xr.Dataset, name: str = "error") -> xr.DataArray:
    """Whether every algorithm has a result in each setting."""
    if name == "constant":
        is_whole = ~results.get("is_partial", np.False_)
    else:
        is_whole = results["status"].isin(FINISHED)
    return (is_whole & results[_variable(name)].notnull()).all("algorithm")


def _variable(name: str) -> str:
    return "log_error" if name == "error" else name


def _against_all(results: xr.Dataset, name: str, chosen: xr.DataArray) -> xr.Dataset:
    """The ratio of the algorithm at the position ``chosen`` to each algorithm."""
    template, source = results[_variable(name)], _instances_behind(results)
    if "status" in results and name != "constant":
        is_finished = results["status"].isin([*FINISHED, "partial"])
        results = results[[_variable(name) + end for end in ("", "_low", "_high")]].where(is_finished)
    # The arm sets come first and the algorithms last, even if a selection has left only one arm set.
    others = [dimension for dimension in template.dims if dimension not in ("arm_set", "algorithm")]
    order = ("arm_set", *others, "algorithm")
    if "arm_set" not in template.dims:
        results = results.drop_vars("arm_set", errors="ignore").expand_dims("arm_set")
        chosen = chosen.expand_dims("arm_set")
    places = chosen.transpose(*order[:-1]).values[..., None]

    estimates = log_interval(results.transpose(*order, ...), name)
    ratio = np.array(independent_ratio(_at(estimates, places), estimates))
    for position, instances in _instances_by_position(source, template):
        estimates = log_interval(instances.transpose(*order), name)
        paired = paired_ratio(_at(estimates, places[[position]]), estimates)
        ratio[:, position] = np.where(np.isnan(ratio[-1, position]), np.nan, paired)
    found = xr.Dataset({field: (order, values) for field, values in zip(Ratio._fields, ratio, strict=True)})
    found = found if "arm_set" in template.dims else found.squeeze("arm_set")
    return found.assign_coords(template.coords).transpose(*template.dims)


def _at(estimates: LogInterval, places: np.ndarray) -> LogInterval:
    """The estimates of the algorithms at these places along the last axis."""
    return LogInterval(*(np.take_along_axis(end, places, -1) for end in estimates))


def _instances_by_position(
    source: xr.Dataset | None, values: xr.DataArray
) -> Iterator[tuple[int, xr.Dataset]]:
    """Yields the position of each pooled arm set of ``values``, and its instances in ``source``."""
    if source is None:
        return
    tables = tables_of(source)
    for position, table in enumerate(np.atleast_1d(values["arm_set"].values)):
        if table in tables and has_instances(source, table, tables[table]):
            yield position, of_one_revision(source.isel(arm_set=tables[table]))


def _instances_behind(results: xr.Dataset) -> xr.Dataset | None:
    """The instances of pooled results, at the labels that a selection has left.

    After any other change of the dimensions this is None. An unpaired comparison is valid too, but weaker.
    """
    source = results.encoding.get(INSTANCES)
    if source is None or not set(results.dims) <= set(source.dims) <= set(results.coords):
        return None
    try:
        return source.sel({name: results[name].values for name in source.dims if name != "arm_set"})
    except KeyError:  # the labels were renamed
        return None
