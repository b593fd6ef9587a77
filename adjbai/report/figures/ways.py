"""Erring trials beside usual ones, phase by phase."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from adjbai.core.explanation.sketch import Column, Sketch
from adjbai.report.figures.canvas import COLOURS, MARKERS, STYLE, as_text, styled
from adjbai.report.figures.panels import PAGE, Entry, Panels, Target
from adjbai.report.notation import probability

_ROWS = {"observed": "mean reward", "luck": "luck (z-score)", "pulls": "pulls"}
_GREY: dict[str, Any] = {"color": "#bbbbbb", "marker": ".", "linewidth": 0.6}
_TRUE_MEAN: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2}
_LETTERS_PER_INCH = 17  # of a heading at 7 points
_LINE_HEIGHT = 0.12  # inches
_SHIFT = 0.05  # of a phase, between the marked arms, whose points would otherwise hide each other


def ways(sketch: Sketch, width: float | None = None, ax: Target = None) -> Figure:
    """A column for the usual trials and one for each way, with a row for rewards, luck and pulls."""
    count = len(sketch.columns)
    with styled(STYLE):
        layout: dict[str, Any] = {"most_columns": count, "least_width": 0.1, "height": 1.25}
        panels = Panels(3 * count, width or PAGE, ax, **layout, sharex=True, sharey="row")
        grid = np.array(panels.axes, object).reshape(3, count)
        letters = max(int(_LETTERS_PER_INCH * (panels.panel_width - 0.2)), 10)
        headings = [column.heading for column in sketch.columns]
        if sketch.log_error > -math.inf:
            headings[0] += f", which err with probability {probability(sketch.log_error)}"
        headings = [as_text(heading, letters, lines=10) for heading in headings]
        for column, heading, stack in zip(sketch.columns, headings, grid.T, strict=True):
            stack[0].set_title(heading, fontsize=7, loc="left")
            for axes, name in zip(stack, _ROWS, strict=True):
                _draw(axes, sketch, column, name)
            _label_phases(stack[-1], sketch)
        for axes, label in zip(grid[:, 0], _ROWS.values(), strict=True):
            axes.set_ylabel(label)
        _widen(grid[1])
        if ax is None:
            lines = max(heading.count("\n") + 1 for heading in headings)
            panels.figure.set_figheight(panels.figure.get_figheight() + _LINE_HEIGHT * lines)
        entries: list[Entry] = [(label, _style(number)) for number, label in enumerate(sketch.arms)]
        if len(sketch.columns[0].pulls[0]) > len(sketch.arms):
            entries.append(("other arms", _GREY))
        return panels.finish([*entries, ("true mean", _TRUE_MEAN | {"color": "black"})])


def _style(arm: int) -> dict[str, Any]:
    return {"color": COLOURS[arm], "marker": MARKERS[arm], "markersize": 4}


def _draw(axes: Axes, sketch: Sketch, column: Column, name: str) -> None:
    values, expected = np.array(getattr(column, name), float), np.array(column.expected, float)
    places, marked = np.arange(len(values), dtype=float), len(sketch.arms)
    if name != "observed":
        axes.axhline(0, color="#dddddd", linewidth=0.6)
    axes.plot(places, values[:, marked:], **_GREY)
    for arm in range(marked):
        shifted = places + _SHIFT * (arm - (marked - 1) / 2)
        axes.plot(shifted, values[:, arm], **_style(arm))
        if name == "observed":
            axes.hlines(expected[:, arm], places - 0.5, places + 0.5, COLOURS[arm], **_TRUE_MEAN)


def _label_phases(axes: Axes, sketch: Sketch) -> None:
    count = len(sketch.phases)
    ticks = MaxNLocator(8 if sketch.has_phases else 4, integer=True).tick_values(0, max(count - 1, 1))
    places = [int(tick) for tick in ticks if 0 <= tick < count]
    axes.set_xticks(places, [f"{sketch.phases[place]:,}" for place in places])
    axes.set_xlim(-0.5, max(count, 1) - 0.5)
    axes.set_xlabel("phase" if sketch.has_phases else "last round of the stretch")


def _widen(row: np.ndarray) -> None:
    """Without any real luck, the axis would blow the scatter of the averages up."""
    low, high = row[0].get_ylim()
    row[0].set_ylim(min(low, -2.5), max(high, 2.5))
