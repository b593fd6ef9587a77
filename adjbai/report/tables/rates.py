"""A study's error rates as a table with a column for each algorithm."""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from adjbai.core.study.budgets import budget_dimension
from adjbai.core.study.fitting.comparison import is_clearly_best
from adjbai.core.study.fitting.pooling import pool
from adjbai.core.study.labels import trimmed_to
from adjbai.report.tables.entries import Shortest
from adjbai.report.tables.pivot import Pivot, pivot
from adjbai.report.tables.values import legend_of, rate_texts

_LEAST_MEASURED_SHARE = 2 / 3  # a budget with fewer measured errors, beside the best one, shows mostly bounds


class Rates:
    """The errors as a report shows them: with instances pooled, and each row's best algorithm known."""

    def __init__(self, results: xr.Dataset) -> None:
        cells = pool(results)
        is_listed = cells["status"] != "unlisted"
        if is_listed.any():
            # A label that an earlier study listed and never ran would be an empty column, or an empty figure.
            self.cells = trimmed_to(cells, is_listed)
        else:
            self.cells = cells.assign(status=xr.full_like(cells["status"], "pending"))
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
        texts = rate_texts(self.cells.isel(chosen), "error", Shortest())
        return pivot(texts, self.is_listed.isel(chosen), self.is_best.isel(chosen))

    def frame(self) -> pd.DataFrame:
        """The numbers, with a row for each listed cell."""
        cells = self.cells.drop_vars(["revision", "complexity", "complexity_g"]).assign(is_best=self.is_best)
        frame = cells.to_dataframe(self.is_listed.dims).reset_index()
        return frame[frame["status"] != "unlisted"]

    def legend(self, table: Pivot, mark: str) -> str:
        """Explains the table's marks. ``mark`` names how the best algorithm is shown."""
        return legend_of(table, self.cells, "error", mark)
