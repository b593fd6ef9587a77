"""Scales and ticks that stay legible in a narrow panel."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from adjbai.core.arrays import Floats

_LABEL_INCHES = 0.38  # the room that a number of five characters needs, with the space beside it
_LN_10 = math.log(10)


def spaced(places: Floats, span: float, inches: float) -> list[int]:
    """The positions in rising ``places`` whose labels do not collide on an axis of this span and length."""
    kept: list[int] = []
    for index, place in enumerate(places):
        if not kept or (place - places[kept[-1]]) * inches >= _LABEL_INCHES * span:
            kept.append(index)
    return kept


def numeric_x(axes: Axes, values: Floats, inches: float) -> None:
    """A logarithmic axis if the values are more evenly spaced on one, and otherwise a linear one."""
    values = np.unique(values[np.isfinite(values)])
    if len(values) > 2 and values[0] > 0 and _unevenness(np.log(values)) < _unevenness(values):
        logarithmic_x(axes, values, inches)
    elif 0 < len(values) <= 8:
        axes.set_xticks(values[spaced(values, 1.1 * np.ptp(values), inches)])
        _compact_labels(axes, values)
    elif len(values):
        linear_x(axes, values, inches)


def linear_x(axes: Axes, values: Floats, inches: float) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(max(int(inches / _LABEL_INCHES) - 1, 2), steps=[1, 2, 5, 10]))
    _compact_labels(axes, values)


def logarithmic_x(axes: Axes, values: Floats, inches: float) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    if values[-1] > 200 * values[0]:
        axes.xaxis.set_major_locator(LogLocator(numticks=max(int(inches / _LABEL_INCHES), 3)))
        return
    span = 1.1 * math.log(values[-1] / values[0])
    if len(values) > 8 or any(float(f"{value:.3g}") != value for value in values):
        decades = 10.0 ** np.arange(3) * 10 ** np.floor(np.log10(values[0]))
        round_numbers = np.outer(decades, [1, 2, 5]).ravel()
        inside = round_numbers[(values[0] <= round_numbers) & (round_numbers <= values[-1])]
        values = inside if len(inside) > 1 else values[[0, -1]]
    axes.set_xticks(values[spaced(np.log(values), span, inches)])
    _compact_labels(axes, values)


def categorical_x(axes: Axes, labels: list[str]) -> None:
    """The labels stand at 0, 1, 2 and so on. Many stand upright, and a few are slanted."""
    rotation, alignment = (90, "center") if len(labels) > 4 else (30, "right")
    axes.set_xticks(range(len(labels)), labels, rotation=rotation, ha=alignment)
    axes.set_xlim(-0.5, len(labels) - 0.5)


def positive_y(axes: Axes, values: Floats) -> None:
    """A logarithmic axis if the values span more than a decade, and otherwise a linear one from 0."""
    values = values[values > 0]
    if len(values) and values.max() > 10 * values.min():
        axes.set_yscale("log")
        axes.set_ylim(values.min() / 2.5, values.max() * 1.6)
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def linear_depth(axes: Axes, log_values: Floats) -> None:
    """Labels a y axis of ln P with powers of ten, which may be below the smallest float."""
    low, high = math.floor(log_values.min() / _LN_10 - 0.1), math.ceil(log_values.max() / _LN_10 + 0.1)
    powers = np.asarray(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(low, high))
    axes.set_yticks(powers * _LN_10, [f"$10^{{{round(power)}}}$" for power in powers])
    axes.set_ylim(powers[0] * _LN_10, powers[-1] * _LN_10)


def logarithmic_depth(axes: Axes, deepest: float, as_probabilities: bool) -> None:
    """Makes a y axis of ln P logarithmic itself, so that an error of 1e-300 leaves room for one of 0.01."""
    unit = _LN_10 if as_probabilities else 1.0
    axes.set_yscale("symlog", linthresh=unit, linscale=0.5)
    depths = _depth_ticks(max(-deepest / unit, 1))
    axes.set_ylim(min(1.25 * deepest, -depths[-1] * unit), 0.15 * unit)
    labels = [f"$10^{{-{depth:g}}}$" if as_probabilities else f"−{depth:g}" for depth in depths]
    axes.set_yticks([0, *-depths * unit], ["1" if as_probabilities else "0", *labels])
    axes.yaxis.set_minor_locator(NullLocator())


def _depth_ticks(deepest: float) -> Floats:
    """Round numbers from 1. The last is ``deepest`` rounded up to one digit, so no point lies beyond it."""
    decades = math.ceil(math.log10(deepest))
    powers = 10.0 ** np.arange(0, decades + 1, decades // 7 + 1)
    depths = np.outer(powers, [1, 3] if decades <= 3 else [1]).ravel()
    step = 10.0 ** (decades - 1)
    last = math.ceil(deepest / step) * step
    # A label needs an eighth of the axis, which has about half a decade more above its tick at 1.
    room = (math.log10(last) + 0.5) / 8
    return np.append(depths[np.log10(last / depths) >= room], last)


def _unevenness(values: Floats) -> float:
    return float(np.diff(values).max() / np.ptp(values))


def _compact_labels(axes: Axes, values: Floats) -> None:
    is_large = 1e4 <= np.abs(values).max() < 1e12
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if is_large else StrMethodFormatter("{x:.4g}"))
