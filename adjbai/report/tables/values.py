"""The text of one variable in every cell, and the legend that explains its marks."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from adjbai.core.study.fitting.pooling import INSTANCES, has_weak_search, log_interval, pool, tables_of
from adjbai.report.escaping import printable
from adjbai.report.notation import rounding_note
from adjbai.report.tables import entries
from adjbai.report.tables.entries import MARKS, MARKS_OF_CONSTANTS, Notation, Uniform
from adjbai.report.tables.pivot import Pivot

DIGITS = 3  # an error at the default precision of 5% has no more that mean anything
# The variables that have an interval. Instances are pooled for these, and the best is marked.
ESTIMATES = {
    "error": "The probability of recommending a wrong arm.",
    "regret": "The mean simple regret.",
    "constant": "The constant c in exp(−c·T/H_Adjacent); larger is better.",
}


def pooled_constants(summary: xr.Dataset) -> xr.Dataset:
    """With ``is_partial``, which marks the means that lack some instance's constant."""
    pooled = pool(summary)
    tables = tables_of(pooled.encoding.get(INSTANCES, pooled))
    sizes = xr.DataArray([len(tables.get(label, ())) for label in pooled["arm_set"].values], dims="arm_set")
    pooled["is_partial"] = (pooled["instances"] > 0) & (pooled["instances"] < sizes)
    return pooled


@np.errstate(divide="ignore")
def uniform_notation(cells: xr.Dataset, name: str, digits: int = DIGITS) -> Uniform:
    if name not in ESTIMATES:
        return Uniform.for_logs(np.log(np.abs(cells[name].values)), digits)
    centre, _, high = log_interval(cells, name)
    shown = centre if name == "constant" else np.where(np.isinf(centre), high, centre)
    return Uniform.for_logs(shown, digits)


def rate_texts(cells: xr.Dataset, name: str, notation: Notation, intervals: bool = False) -> xr.DataArray:
    """The errors or regrets of pooled cells."""
    show = np.frompyfunc(partial(entries.rate, notation=notation, intervals=intervals), 5, 1)
    texts = show(cells["status"].values, has_weak_search(cells).values, *log_interval(cells, name))
    return cells["status"].copy(data=texts)


def constant_texts(pooled: xr.Dataset, notation: Uniform, intervals: bool = False) -> xr.DataArray:
    show = np.frompyfunc(partial(entries.constant, notation=notation, intervals=intervals), 4, 1)
    names = "is_partial", "constant", "constant_low", "constant_high"
    return pooled["constant"].copy(data=show(*(pooled[name].values for name in names)))


def plain_texts(cells: xr.Dataset, name: str, digits: int) -> xr.DataArray:
    """Any other variable."""
    values = cells[name]
    if values.dtype.kind == "f":
        notation = uniform_notation(cells, name, digits)
        texts = ["–" if pd.isna(one) else notation.of(one) for one in values.values.ravel().tolist()]
    else:
        show = "{:,}".format if values.dtype.kind in "iu" else printable
        texts = list(map(show, values.values.ravel().tolist()))
    return values.copy(data=np.array(texts, object).reshape(values.shape))


def legend_of(table: Pivot, cells: xr.Dataset, name: str, mark: str) -> str:
    """Explains a table of an estimate. ``mark`` names how the best algorithm is shown."""
    written = set("".join(table.text.iloc[:, table.labels :].to_numpy().ravel()))
    parts = [ESTIMATES[name]]
    if cells["instances"].max() > 1:
        parts.append("Random instances are averaged.")
    if "T_over_H" in cells.dims:
        parts.append(rounding_note(cells))
    if table.is_best.any():
        side = "above" if name == "constant" else "below"
        parts.append(f"{mark} is significantly {side} every other algorithm in its setting (p < 0.05).")
    marks = MARKS_OF_CONSTANTS if name == "constant" else MARKS
    return " ".join([*parts, *(text for sign, text in marks.items() if sign in written)])
