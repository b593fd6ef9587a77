"""What the figures share: panels, colours, and users' labels as plain text."""

import io
import textwrap
from collections.abc import Iterable
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine
from matplotlib.lines import Line2D

from adjbai.report.fonts import add_fallback_fonts, drawable
from adjbai.report.text import printable

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
]
MARKERS = "osD^PX*p<>"
DOTS_PER_INCH = 200

STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # or each drawing measures all ticks again, in case one is in the title's way
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 0.9,
    "lines.markersize": 3,
    "legend.frameon": False,
    "text.usetex": False,
    "mathtext.default": "regular",  # each further font takes a PDF a tenth of a second to embed
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "ps.fonttype": 42,  # or a PDF embeds its font once more for signs such as − and Δ
}
_OPTIONS: Any = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # half the time, for a tenth more bytes
    "pdf": {"metadata": {"CreationDate": None}},
}
styled = matplotlib.rc_context


class Canvas(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def encoded(self, kind: str, dpi: int = DOTS_PER_INCH) -> bytes:
        buffer = io.BytesIO()
        with styled(STYLE):
            self.savefig(buffer, format=kind, dpi=dpi, **_OPTIONS.get(kind, {}))
        return buffer.getvalue()

    def fix_layout(self) -> None:
        """Places the panels once. Otherwise each file would draw the figure an extra time to place them."""
        self.set_dpi(DOTS_PER_INCH)
        with styled(STYLE):
            cast(LayoutEngine, self.get_layout_engine()).execute(self)
        self.set_layout_engine(None)

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi=130)

    def explain(self, entries: Iterable[tuple[Any, dict[str, Any]]], note: str = "") -> None:
        """A legend of (label, line style) beside the panels, and a note above them."""
        listed = list(entries)
        handles = [Line2D([], [], **style) for _, style in listed]
        self.legend(handles, [as_text(label) for label, _ in listed], loc="outside right center")
        if note:
            self.suptitle(note, fontsize=7, color="#555555", x=0.01, ha="left")
        add_fallback_fonts(self)


def panels(count: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Canvas, list[Axes]]:
    """``count`` panels of ``size`` inches, with room for a legend."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Canvas(figsize=(size[0] * columns + 2.2, size[1] * rows + 0.3), layout="constrained")
    grid = np.ravel(figure.subplots(rows, columns, squeeze=False, **options)).tolist()
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def as_text(label: Any, width: int = 36, lines: int = 3) -> str:
    """Wraps a label, and escapes dollar signs, control characters and characters that no font can draw."""
    wrapped = textwrap.wrap(drawable(printable(label)), width)
    return ("\n".join(wrapped[:lines]) + "…" * (len(wrapped) > lines)).replace("$", r"\$")
