"""What the figures share: a style, colours, file formats, and users' labels as plain text."""

import io
import re
import textwrap
from pathlib import Path
from typing import Any, cast

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine

from adjbai.core.errors import InputError
from adjbai.inputs.tables.table import blaming
from adjbai.inputs.whole_file import replacing
from adjbai.report.escaping import printable
from adjbai.report.figures.fonts import drawable

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and five more.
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
    "#44AA99",
    "#661100",
]
MARKERS = "osD^PX*p<>hd"
_DASHES = ["-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.5, 1))]
DOTS_PER_INCH = 200  # sharp on a screen; the PDF is for print

STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.handlelength": 2.8,  # long enough to show the dashes
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "axes.titley": 1.0,  # a fixed place saves measuring all ticks again each time the title is drawn
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 0.9,
    "lines.markersize": 3,
    "legend.frameon": False,
    "text.usetex": False,
    "mathtext.default": "regular",  # each further font takes a PDF a tenth of a second to embed
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "ps.fonttype": 42,  # otherwise a PDF embeds its font once more for signs such as − and Δ
}
_OPTIONS: Any = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # half the time, for a tenth more bytes
    "pdf": {"metadata": {"CreationDate": None}},
}
styled = matplotlib.rc_context


class Canvas(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(STYLE):
            super().savefig(*arguments, **options)

    def encoded(self, kind: str, dpi: int = DOTS_PER_INCH) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=kind, dpi=dpi, **_OPTIONS.get(kind, {}))
        return buffer.getvalue()

    def write(self, path: Path) -> None:
        """Replaces the file in one step, in the format that its name gives."""
        picture = self.encoded(figure_format(path))
        with blaming(path), replacing(path) as file:
            file.write(picture)

    def fix_layout(self) -> None:
        """Places the panels once. Otherwise each file would draw the figure an extra time to place them."""
        self.set_dpi(DOTS_PER_INCH)
        with styled(STYLE):
            cast(LayoutEngine, self.get_layout_engine()).execute(self)
        self.set_layout_engine(None)

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi=130)


def figure_format(path: Path) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in ("png", "pdf", "svg"):
        raise InputError(f"{path}: the name of a figure must end in .png, .pdf or .svg")
    return kind


def curve_style(index: int) -> dict[str, Any]:
    """A colour, and dashes and a marker that tell the curves apart in grey too."""
    return {"color": COLOURS[index], "linestyle": _DASHES[index % len(_DASHES)], "marker": MARKERS[index]}


def as_text(label: Any, width: int = 36, lines: int = 3) -> str:
    """Wraps a label, and escapes dollar signs, control characters and characters that no font can draw."""
    text = drawable(printable(label))
    if len(text) > width:
        text = re.sub(r"(?<=\S)\((?=\w+=)", " (", text)  # a line may break before a label's options
    wrapped = textwrap.wrap(text, width, break_on_hyphens=max(map(len, text.split()), default=0) > width)
    text = "\n".join(wrapped[:lines]) + ("…" if len(wrapped) > lines else "")
    return text.replace("$", r"\$")
