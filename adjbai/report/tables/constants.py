"""A study's summary as tables."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.study.fitting.fit import settled
from adjbai.core.study.fitting.summary import ROW_DIMENSIONS
from adjbai.report.escaping import printable
from adjbai.report.notation import interval, three_digits

LABEL_COLUMNS = 4  # the first columns of ``display_frame``, which name the row
LEGEND = (
    "c: fitted to the simulated errors, with ? if it is too uncertain to quote. exact c: computed without "
    "sampling, where theory allows. bounds: whether every simulated error lies inside the paper's bounds at "
    "its T (– where no theorem applies). The bounds allow for the noise and the norms; 1/36 and 4 are their "
    "constants when those are 1."
)


def is_settled(rows: xr.Dataset | pd.DataFrame) -> np.ndarray:
    """Whether each row of a summary, or of its table, has a constant that can be quoted."""
    return settled(rows["constant"], rows["constant_low"], rows["constant_high"]).values


def constants_frame(summary: xr.Dataset) -> pd.DataFrame:
    """Lays the summary out as a table, ordered by environment, arm set, Δ and algorithm."""
    by_row = summary[[name for name, variable in summary.items() if "arm_set" in variable.dims]]
    by_row = by_row.reset_coords(drop=True)
    frame = by_row.to_dataframe(["environment", *ROW_DIMENSIONS[:-1]]).reset_index()
    frame = frame[frame.pop("listed")].reset_index(drop=True)
    leading = [*ROW_DIMENSIONS, "constant", "constant_low", "constant_high", "predicted_constant"]
    return frame[[*leading, *sorted(frame.columns.drop([*leading, "verdict"])), "verdict"]]


def scaling_frame(summary: xr.Dataset) -> pd.DataFrame:
    """The test across arm sets, or why it could not be made. Settings with one arm set have no row."""
    across = summary[["spread_adjacent", "spread_g", "scaling"]].reset_coords(drop=True)
    frame = across.assign(arm_sets=summary["listed"].sum("arm_set").variable).to_dataframe().reset_index()
    return frame[frame.pop("arm_sets") > 1]


def display_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Turns ``constants_frame`` into text for people to read."""

    def shown(values: pd.Series, show: Callable[[float], str] = three_digits) -> pd.Series:
        return values.map(lambda value: "–" if pd.isna(value) else show(value))

    ends = zip(frame["constant_low"], frame["constant_high"], strict=True)
    is_sure = frame["constant"].isna() | is_settled(frame)
    constants = shown(frame["constant"]) + np.where(is_sure, "", "?")
    # The paper's constants mean nothing outside its setting.
    comparable = frame["constant"].where(frame["in_papers_setting"])
    columns = {
        "environment": frame["environment"],
        "arm set": frame["arm_set"],
        "Δ": shown(frame["delta"], "{:g}".format),
        "algorithm": frame["algorithm"],
        "c": constants.mask(frame["always_errs"], "always errs"),
        "95% interval": ["–" if math.isnan(low) else interval(low, high) for low, high in ends],
        "exact c": shown(frame["predicted_constant"]),
        "c/(1/36)": shown(comparable / UPPER_BOUND_CONSTANT),
        "c/4": shown(comparable / LOWER_BOUND_CONSTANT),
        "bounds": frame["bounds"].replace({"none": "–", "violated": "VIOLATED"}),
    }
    return pd.DataFrame(columns).map(printable)
