"""Where a table starts and how its cells are separated, judged from the first rows of its file."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Container
from dataclasses import dataclass
from itertools import pairwise

from adjbai.core.errors import InputError, listed
from adjbai.core.names import heading_key, key
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import FAULTS, is_name_heading, is_number, proven_decimal, spreadsheet_fault

WHITESPACE = r"\s+"
_ONE_COLUMN = ";"  # a separator that has been found to split nothing
_COMMENT = re.compile(r"#(?!\d|[\da-fA-F]{6}\b)|sep=.?$")  # not #1 or a colour; Excel's sep= line

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    body: list[Row]  # the first rows of data
    header: Row | None
    width: int
    skipped: list[int]  # rows, from 0, that hold no data: titles, the header and comments
    comments: list[int]  # those of them that are comments below the table's first row

    def decimal(self, places: Container[int]) -> str | None:
        """The mark that the first rows prove in these columns, if they do."""
        return proven_decimal(cell for row in self.body for at, cell in enumerate(row) if at in places)


def find_layout(
    lines: list[str],
    separator: str | None,
    options: TableOptions,
    landmark: str | None,
    names: Collection[str],
) -> Layout:
    """`landmark` is a heading that the header is expected to hold. A row that starts with a name is data."""
    separator = separator or _separator(lines[options.skip_rows or 0 :], options.decimal)
    rows = _split(lines, separator)
    comments = _comments(rows, separator, options.hash_rows, names)
    filled = [
        at for at, row in enumerate(rows) if row and at not in comments and at >= (options.skip_rows or 0)
    ]
    if not filled:
        advice = f". To read rows that start with #, use {options.spell('hash_rows', True)}"
        raise InputError(f"there is no table in it{advice if comments else ''}")
    width = _usual([_filled(rows[at]) for at in filled])
    marked = [at for at in filled if landmark and heading_key(landmark) in map(heading_key, rows[at])]
    if options.skip_rows is not None:
        start = filled[0]
    else:
        start = marked[0] if marked else _start(rows, filled, width, separator)
    first, body = rows[start], [rows[at] for at in filled if at > start]
    has_header = options.header
    if faults := [at for at, cell in enumerate(first) if cell in FAULTS]:
        raise InputError(f"row {start + 1}, column {faults[0] + 1}: {spreadsheet_fault(first[faults[0]])}")
    if has_header is None:
        has_header = start in marked or _is_header(first, body, start, separator, options)
    if not has_header and start - 1 in filled:
        raise InputError(
            f"row {start} has fewer cells filled than the {_filled(first)} of the next. "
            f"Complete it or, if it is a title, use {options.spell('skip_rows', start)}"
        )
    header, data = (first, body) if has_header else (None, [first, *body])
    top = start if has_header else options.skip_rows or 0
    _require_unlike_data({at: rows[at] for at in sorted(comments) if at >= top}, data, len(first), options)
    if not has_header and start - 1 in comments:
        # numpy.savetxt writes its header as a comment.
        above = [cell for cell in [rows[start - 1][0].lstrip("# "), *rows[start - 1][1:]] if cell]
        header = above if len(set(above)) == len(above) == len(first) else None
    if has_header and body and all(len(row) == len(first) + 1 for row in body) and separator == WHITESPACE:
        header = ["", *first]  # R and pandas give row names no heading
    return Layout(
        separator,
        data,
        header,
        len(header or first),
        sorted({*range(start + has_header), *comments}),
        sorted(at for at in comments if at > start),
    )


def _split(lines: list[str], separator: str) -> list[Row]:
    """Each row's cells, without the empty ones at its end."""
    if separator == WHITESPACE:
        lines, separator = [line.replace("\t", " ").strip() for line in lines], " "
    rows = [
        [cell.strip() for cell in row]
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
    ]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return rows


def _separator(lines: list[str], decimal: str | None) -> str:
    """The first separator that splits most rows. Commas come late, since they may be decimal marks."""
    lines = [line for line in lines if line.strip(" \t\r\n,;|")]
    lines = [line for line in lines if not _COMMENT.match(line.lstrip())] or lines
    if not lines:
        raise InputError("there is no table in it")
    if decimal == "," and all(map(is_number, lines[1:])):
        return _ONE_COLUMN
    splits = {separator: _split(lines, separator) for separator in ("\t", ";", ",", "|", WHITESPACE)}
    even = [mark for mark, rows in splits.items() if len(set(map(len, rows))) == 1 < len(rows[0])]
    if even == [","]:
        return ","  # whatever else its cells hold
    spaced = splits.pop(WHITESPACE)
    spaced_numbers = _mostly([len(row) > 1 and all(map(is_number, row[1:])) for row in spaced])
    for separator, rows in splits.items():
        ends_rows = separator != "\t" and _mostly([line.rstrip().endswith(separator) for line in lines])
        if not (ends_rows or _mostly([len(row) > 1 for row in rows])):
            continue
        lined_up = even == [WHITESPACE] and {*map(_filled, rows)} == {len(spaced[0])}  # by runs of tabs
        decimal_commas = spaced_numbers and ", " not in lines[-1]
        return WHITESPACE if {"\t": lined_up, ",": decimal_commas}.get(separator) else separator
    spaced_words = _mostly([len(row) == len(spaced[-1]) > 1 for row in spaced]) and len(spaced[0]) > 1
    return WHITESPACE if spaced_numbers or spaced_words else _ONE_COLUMN


