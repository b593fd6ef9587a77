"""Columns of text or numbers from a text, .xlsx or .parquet file, or from a DataFrame."""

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
from adjbai.core.limits import MAX_ROUNDS, require_at_most
from adjbai.core.names import heading_key
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import proven_decimal
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.delimited import read_rows
from adjbai.inputs.tables.layout import Layout, find_layout, find_separator
from adjbai.inputs.tables.text import FORMATS, UNPACKERS, Text, not_text, open_text
from adjbai.inputs.tables.workbook import sheet_as_csv

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | ArrayLike

MAX_COLUMNS = 2_000  # a wider table is refused before its cells can fill the memory
_HEAD_LINES = 200  # the layout is judged from these, and comments are recognised among them
_WORKBOOKS, _PARQUET, _JSON = (".xlsx", ".xlsm"), (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Puts the file's name before any error message about it."""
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
    """The numbers of an array or a .npy file, or None if the source is a table."""
    if not isinstance(source, str | PathLike):
        return None if isinstance(source, pd.DataFrame) else as_finite(source, what)
    if Path(source).suffix.lower() != ".npy":
        return None
    try:
        # Mapping reads the header alone, so a false size allocates nothing. It also refuses pickles.
        mapped = np.lib.format.open_memmap(source, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"this is not a .npy file of plain numbers ({error})") from error
    return as_finite(np.array(mapped), what)


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its index as leading columns, unless that only numbers the rows."""
    if isinstance(frame.index, pd.RangeIndex):
        return frame
    return frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)


def is_plain_text(path: Path) -> bool:
    """Whether a file of this name would be read as uncompressed text."""
    return path.suffix.lower() not in (*_WORKBOOKS, *_PARQUET, *_JSON, *UNPACKERS, ".xls", ".npy")


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import ArrowException, int64, parquet, uint64

    try:
        with parquet.ParquetFile(path) as file:
            require_at_most(file.metadata.num_rows, MAX_ROUNDS, "rows")
            # Integers beside a null would otherwise become floats, which round ids above 2⁵³ together.
            exact = {int64(): pd.Int64Dtype(), uint64(): pd.UInt64Dtype()}
            table = file.read()
            has_nulls = any(column.null_count and column.type in exact for column in table.columns)
            return index_as_columns(table.to_pandas(types_mapper=exact.get if has_nulls else None))
    except ArrowException as error:
        raise InputError(f"this is not a readable Parquet file ({error})") from error


def _first_lines(text: Text, options: TableOptions) -> list[str]:
    with open_text(text, options) as file:
        lines = list(islice(file, _HEAD_LINES + (options.skip_rows or 0)))
    if lines and "\0" in lines[0]:  # UTF-16 and binary files can happen to be valid UTF-8
        raise not_text(options)
    return [line.removeprefix("\ufeff") for line in lines]  # pandas skips a byte-order mark in any encoding


class Table:
    """A table whose headings are known and whose cells are not yet loaded."""

    def __init__(
        self, source: Source, options: TableOptions, landmark: str | None = None, names: Collection[str] = ()
    ) -> None:
        """`landmark` is a heading that the header should hold. A row that starts with a name is data."""
        self._options = options
        self._content: pd.DataFrame | Text
        if isinstance(source, str | PathLike) and Path(source).suffix.lower() in _PARQUET:
            source = _read_parquet(Path(source))
        if isinstance(source, pd.DataFrame):
            self._content, layout = source, Layout(list(map(str, source.columns)), source.shape[1])
        else:
            path = Path(source)  # type: ignore[arg-type]
            if path.suffix.lower() in _JSON:
                raise InputError(f"JSON is not read. The formats are {FORMATS}")
            is_workbook = path.suffix.lower() in _WORKBOOKS
            self._content = sheet_as_csv(path, options) if is_workbook else path
            lines = _first_lines(self._content, options)
            separator = "," if is_workbook else find_separator(lines, options)
            layout = find_layout(lines, separator, options, landmark, names)
        if not layout.width:
            raise InputError("the table has no columns")
        require_at_most(layout.width, MAX_COLUMNS, "columns")
        self._layout, self.has_header = layout, layout.header is not None
        self.headings = [re.sub(r"^Unnamed: \d+$", "", name) for name in layout.header or [""] * layout.width]
        self.has_index = self.has_header and self.headings[0] == ""

    def places(self, heading: str) -> list[int]:
        """Where the columns with this heading are, in its exact spelling or else in any."""
        if exact := [at for at, name in enumerate(self.headings) if name == heading]:
            return exact
        return [at for at, name in enumerate(self.headings) if heading_key(name) == heading_key(heading)]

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
        """The wanted columns, without the blank rows.

        The columns in `text` keep their spelling, so 007 is not 7. It maps each to a pandas dtype: "str",
        or "category" if the cells repeat much.
        """
        # Only these numbers settle the decimal mark, or a version 1.2 would decide what 1,250 means.
        decimal = self._options.decimal or self._decimal_in({*wanted} - {*text})
        if isinstance(self._content, pd.DataFrame):
            frame = self._content.set_axis(range(self._layout.width), axis=1).reset_index(drop=True)
            frame = frame.dropna(how="all")
        else:
            # A number with the less likely mark stays text, for Column.numbers to judge.
            usual = "," if self._layout.separator == ";" else "."
            likely = decimal or self._decimal_in(range(self._layout.width)) or usual
            frame = read_rows(self._content, self._options, self._layout, wanted, text, max_rows, likely)
        require_at_most(len(frame), max_rows, "rows")
        if frame.empty:
            raise InputError("the table has no rows of data")
        return {at: Column(self.title(at), frame[at], decimal, self._options) for at in wanted}

    def load_except(self, ignored: Collection[int], text: dict[int, str], max_rows: int) -> dict[int, Column]:
        """All other columns, apart from margins, which have neither a heading nor a cell."""
        columns = self.load([at for at in range(len(self.headings)) if at not in ignored], text, max_rows)
        return {at: column for at, column in columns.items() if self.headings[at] or column.cells.count()}

    def left_out(self, kept: Collection[int]) -> list[str]:
        """The other columns and the comments among the data, for a description of how the table was read."""
        columns = [self.title(at) for at in range(len(self.headings)) if at not in kept]
        return columns + [f"the comment in row {at + 1}" for at in self._layout.comments]

    def title(self, at: int) -> str:
        return self.headings[at] or str(at + 1)

    def _decimal_in(self, places: Collection[int]) -> str | None:
        cells = (cell for row in self._layout.body for at, cell in enumerate(row) if at in places)
        return proven_decimal(cells)
