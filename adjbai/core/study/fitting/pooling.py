"""Means over a study's random instances."""

import json
from collections import defaultdict

import numpy as np
import xarray as xr

from adjbai.core.errors import InputError
from adjbai.core.revisions import NO_REVISION
from adjbai.core.study.budgets import by_relative_budget
from adjbai.core.study.fitting.log_intervals import LogInterval, mean_of_instances, skewed_mean_of_instances
from adjbai.core.study.fitting.one_revision import FINISHED, finished_revisions, is_older
from adjbai.core.study.fitting.row import AGREEING_STARTS
from adjbai.core.study.fitting.stopping import ROUND_VARIABLES, stops
from adjbai.core.study.fitting.summary import ROW_DIMENSIONS, statuses, with_all_dimensions
from adjbai.core.study.labels import with_options, without_option, without_options

# The key in a pooled dataset's ``encoding`` under which it keeps its instances, for paired comparisons.
INSTANCES = "instances"


def pool(results: xr.Dataset) -> xr.Dataset:
    """The mean over the instances of each arm set that has ``instances``. Other arm sets stay as they are.

    ``arm_set`` holds the table's name. The errors and regrets are means, and their 95% intervals include the
    variation between instances. ``instances`` counts those in each mean, and ``status`` is "partial" where
    some have no result. ``trials`` is the sum over the instances. If the study gave ``T_over_H``, the
    instances have different budgets, so that dimension takes the place of ``T``, and ``actual_T_over_H`` is
    its mean after rounding. Given a summary, this averages the constants. If some algorithm stops by itself,
    its ``rounds`` are averaged too. Under an adversary, ``search_spread`` is the largest of the instances'.

    >>> import adjbai
    >>> pooled = adjbai.pool(adjbai.open_results("instances.zarr"))
    >>> pooled["arm_set"].values.tolist(), int(pooled["instances"].max())
    (['random'], 10)
    """
    if "instances" in results:
        return unpooled(results)
    source = without_options(unpooled(results))
    tables = tables_of(source)
    ordinary = [label for label, rows in tables.items() if not has_instances(source, label, rows)]
    budgets = json.loads(results.attrs.get("study", "{}")).get("T", [])
    means = [
        _mean(source.isel(arm_set=rows), budgets).expand_dims(arm_set=np.array([label], object))
        for label, rows in tables.items()
        if has_instances(source, label, rows)
    ]
    pooled = xr.concat([source.sel(arm_set=ordinary), *means], "arm_set", join="exact")
    pooled = pooled.sel(arm_set=list(tables)).transpose(*source["instances"].dims)
    pooled = with_options(pooled, results.data_vars)
    pooled.attrs, pooled.encoding = results.attrs, results.encoding | {INSTANCES: source}
    return pooled


def unpooled(results: xr.Dataset) -> xr.Dataset:
    """The variables and dimensions that ``pool`` gives, with each instance as an arm set of its own."""
    if "constant" not in results and "log_error" not in results:
        raise InputError("expected a study's results or their summary")
    cells = with_all_dimensions(results.compute())
    order = [name for name in ("arm_set", "T", "T_over_H", *ROW_DIMENSIONS[1:]) if name in cells.dims]
    cells = without_options(cells).transpose(*order, ...)
    if "instances" not in cells:
        cells = _constants(cells) if "constant" in cells else _errors(cells)
    cells = with_options(cells, results.data_vars)
    cells.encoding = results.encoding
    return cells


def tables_of(results: xr.Dataset) -> dict[str, list[int]]:
    """The positions along ``arm_set`` of each table's instances. Any other arm set is a table of its own."""
    tables, labels = defaultdict(list), results["arm_set"].values.tolist()
    ordinary = set(labels)
    for position, label in enumerate(labels):
        table = without_option(label, "instance")
        # A store may also hold the same table from before it had instances.
        tables[f"{table} (pooled)" if table != label and table in ordinary else table].append(position)
    return tables


def has_instances(source: xr.Dataset, table: str, rows: list[int]) -> bool:
    return source["arm_set"].values[rows[0]] != table


@np.errstate(divide="ignore")
def log_interval(results: xr.Dataset, name: str) -> LogInterval:
    """The estimates of "error", "regret", "rounds" or "constant", in logarithms."""
    if name == "error":
        return LogInterval(*(results[f"log_error{end}"].values for end in ("", "_low", "_high")))
    return LogInterval(*(np.log(results[name + end].values) for end in ("", "_low", "_high")))


def has_weak_search(cells: xr.Dataset) -> xr.DataArray:
    """Whether the starts of each cell's adversary disagree, so that its worst error may be far larger."""
    if "search_spread" not in cells:
        return xr.zeros_like(cells["status"], bool)
    return cells["search_spread"] > AGREEING_STARTS


def of_one_revision(table: xr.Dataset) -> xr.Dataset:
    """The numbers of one table's instances, with NaN where other instances are of a newer revision."""
    numbers = table[[name for name, values in table.items() if values.dtype.kind == "f"]]
    return numbers.where(~is_older(table["revision"], "arm_set"))


