"""Where a table starts and how its cells are separated, judged from the first rows of its file."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import multimode

from adjbai.core.errors import InputError, listed
from adjbai.core.names import heading_key, key
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import FAULTS, is_name_heading, is_number

WHITESPACE = r"\s+"
_ONE_COLUMN = ";"  # stands in where no separator splits the rows
# Comments start with #, unlike #1 and the colour #ff0000. Excel's sep= line and Markdown's fence count too.
_COMMENT = re.compile(r"#(?!\d|[\da-fA-F]{6}\b)|sep=.?$|```")

Cells = list[str]
RowsByLine = dict[int, Cells]  # by their position in the file, from 0


@dataclass(frozen=True)
class Layout:
    header: Cells | None
    width: int
    widest: int = 0  # the most cells in one of the first rows, with the empty ones at its end
    separator: str = ","
    start: int = 0  # the number of rows above the data: titles, comments and the header
    comments: list[int] = field(default_factory=list)  # the positions of the comments among the data
    body: list[Cells] = field(default_factory=list)  # the first rows of data


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Cells]:
    """Each row's cells, split as pandas splits them."""
    if separator == WHITESPACE:
        lines, separator = (line.replace("\t", " ").strip() for line in lines), " "
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(lines: list[str], options: TableOptions) -> str:
    """The first separator that splits most rows. Commas come late, since they may be decimal marks."""
    lines = [line.rstrip() for line in lines[options.skip_rows :] if line.strip(" \t\r\n,;|")]
    lines = [line for line in lines if not _COMMENT.match(line.lstrip())] or lines
    if not lines or (options.decimal == "," and all(map(is_number, lines[1:]))):
        return _ONE_COLUMN
    splits = {mark: list(split_rows(lines, mark)) for mark in ("\t", ";", ",", "|", WHITESPACE)}
    even = [mark for mark, rows in splits.items() if len(set(map(len, rows))) == 1 < len(rows[0])]
    if even == [","]:
        return ","  # whatever else its cells hold
    spaced = splits.pop(WHITESPACE)
    spaced_numbers = _mostly([len(row) > 1 and all(map(is_number, row[1:])) for row in spaced])
    spaced_words = _mostly([len(row) == len(spaced[-1]) > 1 for row in spaced]) and len(spaced[0]) > 1
    for mark, rows in splits.items():
        if _mostly([len(row) > 1 for row in rows]):
            # Runs of tabs that line up the columns count as whitespace, and so do the gaps in 0,5 1,5.
            lined_up = mark == "\t" and even == [WHITESPACE] and {*map(_filled, rows)} == {len(spaced[0])}
            decimal_commas = mark == "," and spaced_numbers and ", " not in lines[-1]
            return WHITESPACE if lined_up or decimal_commas else mark
    return WHITESPACE if spaced_numbers or spaced_words else _ONE_COLUMN


def _mostly(facts: list[bool]) -> bool:
    return 2 * sum(facts) > len(facts)


def _filled(row: Cells) -> int:
    return sum(map(bool, row))


def find_layout(
    lines: list[str], separator: str, options: TableOptions, landmark: str | None, names: Collection[str]
) -> Layout:
    """`landmark` is a heading that the header should hold. A row that starts with one of `names` is data."""
    split = list(split_rows(lines, separator))
    rows = {at: row for at, row in enumerate(map(_trimmed, split)) if row and at >= (options.skip_rows or 0)}
    comments = {at: rows.pop(at) for at in _comments(rows, separator, options.hash_rows, names)}
    if not rows:
        advice = f". To read rows that start with #, use {options.spell('hash_rows', True)}"
        raise InputError(f"there is no table in it{advice if comments else ''}")
    marked = [at for at, row in rows.items() if landmark and heading_key(landmark) in map(heading_key, row)]
    if options.skip_rows is not None:
        top = min(rows)
    elif marked:
        top = marked[0]
    else:
        top = _first_row(rows, separator)
    first, body = rows[top], [row for at, row in rows.items() if at > top]
    for at, cell in enumerate(first):
        if cell in FAULTS:
            raise InputError(f"row {top + 1}, column {at + 1}: {FAULTS[cell]}")
    has_header = options.header
    if has_header is None:
        has_header = top in marked or _is_header(first, body, top, separator, options)
    if has_header:
        lacks_index_heading = separator == WHITESPACE and {len(row) for row in body} == {len(first) + 1}
        header: Cells | None = ["", *first] if lacks_index_heading else first  # as R and pandas print tables
    elif top - 1 in rows:
        raise InputError(
            f"row {top} has fewer cells filled than the next. "
            f"Complete it or, if it is a title, use {options.spell('skip_rows', top)}"
        )
    else:
        # numpy.savetxt writes its header as a comment.
        above = [cell.lstrip("# ") for cell in comments.get(top - 1, []) if cell.lstrip("# ")]
        header = above if len(set(above)) == len(above) == len(first) else None
        body = [first, *body]
    among_data = {at: row for at, row in comments.items() if at > top}
    _require_unlike_data(among_data if has_header else comments, body, options)
    width, widest = len(header or first), max(map(len, split))
    return Layout(header, width, widest, separator, top + has_header, list(among_data), body)


