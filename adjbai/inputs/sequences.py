"""A sequence of θ from a table with one row for each round or segment."""

import re
from typing import Any

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES, require_at_most
from adjbai.inputs.table_options import ThetaOptions
from adjbai.inputs.tables.cells import heading_key, is_remark_heading
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array, blaming

_CLOCK_HEADING = re.compile(
    r"t|round|step|time|timestamp|date|datetime|hour|day|week|period|segment|epoch|iteration|index|idx|id|row|#"
)


def read_theta(source: Source, **options: Any) -> Floats:
    """θ as a (rows, d) array, from the same sources as `read_arms`. `options` are those of `ThetaOptions`."""
    settings = ThetaOptions.checked(options)
    with blaming(source):
        theta = as_array(source, "θ")
        if theta is None:
            theta = _interpret(Table(source, settings), settings)
        elif settings != ThetaOptions():
            raise InputError("an array is taken as it is, with no reading options")
        if theta.ndim not in (1, 2) or theta.size == 0:
            raise InputError(f"θ must have one row for each round or segment, not the shape {theta.shape}")
        require_at_most(theta.size, MAX_SEQUENCE_ENTRIES, "numbers in θ")
        return np.atleast_2d(theta)


def _interpret(table: Table, options: ThetaOptions) -> Floats:
    declared = [table.find(column) for column in options.coordinates]
    ignored = {table.find(column) for column in options.ignore}
    wanted = declared or [at for at in range(len(table.headings)) if at not in ignored]
    columns = table.load(wanted, {}, MAX_SEQUENCE_ENTRIES // max(1, len(wanted)))
    coordinates = []
    for at, column in columns.items():
        heading = heading_key(table.headings[at])
        advice = f"To leave the column out, use {ThetaOptions.spell('ignore', column.title)}"
        if declared:
            coordinates.append(column.numbers())
        elif is_remark_heading(heading) or (not heading and column.cells.isna().all()):
            continue
        elif _CLOCK_HEADING.fullmatch(heading) or (at == 0 and table.has_index):
            _require_even_steps(column, advice)
        else:
            values = column.numbers(f". {advice}")
            if len(columns) > 1 and _looks_like_clock(values, leads=at == 0):
                everything = [column.title for column in columns.values()][:5]
                raise InputError(
                    f"column {column.title!r} rises as a round number or a time does. {advice}; "
                    f"to keep it, list θ's columns, as in {ThetaOptions.spell('coordinates', everything)}"
                )
            coordinates.append(values)
    if not coordinates:
        raise InputError("no column is left for θ")
    return np.column_stack(coordinates)


def _looks_like_clock(values: Floats, leads: bool) -> bool:
    """Rising whole numbers or, in the first column, even steps from zero."""
    steps = np.diff(values)
    if not len(steps) or (steps <= 0).any():
        return False
    if not (values % 1).any():
        return bool(values[-1] > 1 or leads)
    return leads and len(steps) > 1 and 0 <= values[0] <= steps[0] and np.allclose(steps, steps[0], rtol=0.01)


def _require_even_steps(column: Column, advice: str) -> None:
    """Rows stand for equal spans in order, so a clock that says otherwise must not be dropped unseen."""
    if column.is_parsed and len(column.cells) > 1:
        steps = np.diff(column.numbers())
        if (uneven := (steps <= 0) | ~np.isclose(steps, steps[0], rtol=0.05)).any():
            cause = "the clock does not rise evenly, but rows are played in order, for equal spans"
            raise column.complaint(int(uneven.argmax()) + 1, f"{cause}. {advice}")