def _with_rounds_that_matter(results: xr.Dataset) -> xr.Dataset:
    """Keeps the rounds only of the algorithms that stop, and drops those variables if there is none."""
    if not (stopping := stops(results)).any():
        return results.drop_vars(ROUND_VARIABLES, errors="ignore")
    return results.assign({name: results[name].where(stopping) for name in ROUND_VARIABLES})


def _errors(results: xr.Dataset) -> xr.Dataset:
    """The variables that have a mean, with NaN in each cell that is not finished."""
    results = by_relative_budget(_with_rounds_that_matter(results))
    status = statuses(results)
    finished = status.isin(FINISHED)
    names = [
        "log_error",
        "log_error_low",
        "log_error_high",
        "regret",
        "regret_low",
        "regret_high",
        "complexity",
        "complexity_g",
        *(name for name in ROUND_VARIABLES if name in results),
    ]
    if "search_spread" in results and results["search_spread"].notnull().any():
        names.append("search_spread")
    numbers = xr.Dataset({name: results.get(name, finished * np.nan) for name in names}).where(finished)
    if "T_over_H" in results.dims:
        numbers["actual_T_over_H"] = (results["T"] / numbers["complexity"]).reset_coords(drop=True)
    return numbers.assign(
        error=np.exp(numbers["log_error"]),
        status=status,
        revision=finished_revisions(results),
        instances=finished.astype(int),
        trials=results.get("trials", 0) + xr.zeros_like(status, int),
    ).transpose(*status.dims)


def _constants(summary: xr.Dataset) -> xr.Dataset:
    numbers = summary[
        ["constant", "constant_low", "constant_high", "predicted_constant", "revision", "listed"]
    ]
    if "always_errs" in summary:  # Such a row has no fitted constant, but must count in a mean.
        ends = "constant", "constant_low", "constant_high"
        numbers = numbers.assign({name: numbers[name].where(~summary["always_errs"], 0.0) for name in ends})
    return numbers.assign(instances=numbers["constant"].notnull().astype(int))


def _mean(table: xr.Dataset, shared_budgets: list[int]) -> xr.Dataset:
    """The mean over one table's instances, which are cells or the rows of a summary."""
    is_summary = "constant" in table
    listed = table["listed"] if is_summary else table["status"] != "unlisted"
    is_listed = listed.any("arm_set")
    if "T" in table.dims:
        # A budget from an earlier ``T_over_H`` belongs to a few instances, which are not a fair sample.
        is_listed &= listed.all("arm_set") | table["T"].isin(shared_budgets)
    numbers = of_one_revision(table).where(is_listed)
    used = numbers["constant" if is_summary else "log_error"].notnull()
    count = used.sum("arm_set")
    mean = numbers.sum("arm_set", min_count=1) / count.where(count > 0)
    mean = mean.assign(instances=count, revision=table["revision"].where(used, NO_REVISION).max("arm_set"))
    if is_summary:
        return _with_interval_of_constants(mean, numbers).assign(listed=is_listed)
    status = _pooled_status(table["status"], count).where(is_listed, "unlisted")
    if "search_spread" in numbers:
        mean = mean.assign(search_spread=numbers["search_spread"].max("arm_set"))
    mean = _with_intervals_of_cells(mean, numbers)
    return mean.assign(status=status, trials=table["trials"].sum("arm_set"))


@np.errstate(over="ignore")
def _with_interval_of_constants(mean: xr.Dataset, instances: xr.Dataset) -> xr.Dataset:
    """The bias of a fit has the same sign in every instance, so the mean is no surer than they are."""
    _, low, high = _like(mean, mean_of_instances(log_interval(instances, "constant")))
    return mean.assign(
        constant_low=np.minimum(np.exp(low), mean["constant_low"]),
        constant_high=np.maximum(np.exp(high), mean["constant_high"]),
    )


@np.errstate(over="ignore")
def _with_intervals_of_cells(mean: xr.Dataset, instances: xr.Dataset) -> xr.Dataset:
    centre, low, high = _like(mean, skewed_mean_of_instances(log_interval(instances, "error"), 0))
    mean = mean.assign(log_error=centre, log_error_low=low, log_error_high=high.clip(max=0))
    for name in ("regret", "rounds"):
        if name in instances:
            _, low, high = _like(mean, skewed_mean_of_instances(log_interval(instances, name), np.inf))
            mean = mean.assign({f"{name}_low": np.exp(low), f"{name}_high": np.exp(high)})
    return mean


def _like(mean: xr.Dataset, interval: LogInterval) -> list[xr.DataArray]:
    """The centre and the ends, with the dimensions of ``mean``."""
    return [mean["instances"].copy(data=end) for end in np.array(interval)]


def _pooled_status(status: xr.DataArray, count: xr.DataArray) -> xr.DataArray:
    """``count`` of the instances have a result. If none has, the first one's status says why."""
    unfinished = status.isel(arm_set=0, drop=True).where(count == 0, "partial")
    finished = xr.where((status == "capped").any("arm_set"), "capped", "done")
    return unfinished.where(count < status.sizes["arm_set"], finished)
