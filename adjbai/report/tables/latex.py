"""Tables as LaTeX, in which users' names stay text."""

import re
from itertools import groupby

from adjbai.report.tables.pivot import Pivot

# What fits a page in \scriptsize, where the text is 6.5 inches wide and 7.5 high.
_CHARACTERS_PER_LINE, _ROWS_PER_PAGE = 120, 55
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


def tabular(table: Pivot, legend: str = "", has_numbers: bool = True) -> str:
    """A booktabs ``tabular``, with the legend as a comment. A number such as 6.9e-07 is set as mathematics.

    The headings and the rows' labels are users' text, and so are the values unless ``has_numbers`` is set.
    """
    values = table.text.shape[1] - table.labels
    is_number = [False] * table.labels + [has_numbers] * values
    is_number = [number or name == "Δ" for number, name in zip(is_number, table.text.columns, strict=True)]
    rows = zip(table.text.to_numpy().tolist(), table.is_best.tolist(), strict=True)
    lines = [
        rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * values}}}",
        f"% Needs the package booktabs. {legend}".rstrip(),
        r"\toprule",
        *_headings(table),
        r"\midrule",
        *(" & ".join(map(_cell, cells, is_number, marks)) + r" \\" for cells, marks in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def on_pages(table: Pivot, legend: str = "") -> str:
    """A table of any size in small type, as several ``tabular``s if it is wider or longer than a page."""
    widths = [1 + max(map(_width, {str(name), *column})) for name, column in table.text.items()]
    # Very long labels overflow the page in any case, and must not leave a table for each column.
    room = max(_CHARACTERS_PER_LINE - sum(widths[: table.labels]), _CHARACTERS_PER_LINE // 3)
    parts = [
        table.part(slice(first, first + _ROWS_PER_PAGE), [*range(table.labels), *block])
        for block in table.blocks(widths, room)
        for first in range(0, max(len(table.text), 1), _ROWS_PER_PAGE)
    ]
    tables = "\\par\\medskip\\noindent\n".join(tabular(part, legend) for part in parts)
    return "\\begingroup\\scriptsize\\setlength{\\tabcolsep}{3pt}\\noindent\n" + tables + "\\endgroup\n"


def _headings(table: Pivot) -> list[str]:
    """A heading of an upper level spans its columns, and has a rule below it."""
    columns = [name if isinstance(name, tuple) else (name,) for name in table.text.columns]
    lines = []
    for level in range(1, len(columns[0])):
        cells, rules = [""] * table.labels, []
        first = table.labels + 1
        for upper, spanned in groupby(column[:level] for column in columns[table.labels :]):
            count = len(list(spanned))
            cells.append(rf"\multicolumn{{{count}}}{{c}}{_cell(upper[-1])}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
            first += count
        lines += [" & ".join(cells) + r" \\", " ".join(rules)]
    return [*lines, " & ".join(_cell(column[-1]) for column in columns) + r" \\"]


def _cell(text: str, is_number: bool = False, is_bold: bool = False) -> str:
    text = text.translate(_LATEX)
    if is_number and _WITH_POWER.search(text):
        text = _WITH_POWER.sub(lambda number: rf"${number[1]} \times 10^{{{int(number[2])}}}$", text)
        if is_bold:  # \textbf alone leaves mathematics as it is
            text = rf"\boldmath{text}"
    # Braces keep a leading [ or * from being read as an option of the line break before it.
    braced = f"{{{text}}}"
    return rf"\textbf{braced}" if is_bold else braced


def _width(text: str) -> int:
    return len(text) + _POWER_CHARACTERS * len(_WITH_POWER.findall(text))
