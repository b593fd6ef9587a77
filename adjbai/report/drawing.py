"""The report's figures as files."""

from collections.abc import Callable
from typing import Any

from adjbai.report import figures, hulls
from adjbai.report.canvas import DOTS_PER_INCH, STYLE, Canvas, panels, styled
from adjbai.report.painters import Picture

_FIGURES: dict[str, Callable[[Any], Canvas | None]] = {
    "constants": figures.constants,
    "errors": figures.errors,
    "collapse": figures.collapse,
    "hulls": hulls.of_small,
}


def draw(name: str, subject: Any) -> Picture | None:
    """None if the subject has nothing to show."""
    figure = _FIGURES[name](subject)
    return _picture(figure) if figure else None


@styled(STYLE)
def warm_up() -> None:
    """Loads the fonts, the formula parser and both back ends, in a process that does nothing but draw."""
    from fontTools.subset import Options

    # A PDF holds its glyphs already placed, and parsing these tables is a quarter of a small figure's time.
    Options._drop_tables_default += ["GDEF", "GPOS", "GSUB", "MATH", "kern"]
    figure, (axes,) = panels(1, 1, (1, 1))
    axes.set(xticks=[], yticks=[], xlabel=figures.EFFORTS["complexity"])
    _picture(figure)


@styled(STYLE)
def _picture(figure: Any) -> Picture:
    # Left to itself, each file would draw the figure once more, just to place the panels.
    figure.set_dpi(DOTS_PER_INCH)
    figure.get_layout_engine().execute(figure)
    figure.set_layout_engine(None)
    return Picture(figure.encoded("png"), figure.encoded("pdf"), figure.get_figwidth())
