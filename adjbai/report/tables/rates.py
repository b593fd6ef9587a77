"""A study's error rates as a table with a column for each algorithm."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from adjbai.core.study.budgets import budget_dimension
from adjbai.core.study.comparison import is_clearly_best
from adjbai.core.study.pooling import pool
from adjbai.report.escaping import printable
from adjbai.report.notation import HEADINGS, label_text, probability, rounding_note, shortened

_WITHOUT_RESULT = {"pending": "not run", "unlisted": "", "damaged": "not valid"}
_LEAST_FOR_DECIMALS = math.log(1e-3)  # a smaller error is easier to read as a power of ten
_LARGEST_SURE_EXCESS = math.log(100)  # of the upper end; beyond it, even the order of magnitude is in doubt
_LEAST_MEASURED_SHARE = 2 / 3  # a budget with fewer measured errors, beside the best one, shows mostly bounds
PARTIAL = "† is the mean of only some instances."
_MARKS = {
    "<": "< is an upper limit (95%), where no error was seen.",
    "?": "? has no reliable interval, or may be 100 times as large.",
    "†": PARTIAL,
}


class Pivot(NamedTuple):
    """A table of text. Its first ``labels`` columns name the row, and each other one is an algorithm's."""

    text: pd.DataFrame
    is_best: np.ndarray  # of the table's shape
    labels: int

    def head(self, rows: int) -> "Pivot":
        return Pivot(self.text.head(rows), self.is_best[:rows], self.labels)

    def blocks(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """The algorithms' columns, in groups that fit the room. ``widths`` has one for every column."""
        blocks: list[list[int]] = [[]]
        for place in range(self.labels, len(widths)):
            if blocks[-1] and sum(widths[one] for one in [*blocks[-1], place]) > room:
                blocks.append([])
            blocks[-1].append(place)
        return blocks


def pivot(cells: xr.Dataset, is_listed: xr.DataArray, show: Callable[..., str], *names: str) -> Pivot:
    """Applies ``show`` to these variables in each cell. Rows that no study has listed are left out."""
    order = [name for name in ("environment", "arm_set", "delta", "T", "T_over_H") if name in cells.dims]

    def by_row(values: xr.DataArray) -> np.ndarray:
        return values.transpose(*order, "algorithm").values.reshape(-1, cells.sizes["algorithm"])

    rows = np.flatnonzero(by_row(is_listed).any(axis=1))
    places = np.unravel_index(rows, [cells.sizes[name] for name in order])
    labels = {
        HEADINGS.get(name, name): shortened([label_text(name, one) for one in cells[name].values])[place]
        for name, place in zip(order, places, strict=True)
        if name != "delta" or cells["delta"].notnull().any()
    }
    values = np.frompyfunc(show, len(names), 1)(*(by_row(cells[name])[rows] for name in names))
    columns = [*labels, *map(printable, cells["algorithm"].values)]
    is_best = by_row(cells.get("is_best", xr.zeros_like(is_listed)))[rows]
    text = pd.DataFrame(np.column_stack([*labels.values(), values]), columns=columns)
    return Pivot(text, np.pad(is_best, [(0, 0), (len(labels), 0)]), len(labels))


class Rates:
    """The errors as a report shows them: with instances pooled, and each row's best algorithm known."""

    def __init__(self, results: xr.Dataset) -> None:
        cells = pool(results)
        is_listed, dimensions = cells["status"] != "unlisted", set(cells["status"].dims)
        # A label that an earlier study listed and never ran would be an empty column, or an empty figure.
        used = {name: is_listed.any(dimensions - {name}).values for name in dimensions}
        self.cells = (
            cells.isel(used)
            if is_listed.any()
            else cells.assign(status=cells["status"].where(False, "pending"))
        )
        self.budget = budget_dimension(self.cells)
        self.is_listed = self.cells["status"] != "unlisted"

    @cached_property
    def is_best(self) -> xr.DataArray:
        return is_clearly_best(self.cells)

    @cached_property
    def telling_budget(self) -> int | None:
        """The position of the largest budget that all arm sets share and that still measures most errors."""
        others = [name for name in self.is_listed.dims if name != self.budget]
        is_shared = (self.is_listed == self.is_listed.any(self.budget)).all(others).values
        measured = np.where(is_shared, (self.cells["log_error_low"] > -np.inf).sum(others), -1)
        is_telling = measured >= _LEAST_MEASURED_SHARE * measured.max()
        return int(np.flatnonzero(is_telling)[-1]) if is_shared.any() else None

    def table(self, budget: int | None = None) -> Pivot:
        """With all budgets, or with the one at this position."""
        chosen = {} if budget is None else {self.budget: [budget]}
        cells = self.cells.assign(is_best=self.is_best).isel(chosen)
        names = "status", "log_error", "log_error_low", "log_error_high", "trials"
        return pivot(cells, self.is_listed.isel(chosen), _rate, *names)

    def frame(self) -> pd.DataFrame:
        """The numbers, with a row for each listed cell."""
        cells = self.cells.drop_vars(["revision", "complexity", "complexity_g"]).assign(is_best=self.is_best)
        frame = cells.to_dataframe(self.is_listed.dims).reset_index()
        return frame[frame["status"] != "unlisted"]

    def legend(self, table: Pivot, mark: str) -> str:
        """Explains the table's marks. ``mark`` names how the best algorithm is shown."""
        written = set("".join(table.text.iloc[:, table.labels :].to_numpy().ravel()))
        parts = ["The probability of recommending a wrong arm."]
        if self.cells["instances"].max() > 1:
            parts.append("Random instances are averaged.")
        if self.budget == "T_over_H":
            parts.append(rounding_note(self.cells))
        if table.is_best.any():
            parts.append(f"{mark} is significantly below every other algorithm in its row (p < 0.05).")
        return " ".join([*parts, *(text for sign, text in _MARKS.items() if sign in written)])


def _rate(status: str, centre: float, low: float, high: float, trials: int) -> str:
    if status == "pending" and trials:
        return f"{trials:,} trials so far"
    if math.isnan(centre):
        return _WITHOUT_RESULT.get(status, status)
    if math.isinf(centre):
        text = "?" if high == 0 else f"<{probability(high)}"
    else:
        text = f"{math.exp(centre):#.3g}" if centre >= _LEAST_FOR_DECIMALS else probability(centre)
        text += "?" * (math.isinf(low) or high - centre > _LARGEST_SURE_EXCESS)
    return text + "†" * (status == "partial")