def _mostly(facts: list[bool]) -> bool:
    return sum(facts) * 2 > len(facts)


def _comments(rows: list[Row], separator: str, hash_rows: bool, names: Collection[str]) -> set[int]:
    known = tuple(f"{key(name)} " for name in names if name.startswith("#"))
    return {
        at
        for at, row in enumerate(rows)
        if row
        and _COMMENT.match(row[0])
        and row[0] not in FAULTS
        and (separator == WHITESPACE or len(row) == 1 or row[0].startswith("# "))
        and not (row[0][0] == "#" and (hash_rows or f"{key(' '.join(row))} ".startswith(known)))
    }


def _require_unlike_data(
    comments: dict[int, Row], data: list[Row], width: int, options: TableOptions
) -> None:
    """Where rows start with text, a numbered comment of their shape may be one, such as the arm `# 1`."""
    if not comments or (data and all(is_number(row[0]) for row in data)):
        return
    shortest = min(map(len, data), default=min(width, 2))
    needs_number = bool(data) and all(any(map(is_number, row)) for row in data)
    for at, row in comments.items():
        fits = shortest <= len(row) <= width and (any(map(is_number, row)) or not needs_number)
        if fits and re.fullmatch(r"# \d+", row[0]):
            raise InputError(
                f"row {at + 1} ({listed(row, 6)}) could be a comment or data. "
                f"Delete it or, if it is data, use {options.spell('hash_rows', True)}"
            )


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _usual(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _start(rows: list[Row], filled: list[int], width: int, separator: str) -> int:
    """The first row as wide as the table, unless it is a title that happens to split into as many cells."""
    spaced = separator == WHITESPACE

    def is_wide(row: Row) -> bool:
        lacks_index_heading = not any(map(is_number, row)) if spaced else not row[0] and len(row) >= width
        return _filled(row) + (lacks_index_heading and len(row) > 1) >= width

    wide = [at for at in filled if is_wide(rows[at])]
    for at, below in pairwise(wide):
        if any(map(is_number, rows[at])):
            break
        stands_apart = spaced or not rows[at - 1]
        if any(map(is_name_heading, rows[at])) or (stands_apart and any(map(is_number, rows[below]))):
            return at
    return wide[0]


def _is_header(first: Row, body: list[Row], start: int, separator: str, options: TableOptions) -> bool:
    if any(map(is_name_heading, first)):
        return True
    if not body:
        return not any(map(is_number, first))
    columns = [
        (cell, [row[at] for row in body if at < len(row) and row[at]]) for at, cell in enumerate(first)
    ]
    if (
        not first[0]
        and len(columns[0][1]) == len(body)
        and first[1:] == [str(n) for n in range(len(first) - 1)]
    ):
        return True  # pandas, with its index and no column names
    over_numbers = [(cell, below) for cell, below in columns if _mostly(list(map(is_number, below)))]
    if first == [str(n) for n in range(len(first))] and len(first) > 1 and separator != WHITESPACE:
        # pandas with no column names, which writes a column either all with points or all without.
        pointed = [{not cell.lstrip("-").isdigit() for cell in below} for _, below in columns]
        votes = (
            {False} if {True, False} in pointed else {True} if all(p == {True} for p in pointed) else set()
        )
    elif over_numbers:
        votes = {not is_number(cell) for cell, _ in over_numbers}
    else:
        # A heading does not come back among its column's levels, nor does it look like one of v0, v1, ….
        shapes = [(_shape(cell), [_shape(other) for other in below]) for cell, below in columns]
        votes = {cell not in below for cell, below in shapes if cell in below or len(set(below)) < len(below)}
    if len(votes) != 1:
        raise InputError(
            f"row {start + 1} ({listed(first, 6)}) could be a header or data. "
            f"Correct it, or use {options.spell('header', True)} or {options.spell('header', False)}"
        )
    return votes.pop()


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", key(cell))
