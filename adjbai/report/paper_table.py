"""A table for a paper: any variable, by any rows and columns."""

from collections.abc import Sequence

import xarray as xr

from adjbai.core.arrays import as_whole
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import require_at_most
from adjbai.core.options import unknown
from adjbai.core.study.budgets import budget_dimension, by_relative_budget, is_listed
from adjbai.core.study.fitting.comparison import is_clearly_best
from adjbai.core.study.fitting.one_revision import with_revision_variable
from adjbai.core.study.fitting.pooling import pool, unpooled
from adjbai.core.study.fitting.summary import with_all_dimensions
from adjbai.core.study.labels import with_options
from adjbai.report.summary import summarize
from adjbai.report.tables import values
from adjbai.report.tables.latex import tabular
from adjbai.report.tables.pivot import Pivot, pivot, varying_dimensions
from adjbai.report.tables.values import DIGITS, ESTIMATES
from adjbai.storage.schema import SUMMARY_VARIABLES

_MOST_DIGITS = 15  # a float holds no more

Names = str | Sequence[str]


def table(
    results: xr.Dataset,
    rows: Names | None = None,
    columns: Names = "algorithm",
    value: str = "error",
    *,
    intervals: bool = False,
    digits: int = DIGITS,
) -> str:
    r"""Returns a booktabs ``tabular`` of one variable, as text for a paper in one or two columns.

    ``rows`` and ``columns`` each name one or more dimensions or swept options. By default the rows are all
    the other dimensions that have several labels. ``value`` is any variable of the cells or of their summary.
    All numbers have ``digits`` significant digits, and either all or none have a power of ten.

    For "error", "regret" and "constant", random instances are pooled, ``intervals`` adds the 95% intervals,
    and an algorithm is bold where it is significantly the best. A comment in the text explains the marks.

    >>> results = adjbai.open_results("study.zarr")
    >>> print(adjbai.table(results, rows="arm_set", value="constant", digits=1))  # doctest: +ELLIPSIS
    \begin{tabular}{lr}
    ...
    {ab} & {0.5} \\
    ...
    """
    if not isinstance(results, xr.Dataset) or not {"log_error", "constant"} & set(results):
        raise InputError("expected a study's results or their summary")
    require_at_most(as_whole(digits, "`digits`"), _MOST_DIGITS, "digits")
    if intervals and value not in ESTIMATES:
        raise InputError(f"{value!r} has no intervals; only {listed(ESTIMATES)} have them")
    if not (across := _as_list(columns)):
        raise InputError("`columns` must name a dimension or a swept option")
    down = None if rows is None else _as_list(rows)
    cells = _cells_with(results, value, keeps_instances="instance" in [*(down or ()), *across])
    # As in the figures, "T" stands for T_over_H where the study gave that.
    across = [budget_dimension(cells) if name == "T" else name for name in across]
    if down is None:
        down = varying_dimensions(cells[value], _is_listed(cells, value), across)
    down = [budget_dimension(cells) if name == "T" else name for name in down]
    found, legend = paper_table(cells, down, across, value, intervals, digits)
    return tabular(found, legend, has_numbers=cells[value].dtype.kind == "f")


def paper_table(
    cells: xr.Dataset,
    rows: Sequence[str] | None = None,
    columns: Sequence[str] = ("algorithm",),
    value: str = "error",
    intervals: bool = False,
    digits: int = DIGITS,
) -> tuple[Pivot, str]:
    """The table and its legend. For an estimate, the cells must be as ``pool`` gives them."""
    is_shown = _is_listed(cells, value)
    if value not in ESTIMATES:
        texts = values.plain_texts(cells, value, digits)
        return pivot(texts, is_shown, xr.zeros_like(is_shown), rows, columns), ""
    notation = values.uniform_notation(cells, value, digits)
    if value == "constant":
        texts = values.constant_texts(cells, notation, intervals)
    else:
        texts = values.rate_texts(cells, value, notation, intervals)
    found = pivot(texts, is_shown, is_clearly_best(cells, value), rows, columns)
    legend = values.legend_of(found, cells, value, "Bold")
    return found, f"{legend} Brackets hold 95% intervals." if intervals else legend


def _as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _cells_with(results: xr.Dataset, value: str, keeps_instances: bool) -> xr.Dataset:
    """The results in the form that holds this variable: pooled, as they are, or as their summary."""
    can_be_fitted = "status" in results and "instances" not in results
    if value not in results and value in SUMMARY_VARIABLES and can_be_fitted:
        results = summarize(results)
    known = [*map(str, results), *(["error"] if "log_error" in results else ())]
    if value not in known:
        raise unknown("value", value, dict.fromkeys([*known, *(SUMMARY_VARIABLES if can_be_fitted else ())]))
    if value == "constant":
        return values.pooled_constants(unpooled(results) if keeps_instances else results)
    if value in ESTIMATES:
        return unpooled(results) if keeps_instances else pool(results)
    results = with_all_dimensions(with_revision_variable(results.compute()))
    return with_options(by_relative_budget(results), results.data_vars)


def _is_listed(cells: xr.Dataset, value: str) -> xr.DataArray:
    if "listed" in cells:
        return cells["listed"].any(set(cells["listed"].dims) - set(cells[value].dims))
    return cells["status"] != "unlisted" if "instances" in cells else is_listed(cells)
