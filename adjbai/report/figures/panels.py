"""A figure's panels at a given width or on the caller's axes, with a legend of what can be seen in them."""

import textwrap
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from adjbai.core.arrays import as_positive
from adjbai.core.errors import InputError
from adjbai.report.figures.canvas import Canvas, as_text
from adjbai.report.figures.fonts import add_fallback_fonts

COLUMN, PAGE = 3.25, 6.75  # inches: one column of a two-column paper, and both
_CHARACTERS_PER_INCH = 15  # at 8 points, with room for wide letters
_Y_LABELS = 0.5  # inches beside a panel

Target = Axes | Sequence[Axes] | np.ndarray | None
Entry = tuple[Any, dict[str, Any]]  # a label, and the style of its line


class Panels:
    """``aspect`` is a panel's height over its width. A row holds as many panels as ``least_width`` allows."""

    def __init__(
        self,
        count: int,
        width: float | None,
        ax: Target,
        *,
        aspect: float = 0.8,
        least_width: float = 2.1,
        most_columns: int = 3,
        height: float | None = None,
        margin: float = 0.0,
        **sharing: Any,
    ) -> None:
        self._is_own = ax is None
        self._drawn: list[tuple[Entry, Line2D]] = []
        if ax is not None:
            self.axes: list[Axes] = np.ravel(np.array(ax, object)).tolist()
            if len(self.axes) != count:
                raise InputError(
                    f"this figure has {count} panels, but `ax` holds {len(self.axes)}; pass that many axes, "
                    "or narrow the results with .sel(...)"
                )
            self.figure = cast(Figure, self.axes[0].get_figure(root=True))
            self.panel_width = self.axes[0].bbox.width / self.figure.dpi
            return
        width = (COLUMN if count == 1 else PAGE) if width is None else as_positive(width, "width")
        rows = -(-count // min(most_columns, max(int((width - margin) / least_width), 1)))
        columns = -(-count // rows)
        full_width = (width - margin) / columns
        self.panel_width = full_width - (0.1 if sharing.get("sharey") else _Y_LABELS)
        height = height or max(aspect * min(full_width, COLUMN), 1.7)
        self.figure = Canvas(figsize=(width, rows * height), layout="constrained")
        self.axes = np.ravel(self.figure.subplots(rows, columns, squeeze=False, **sharing)).tolist()
        while len(self.axes) > count:
            self.axes.pop().remove()

    def in_three_dimensions(self, place: int) -> Axes:
        flat = self.axes[place]
        if flat.name != "3d":
            self.axes[place] = self.figure.add_subplot(flat.get_subplotspec(), projection="3d")
            flat.remove()
        return self.axes[place]

    def wrapped(self, title: Any) -> str:
        return as_text(title, max(int(_CHARACTERS_PER_INCH * self.panel_width), 10), lines=4)

    def plot(self, axes: Axes, x: Any, y: Any, entries: Sequence[Entry], **style: Any) -> Line2D:
        """Draws a line, which earns ``entries`` their place in the legend if some point of it is in view."""
        (line,) = axes.plot(x, y, **style)
        self._drawn += [(entry, line) for entry in entries]
        return line

    def visible(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those of the entries that have a point within the limits, which must be final by now."""
        seen = [entry for entry, line in self._drawn if _is_in_view(line)]
        return [entry for entry in entries if entry in seen]

    def finish(self, entries: Sequence[Entry], note: str = "") -> Figure:
        """Puts the legend below the panels and the note above them. The caller's axes get both inside."""
        handles = [Line2D([], [], **style) for _, style in entries]
        labels = [as_text(label, 44) for label, _ in entries]
        if not self._is_own:
            if entries or note:
                self.axes[0].legend(handles, labels, title=textwrap.fill(note, 40), title_fontsize=6)
        else:
            width, height = self.figure.get_size_inches()
            if entries:
                height += self._legend_below(handles, labels)
            if note:
                note = textwrap.fill(note, int(_CHARACTERS_PER_INCH * 1.15 * width))
                self.figure.suptitle(note, fontsize=7, color="#555555", x=0.01, ha="left")
                height += 0.13 * (note.count("\n") + 1)
            self.figure.set_size_inches(width, height)
        add_fallback_fonts(self.figure)
        return self.figure

    def _legend_below(self, handles: list[Line2D], labels: list[str]) -> float:
        """Uses as many columns as fit, and returns the legend's height in inches."""
        figure = self.figure
        typical = 0.45 + np.mean([len(label.partition("\n")[0]) for label in labels]) / 20
        columns = int(np.clip(figure.get_figwidth() // typical, 1, len(labels)))
        while True:
            legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns)
            add_fallback_fonts(figure)
            box = legend.get_window_extent()
            if columns == 1 or box.width <= 0.98 * figure.bbox.width:
                return box.height / figure.dpi + 0.05
            legend.remove()
            columns -= 1


def _is_in_view(line: Line2D) -> bool:
    axes, (x, y) = cast(Axes, line.axes), np.asarray(line.get_xydata()).T
    (left, right), (bottom, top) = sorted(axes.get_xlim()), sorted(axes.get_ylim())
    return bool(((left <= x) & (x <= right) & (bottom <= y) & (y <= top)).any())