def _trimmed(row: Cells) -> Cells:
    """The row without spaces around its cells, and without the empty cells at its end."""
    row = [cell.strip() for cell in row]
    while row and not row[-1]:
        row.pop()
    return row


def _comments(rows: RowsByLine, separator: str, hash_rows: bool, names: Collection[str]) -> list[int]:
    known = tuple(f"{key(name)} " for name in names if name.startswith("#"))

    def is_comment(row: Cells) -> bool:
        is_arm = f"{key(' '.join(row))} ".startswith(known)
        if is_arm or row[0] in FAULTS or (hash_rows and row[0].startswith("#")):
            return False
        is_prose = separator == WHITESPACE or len(row) == 1 or row[0].startswith("# ")  # unlike #a,0.5
        return is_prose and bool(_COMMENT.match(row[0]))

    return [at for at, row in rows.items() if is_comment(row)]


def _require_unlike_data(comments: RowsByLine, body: list[Cells], options: TableOptions) -> None:
    """Where rows start with text, a numbered comment that is as long as they are could be the arm `# 1`."""
    if body and all(is_number(row[0]) for row in body):
        return
    for at, row in comments.items():
        if re.fullmatch(r"# \d+", row[0]) and len(row) >= min(map(len, body), default=1):
            raise InputError(
                f"row {at + 1} ({listed(row, 6)}) could be a comment or data. "
                f"Delete it or, if it is data, use {options.spell('hash_rows', True)}"
            )


def _first_row(rows: RowsByLine, separator: str) -> int:
    """The first row as wide as the table, unless it is a title that happens to split into as many cells."""
    spaced = separator == WHITESPACE
    width = max(multimode(map(_filled, rows.values())))

    def is_wide(row: Cells) -> bool:
        lacks_index_heading = not any(map(is_number, row)) if spaced else not row[0] and len(row) >= width
        return _filled(row) + (lacks_index_heading and len(row) > 1) >= width

    wide = [at for at, row in rows.items() if is_wide(row)]
    for at, below in pairwise(wide):
        if any(map(is_number, rows[at])):
            break
        stands_apart = spaced or (at > 0 and at - 1 not in rows)
        if any(map(is_name_heading, rows[at])) or (stands_apart and any(map(is_number, rows[below]))):
            return at
    return wide[0]


def _is_header(first: Cells, body: list[Cells], top: int, separator: str, options: TableOptions) -> bool:
    """Each column votes on whether its first cell is a heading, and the votes must agree."""
    if any(map(is_name_heading, first)):
        return True
    if not body:
        return not any(map(is_number, first))
    columns = [
        (cell, [row[at] for row in body if at < len(row) and row[at]]) for at, cell in enumerate(first)
    ]
    numeric = [cell for cell, below in columns if _mostly(list(map(is_number, below)))]
    numbered = [str(at) for at in range(len(first))]
    starts_with_fractions = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in columns[0][1])
    if first == ["", *numbered[:-1]] and not starts_with_fractions:
        return True  # pandas wrote its index and its numbers for unnamed columns
    if first == numbered and len(first) > 1 and separator != WHITESPACE:
        # These may be pandas' numbers too. It writes a column's cells either all with a point or all without.
        whole = [{cell.lstrip("-").isdigit() for cell in below} for _, below in columns]
        if {True, False} in whole:
            return False
        votes = {True} if all(kinds == {False} for kinds in whole) else set()
    elif numeric:
        votes = {not is_number(cell) for cell in numeric}
    else:
        # A heading is not among its column's levels, nor does it look like one of v0, v1, ….
        shapes = [(_shape(cell), list(map(_shape, below))) for cell, below in columns]
        votes = {cell not in below for cell, below in shapes if cell in below or len(set(below)) < len(below)}
    if len(votes) != 1:
        either = " or ".join(options.spell("header", choice) for choice in (True, False))
        raise InputError(
            f"row {top + 1} ({listed(first, 6)}) could be a header or data. Correct it, or use {either}"
        )
    return votes.pop()


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", key(cell))
