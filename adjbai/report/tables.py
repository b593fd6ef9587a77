"""A study's summary as tables."""

import decimal
import json
from typing import Any

import pandas as pd
import xarray as xr

from adjbai.core.bounds import LOWER_BOUND_CONSTANT, UPPER_BOUND_CONSTANT
from adjbai.core.study.summary import ROW_DIMENSIONS

LEGEND = (
    "c: fitted to the simulated errors. exact c: computed without sampling, where theory allows. bounds: "
    "whether every simulated error lies inside the paper's bounds at its T (– where no theorem applies). "
    "The bounds allow for the noise and the norms; 1/36 and 4 are their constants when those are 1."
)


def constants_frame(summary: xr.Dataset) -> pd.DataFrame:
    """A row per environment, arm set, Δ and algorithm, in that order, with the summary's variables."""
    by_row = summary[[name for name, variable in summary.items() if "arm_set" in variable.dims]]
    frame = by_row.to_dataframe(["environment", *ROW_DIMENSIONS[:-1]]).reset_index()
    leading = [*ROW_DIMENSIONS, "constant", "constant_low", "constant_high", "predicted_constant"]
    return frame[[*leading, *sorted(frame.columns.drop([*leading, "verdict"])), "verdict"]]


def scaling_frame(summary: xr.Dataset) -> pd.DataFrame:
    """The test across arm sets, in the settings where it could be made."""
    frame = summary[["spread_adjacent", "spread_g", "scaling"]].to_dataframe().reset_index()
    return frame[frame["spread_g"].notna()]


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """As JSON data, with null for NaN."""
    return json.loads(frame.to_json(orient="records", double_precision=15))


def display_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """``constants_frame`` as text for people."""

    def shown(values: pd.Series, style: str) -> pd.Series:
        return values.map(lambda value: "–" if pd.isna(value) else format(value, style)).astype(str)

    def outward(values: pd.Series, rounding: str) -> pd.Series:
        context = decimal.Context(prec=3, rounding=rounding)
        return shown(values.map(lambda value: float(context.create_decimal(value))), "#.3g")

    low, high = (
        outward(frame["constant_low"], decimal.ROUND_FLOOR),
        outward(frame["constant_high"], decimal.ROUND_CEILING),
    )
    interval = low + " to " + high
    return pd.DataFrame(
        {
            "environment": frame["environment"],
            "arm set": frame["arm_set"],
            "Δ": shown(frame["delta"], "g"),
            "algorithm": frame["algorithm"],
            "c": shown(frame["constant"], "#.3g"),
            "95% interval": interval.where(frame["constant"].notna(), "–"),
            "exact c": shown(frame["predicted_constant"], "#.3g"),
            "c/(1/36)": shown(frame["constant"] / UPPER_BOUND_CONSTANT, "#.3g"),
            "c/4": shown(frame["constant"] / LOWER_BOUND_CONSTANT, "#.3g"),
            "bounds": frame["bounds"].replace({"none": "–", "violated": "VIOLATED"}),
        }
    )
