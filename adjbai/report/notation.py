"""How labels and numbers are written in a report."""

import decimal
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from adjbai.report.escaping import printable

HEADINGS = {"arm_set": "arm set", "delta": "Δ", "T_over_H": "T/H"}
LEAST_LOG_OF_A_FLOAT = -700  # floats end near exp(−708)
LEAST_LOG_WITH_DIGITS = -1e12  # a float that is this large no longer holds the leading digits of its exp
_LARGEST_ROUNDING = 1.15  # of a budget to the ladder, as a ratio either way
_LONG_NUMBER = re.compile(r"(?<==)-?[0-9]+\.[0-9]{6,}(?=[,)])")


def interval(low: float, high: float, word: str = "to") -> str:
    """Writes both ends with three digits, rounded outward."""
    ends = (
        decimal.Context(prec=3, rounding=rounding).create_decimal(repr(float(end)))
        for end, rounding in ((low, decimal.ROUND_FLOOR), (high, decimal.ROUND_CEILING))
    )
    return f" {word} ".join(three_digits(float(end)) for end in ends)


def three_digits(value: float) -> str:
    return f"{value:#.3g}".removesuffix(".") if value else "0"


def span(values: np.ndarray, show: Callable[[float], str] = "{:.3g}".format) -> str:
    """The least and the greatest value, or just one number if they look the same."""
    low, high = show(values.min()), show(values.max())
    return low if low == high else f"{low} to {high}"


def as_fraction(constant: float) -> str:
    """Writes a constant of Theorem 2 in the paper's form, such as 1/36."""
    return f"1/{1 / constant:.3g}" if constant > 1e-3 else f"{constant:.3g}"


def differs(constant: Any, usual: float) -> Any:
    """Whether a bound's constant is known, and is not the paper's to the three digits that are shown."""
    return abs(constant / usual - 1) > 2e-3


def probability(log_value: float) -> str:
    """Writes exp(``log_value``) with two digits, even where that is too small for a float."""
    if not log_value < LEAST_LOG_OF_A_FLOAT or np.isinf(log_value):
        return f"{np.exp(log_value):.2g}"
    if log_value < LEAST_LOG_WITH_DIGITS:
        return f"exp({log_value:.3g})"
    # The 0.002 raises the power where the leading digits would round to 10.0.
    power = np.floor(log_value / np.log(10) + 0.002)
    return f"{np.exp(log_value - power * np.log(10)):.1f}e{power:.0f}"


def rounding_note(cells: xr.Dataset) -> str:
    """How far the real T/H of pooled cells may be from their label."""
    ratios = (cells["actual_T_over_H"] / cells["T_over_H"]).fillna(1)
    factor = max(float(ratios.max()), 1 / float(ratios.min()))
    if factor > _LARGEST_ROUNDING:
        return f"A cell's real T/H is off by a factor of up to {factor:.3g}; see actual_T_over_H."
    return "Each arm set's T is rounded, so its T/H may be 13% off."


def label_text(dimension: str, label: Any) -> str:
    if dimension == "T":
        return f"{label:,}"
    if dimension in ("delta", "T_over_H"):
        return "–" if np.isnan(label) else f"{label:.4g}"
    if isinstance(label, float):  # a swept option, which some labels may lack
        return "–" if np.isnan(label) else f"{label:.12g}"
    return printable(label)


def setting_name(labels: Mapping[Any, Any]) -> str:
    """Labels of several dimensions in one line, such as "circle, T = 1,000, Δ = 0.1"."""
    parts = []
    for dimension, label in labels.items():
        if isinstance(label, str):
            parts.append(printable(label))
        elif not np.isnan(label):
            parts.append(f"{HEADINGS.get(dimension, dimension)} = {label_text(dimension, label)}")
    return ", ".join(parts)


def shortened(labels: list[str]) -> np.ndarray:
    """With four digits of each long swept number, such as a range gives, if the labels then still differ."""
    short = [_LONG_NUMBER.sub(lambda match: f"{float(f'{float(match[0]):.4g}'):g}", one) for one in labels]
    return np.array(short if len(set(short)) == len(set(labels)) else labels, object)


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many positions among ``count``, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def selection_note(shown: int, count: int, plural: str) -> str:
    """Says how many of the things a figure shows. It is empty if the figure shows them all."""
    return f"Showing {shown} of {count:,} {plural}." if shown < count else ""
