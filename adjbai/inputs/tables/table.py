"""Columns of text or numbers from a CSV, TSV, whitespace or .xlsx file, or from a DataFrame."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, as_finite
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import require_at_most
from adjbai.core.names import heading_key
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.delimited import open_text, read_rows
from adjbai.inputs.tables.layout import Layout, find_layout
from adjbai.inputs.tables.workbook import sheet_as_csv

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | ArrayLike

MAX_COLUMNS = 2_000
_HEAD_LINES = 200


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Puts the file's name before any complaint about it."""
    if not isinstance(source, str | PathLike):
        yield
        return
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: this is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx") from error
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{source}: {error}") from error


def as_array(source: Source, what: str) -> Floats | None:
    """The numbers of an array or a .npy file, which need no interpreting. None for a table."""
    if isinstance(source, pd.DataFrame):
        return None
    if not isinstance(source, str | PathLike):
        return as_finite(source, what)
    if Path(source).suffix.lower() != ".npy":
        return None
    try:
        # Mapping reads the header alone, so a false size allocates nothing. It also refuses pickles.
        mapped = np.lib.format.open_memmap(source, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"this is not a .npy file of plain numbers ({error})") from error
    return as_finite(np.array(mapped), what)


class Table:
    """A table whose headings are known and whose cells are not yet loaded."""

    def __init__(
        self, source: Source, options: TableOptions, landmark: str | None = None, names: Collection[str] = ()
    ) -> None:
        self._options = options
        self._content: pd.DataFrame | Path | str
        if isinstance(source, pd.DataFrame):
            self._content = source
            self._layout = Layout(",", [], [str(name) for name in source.columns], source.shape[1], [], [])
        else:
            self._content = path = Path(source)  # type: ignore[arg-type]
            if path.suffix.lower() in (".xlsx", ".xlsm"):
                self._content = sheet_as_csv(path, options)
            with open_text(self._content) as file:
                lines = list(islice(file, _HEAD_LINES + (options.skip_rows or 0)))
            self._layout = find_layout(
                lines, "," if self._content is not path else None, options, landmark, names
            )
        if not self._layout.width:
            raise InputError("the table has no columns")
        require_at_most(self._layout.width, MAX_COLUMNS, "columns")
        header = self._layout.header
        self.has_header, self.comments = header is not None, self._layout.comments
        self.headings = [re.sub(r"^Unnamed: \d+$", "", name) for name in header or [""] * self._layout.width]
        first_is_filled = isinstance(source, pd.DataFrame) or any(row[0] for row in self._layout.body)
        self.has_index = self.has_header and self.headings[0] == "" and first_is_filled

    def places(self, heading: str) -> list[int]:
        exact = [at for at, name in enumerate(self.headings) if name == heading]
        return exact or [
            at for at, name in enumerate(self.headings) if heading_key(name) == heading_key(heading)
        ]

    def find(self, column: str, advice: str = "") -> int:
        """The place of a column given by its heading or by its position from 1."""
        places = self.places(column)
        if len(places) > 1:
            raise InputError(f"{len(places)} columns are named {column!r}; rename one, or give its position")
        if places:
            return places[0]
        if column.isdecimal() and 1 <= int(column) <= len(self.headings):
            return int(column) - 1
        present = (
            f"the columns are {listed(self.headings, 20, repr)}" if self.has_header else "no header was found"
        )
        raise InputError(f"there is no column {column!r}: {present}{advice}")

    def load(self, wanted: Collection[int], text: dict[int, str], max_rows: int) -> dict[int, Column]:
        """The wanted columns, without blank rows.

        Those in `text` keep their spelling (007 is not 7), as "str" or, if it repeats much, as "category".
        """
        # Other columns prove nothing: a version 1.2 must not turn the reward 1,250 into thousands.
        decimal = self._options.decimal or self._layout.decimal({*wanted} - {*text})
        if isinstance(self._content, pd.DataFrame):
            frame = self._content.set_axis(range(self._layout.width), axis=1).reset_index(drop=True)
            empty = [frame[at].isna().to_numpy() for at in frame]
        else:
            # A number with the less likely mark stays text, for Column.numbers to judge.
            likely = decimal or self._layout.decimal(range(self._layout.width))
            likely = likely or ("," if self._layout.separator == ";" else ".")
            frame, empty = read_rows(self._content, self._layout, wanted, text, max_rows, likely)
        blank = np.logical_and.reduce(empty)
        frame = frame[list(wanted)][~blank] if blank.any() else frame
        require_at_most(len(frame), max_rows, "rows")
        if frame.empty:
            raise InputError("the table has no rows of data")
        return {
            at: Column(self.headings[at] or str(at + 1), frame[at], decimal, self._options) for at in wanted
        }
