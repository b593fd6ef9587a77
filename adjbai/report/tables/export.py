"""Tables as CSV and LaTeX, in which users' names stay text."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from adjbai.inputs.tables.cells import protect
from adjbai.report.escaping import printable
from adjbai.report.tables.rates import Pivot

_CHARACTERS_PER_LINE = 120  # of \scriptsize text, in 6.5 inches
_POWER_CHARACTERS = 3  # 6.9 × 10⁻⁷ is about this much wider than 6.9e-07
_WITH_POWER = re.compile(r"(-?[0-9.]+)e([-+]?[0-9]+)")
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


def as_latex(
    frame: pd.DataFrame, names: Collection[str] = (), bold: np.ndarray | None = None, comment: str = ""
) -> str:
    """Writes a frame of text as a LaTeX table that may run over several pages. ``bold`` has its shape.

    The columns ``names`` hold users' labels. In the others, a number such as 6.9e-07 is set as mathematics.
    """
    is_name = frame.columns.isin(names).tolist()
    headings = " & ".join(_cell(heading, is_name=True, is_bold=False) for heading in frame.columns)

    def line(cells: list[str], marks: list[bool]) -> str:
        return " & ".join(map(_cell, cells, is_name, marks)) + r" \\"

    bold = np.zeros(frame.shape, bool) if bold is None else bold
    lines = [
        *([f"% {comment}"] if comment else []),
        r"% Needs \usepackage{booktabs,longtable}.",
        r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{'l' * frame.shape[1]}}}",
        rf"\toprule {headings} \\ \midrule \endhead",
        r"\bottomrule \endfoot",
        *map(line, frame.to_numpy().tolist(), bold.tolist()),
        r"\end{longtable}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _cell(text: str, is_name: bool, is_bold: bool) -> str:
    text = text.translate(_LATEX)
    if not is_name and _WITH_POWER.search(text):
        text = _WITH_POWER.sub(lambda number: rf"${number[1]} \times 10^{{{int(number[2])}}}$", text)
        text = r"\boldmath" * is_bold + text  # \textbf alone leaves mathematics as it is
    # Braces keep a leading [ or * from being read as an option of the line break before it.
    return r"\textbf" * is_bold + f"{{{text}}}"


def _width(text: str) -> int:
    return len(text) + _POWER_CHARACTERS * len(_WITH_POWER.findall(text))


def rates_as_latex(table: Pivot, comment: str) -> str:
    """Algorithms that do not fit the page beside the others go into further tables."""
    widths = [1 + max(map(_width, {str(name), *column})) for name, column in table.text.items()]
    labels = list(range(table.labels))
    # Very long labels overflow the page in any case, and must not leave a table for each algorithm.
    room = max(_CHARACTERS_PER_LINE - sum(widths[: table.labels]), _CHARACTERS_PER_LINE // 3)
    parts = ([*labels, *block] for block in table.blocks(widths, room))
    names = "environment", "arm set"
    return "\n".join(
        as_latex(table.text.iloc[:, part], names, table.is_best[:, part], comment) for part in parts
    )
