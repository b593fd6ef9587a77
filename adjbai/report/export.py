"""Tables as CSV and LaTeX, in which users' names stay text."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
import pandas as pd

from adjbai.inputs.tables.cells import protect
from adjbai.report.escaping import printable
from adjbai.report.rates import Pivot

_CHARACTERS_PER_LINE = 120  # of \scriptsize text, in 6.5 inches
# pdfLaTeX stops at these unless they are set as mathematics. The other Greek letters look like Latin ones.
_SYMBOLS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ≤≥≈∞√"
_COMMANDS = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega "
    "leq geq approx infty surd"
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {symbol: f"$\\{command}$" for symbol, command in zip(_SYMBOLS, _COMMANDS.split(), strict=True)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "†": r"\dag{}",
        "−": "$-$",
    }
)


def as_csv(frame: pd.DataFrame) -> str:
    texts = {
        name: column.map({text: protect(printable(text)) for text in column.unique()})
        for name, column in frame.items()
        if column.dtype.kind not in "biuf"
    }
    # As objects, the numbers are written by Python, which is quicker at it than NumPy.
    return frame.assign(**texts).astype(object).to_csv(index=False, lineterminator="\n")


def as_latex(frame: pd.DataFrame, bold: np.ndarray | None = None, comment: str = "") -> str:
    """Writes a frame of text as a LaTeX table that may run over several pages. ``bold`` has its shape."""

    def line(cells: list[str], marks: Iterable[bool] = repeat(False)) -> str:
        # Braces keep a leading [ or * from being read as an option of the line break before it.
        commands = (r"\textbf" * mark for mark in marks)
        texts = (
            f"{command}{{{cell.translate(_LATEX)}}}" for cell, command in zip(cells, commands, strict=False)
        )
        return " & ".join(texts) + r" \\"

    bold = np.zeros(frame.shape, bool) if bold is None else bold
    lines = [
        *([f"% {comment}"] if comment else []),
        r"% Needs \usepackage{booktabs,longtable}.",
        r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{'l' * frame.shape[1]}}}",
        rf"\toprule {line(list(frame.columns))} \midrule \endhead",
        r"\bottomrule \endfoot",
        *map(line, frame.to_numpy().tolist(), bold.tolist()),
        r"\end{longtable}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"


def rates_as_latex(table: Pivot, comment: str) -> str:
    """Algorithms that do not fit the page beside the others go into further tables."""
    widths = [1 + max(map(len, {str(name), *column})) for name, column in table.text.items()]
    labels = list(range(table.labels))
    # Very long labels overflow the page in any case, and must not leave a table for each algorithm.
    room = max(_CHARACTERS_PER_LINE - sum(widths[: table.labels]), _CHARACTERS_PER_LINE // 3)
    parts = ([*labels, *block] for block in table.blocks(widths, room))
    return "\n".join(as_latex(table.text.iloc[:, part], table.is_best[:, part], comment) for part in parts)
