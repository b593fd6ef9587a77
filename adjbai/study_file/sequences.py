"""A sequence of θ from a table with one row for each round or segment."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES, require_at_most
from adjbai.core.names import find_names, heading_key
from adjbai.inputs.table_options import ThetaOptions
from adjbai.inputs.tables.cells import is_remark_heading, is_summary, number
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array, blaming

_TIME_HEADING = re.compile(r"t|step|time|timestamp|date|datetime|hour|day|week|period|epoch")
_COUNT_HEADING = re.compile(r"round|segment|iteration|index|idx|id|row|#")


class ThetaTable(NamedTuple):
    rows: Floats  # one for each round or segment
    headings: list[str]  # of the columns of `rows`; empty if the table has no header
    left_out: list[str]  # columns and comments


def read_theta(source: Source, known: Collection[list[str]] = (), **options: Any) -> ThetaTable:
    """The numbers of a θ table, from the same sources as `read_arms`.

    `known` holds lists of names, of arms or of features, that may head the columns. A column with such a
    heading is never taken for a clock. `options` are the fields of `ThetaOptions`.
    """
    settings = ThetaOptions.checked(options)
    with blaming(source):
        theta = as_array(source, "θ")
        if theta is None:
            found = _interpret(Table(source, settings), known, settings)
        elif settings != ThetaOptions():
            raise InputError("an array is taken as it is, with no reading options")
        elif theta.ndim not in (1, 2) or theta.size == 0:
            raise InputError(f"θ must have one row for each round or segment, not the shape {theta.shape}")
        else:
            found = ThetaTable(np.atleast_2d(theta), [], [])
        require_at_most(found.rows.size, MAX_SEQUENCE_ENTRIES, "numbers in θ")
        return found


def _interpret(table: Table, known: Collection[list[str]], options: ThetaOptions) -> ThetaTable:
    max_rows = MAX_SEQUENCE_ENTRIES // max(1, len(options.coordinates or table.headings) - 1)
    if options.coordinates:
        columns = table.load(list(map(table.find, options.coordinates)), {}, max_rows)
        named: Collection[int | None] = columns
    else:
        columns = table.load_except(list(map(table.find, options.ignore)), {}, max_rows)
        named = {at for names in known for at in find_names(names, table.headings)}
    coordinates = {}
    for at, column in columns.items():
        heading = heading_key(table.headings[at])
        advice = f"To leave the column out, use {ThetaOptions.spell('ignore', column.title)}"
        is_count = _COUNT_HEADING.fullmatch(heading) and not column.holds_fractions
        if at in named:
            coordinates[at] = column.numbers()
        elif is_count or _TIME_HEADING.fullmatch(heading) or (at == 0 and table.has_index):
            _require_even_steps(column, advice)
        elif not is_remark_heading(heading) or column.holds_fractions:
            coordinates[at] = column.numbers(f". {advice}")
            if len(columns) > 1 and _looks_like_clock(coordinates[at], is_first=at == 0):
                everything = [column.title for column in columns.values()][:5]
                raise InputError(
                    f"column {column.title!r} rises as a round number or a time does. {advice}; "
                    f"to keep it, list θ's columns, as in {ThetaOptions.spell('coordinates', everything)}"
                )
    if not coordinates:
        raise InputError("no column is left for θ")
    rows = np.column_stack(list(coordinates.values()))
    if not table.has_header and options.header is None and len(rows) > 1:
        _require_unlike_names(rows[0], known)
    headings = [table.headings[at] for at in coordinates] if table.has_header else []
    return ThetaTable(rows, headings, table.left_out(coordinates))


def _require_unlike_names(first_row: Floats, known: Collection[list[str]]) -> None:
    """Arms may have numbers for names, such as the doses 10 and 20, and then a header looks like data."""
    for names in known:
        values = {number(name, ".") for name in names} if len(names) == len(first_row) else set()
        if values == set(first_row) != {0, 1}:  # 0 and 1 are the row numbers of two unnamed arms
            either = " or ".join(ThetaOptions.spell("header", choice) for choice in (True, False))
            raise InputError(f"the first row could be the names {listed(names)}, or data. Use {either}")


def _looks_like_clock(values: Floats, is_first: bool) -> bool:
    """Whether these are rising whole numbers or, in the first column, even steps from zero."""
    steps = np.diff(values)
    if not len(steps) or (steps <= 0).any():
        return False
    if not (values % 1).any():
        return bool(values[-1] > 1 or is_first)
    is_even = len(steps) > 1 and np.allclose(steps, steps[0], rtol=0.01)
    return bool(is_first and is_even and 0 <= values[0] <= steps[0])


def _require_even_steps(column: Column, advice: str) -> None:
    """Rows are played in order and for equal spans, so a clock that says otherwise is refused."""
    column.require_no_fault()
    if is_summary(str(column.cells.iloc[-1])):
        raise column.complaint(-1, "this row looks like a summary of the rows above. Delete it")
    if not column.is_parsed:
        # Dates need not be evenly spaced, since months differ in length and weekends may be missing.
        dates = pd.to_datetime(column.cells, format="ISO8601", utc=True, errors="coerce")
        goes_back = dates.diff() < pd.Timedelta(0)
        column.refuse(goes_back, f"the dates go back, but rows are played in order. {advice}")
    elif len(column.cells) > 1:
        steps = np.diff(column.numbers())
        uneven = (steps <= 0) | ~np.isclose(steps, steps[0], rtol=0.05)  # times may have been rounded
        cause = "the clock does not rise evenly, but rows are played in order, for equal spans"
        column.refuse(np.r_[False, uneven], f"{cause}. {advice}")
