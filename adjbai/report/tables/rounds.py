"""The mean rounds of the algorithms that stop, as a table with a column for each."""

import numpy as np
import xarray as xr

from adjbai.core.study.fitting.pooling import has_weak_search
from adjbai.report.tables.pivot import Pivot, pivot

ROUNDS_LEGEND = (
    "The mean number of rounds before the algorithm stops, ± half the width of its 95% interval. ≥ marks a "
    "mean that the cap T has cut short, and ? one that rests on an unsettled adversary."
)


def rounds_table(cells: xr.Dataset) -> Pivot | None:
    """The table of pooled cells, or None if none of them stops."""
    if "rounds" not in cells or cells["rounds"].isnull().all():
        return None
    numbers = (cells[name].values for name in ("rounds", "rounds_low", "rounds_high", "stopped"))
    with np.errstate(invalid="ignore"):
        texts = cells["status"].copy(data=np.frompyfunc(_text, 5, 1)(*numbers, has_weak_search(cells).values))
    is_shown = cells["rounds"].notnull()
    return pivot(texts, is_shown, xr.zeros_like(is_shown))


def _text(mean: float, low: float, high: float, stopped: float, is_unsettled: bool) -> str:
    text = f"{mean:,.0f} ± {(high - low) / 2:,.0f}"
    return ("≥" if stopped < 1 else "") + text + ("?" if is_unsettled else "")
