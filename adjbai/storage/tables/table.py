"""Columns of text or numbers from a CSV, TSV, whitespace or .xlsx file, or from a DataFrame."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adjbai.core.arrays import Bools, Floats, Ints, as_finite
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import require_at_most
from adjbai.core.table_options import TableOptions
from adjbai.storage.tables.cells import heading_key, is_number, number, proven_decimal
from adjbai.storage.tables.layout import WHITESPACE, Layout, find_layout

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | ArrayLike

MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_COLUMNS = 2_000
_ENCODING = "utf-8-sig"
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


@dataclass(frozen=True)
class Column:
    title: str  # for messages and options: the heading, or the position from 1
    cells: pd.Series  # indexed by row number
    decimal: str | None
    options: TableOptions

    def complaint(self, at: int, cause: str) -> InputError:
        return InputError(f"row {self.cells.index[at]}, column {self.title!r}: {cause}")

    def require_filled(self, advice: str = "") -> None:
        if (empty := self.cells.isna().to_numpy()).any():
            raise self.complaint(int(empty.argmax()), f"the cell is empty or the row is too short{advice}")

    @cached_property
    def coded(self) -> tuple[Ints, list[str]]:
        """Each cell's place among the distinct texts, and those texts in order of appearance."""
        self.require_filled()
        codes, distinct = pd.factorize(self.cells)
        return codes, [unicodedata.normalize("NFC", str(text)).strip() for text in distinct.tolist()]

    def first_with(self, code: int) -> int:
        return int((self.coded[0] == code).argmax())

    @property
    def is_parsed(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    def numbers(self, advice: str = "") -> Floats:
        """`advice` follows the complaint about a cell that is no number."""
        self.require_filled()
        if self.is_parsed:
            values = self.cells.to_numpy(np.float64)
        else:
            # pandas reads a long file in chunks, and leaves as text only those that it could not parse.
            unparsed = np.fromiter((type(cell) not in (int, float) for cell in self.cells.tolist()), bool)
            values = np.empty(len(unparsed))
            values[~unparsed] = self.cells[~unparsed].to_numpy(np.float64)
            values[unparsed] = replace(self, cells=self.cells[unparsed])._parse(advice)
        if (endless := ~np.isfinite(values)).any():
            raise self.complaint(int(endless.argmax()), "the number is infinite")
        return values

    def _parse(self, advice: str) -> Floats:
        codes, texts = self.coded
        decimal = self.decimal or proven_decimal(texts)
        values = []
        for code, text in enumerate(texts):
            values.append(number(text, decimal or "."))
            if values[-1] is None:
                mark = f" with the decimal mark {decimal!r}" if is_number(text) else advice
                raise self.complaint(self.first_with(code), f"{text[:40]!r} is not a number{mark}")
            if not decimal and values[-1] != number(text, ","):
                either = " or ".join(self.options.spell("decimal", mark) for mark in ".,")
                cause = f"the mark in {text!r} could be for decimals or for thousands. Use {either}"
                raise self.complaint(self.first_with(code), cause)
        return np.array(values)[codes]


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
                self._content = _sheet_as_csv(path, options)
            with self._open() as file:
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

    def _open(self) -> io.TextIOBase:
        if isinstance(self._content, Path):
            return self._content.open(encoding=_ENCODING)
        return io.StringIO(str(self._content))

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

    def load(self, wanted: Collection[int], text: Collection[int], max_rows: int) -> dict[int, Column]:
        """The wanted columns, without blank rows. Those in `text` keep their spelling: 007 is not 7."""
        # Other columns prove nothing: a version 1.2 must not turn the reward 1,250 into thousands.
        decimal = self._options.decimal or self._layout.decimal({*wanted} - {*text})
        if isinstance(self._content, pd.DataFrame):
            frame = self._content.set_axis(range(self._layout.width), axis=1).reset_index(drop=True)
            empty = [frame[at].isna().to_numpy() for at in frame]
        else:
            frame, empty = self._read(wanted, text, max_rows, decimal)
        blank = np.logical_and.reduce(empty)
        frame = frame[list(wanted)][~blank] if blank.any() else frame
        require_at_most(len(frame), max_rows, "rows")
        if frame.empty:
            raise InputError("the table has no rows of data")
        return {
            at: Column(self.headings[at] or str(at + 1), frame[at], decimal, self._options) for at in wanted
        }

    def _read(
        self, wanted: Collection[int], text: Collection[int], max_rows: int, decimal: str | None
    ) -> tuple[pd.DataFrame, list[Bools]]:
        """The rows, and which of each column's cells are empty."""
        layout = self._layout
        # A spare column catches cells beyond the last heading. Cutting unwanted cells to a byte is quick.
        places = range(layout.width + 1)
        unwanted = [at for at in places if at not in wanted]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                frame = pd.read_csv(
                    self._content if isinstance(self._content, Path) else self._open(),
                    encoding=_ENCODING,
                    compression=None,
                    sep=layout.separator,
                    # A number with the less likely mark stays text, for Column.numbers to judge.
                    decimal=decimal or layout.decimal(places) or ("," if layout.separator == ";" else "."),
                    header=None,
                    names=places,
                    index_col=False,
                    skiprows=layout.skipped,
                    nrows=2 * max_rows,
                    dtype=dict.fromkeys(unwanted, "S1") | dict.fromkeys(text, "category"),
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values=[""],
                )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            if "EOF inside string" in str(error):
                raise InputError(
                    f"a quotation mark is never closed ({str(error).split(': ')[-1]})"
                ) from error
            row = re.search(r"in line (\d+)", str(error))
            raise self._ragged(f"row {row[1]}" if row else "the first row of data") from error
        if len(frame) == 2 * max_rows:
            raise InputError(f"too many rows: the limit is {max_rows:,}")
        self._require_no_swallowed_rows(len(frame) + len(layout.skipped))
        frame.index = pd.RangeIndex(len(frame) + len(layout.skipped)).delete(layout.skipped) + 1
        empty = [
            frame[at].to_numpy() == b"" if at in unwanted else frame[at].isna().to_numpy() for at in places
        ]
        if not empty[-1].all():
            raise self._ragged(f"row {frame.index[empty[-1].argmin()]}")
        if layout.width - 1 in unwanted:
            self._require_full(frame.index[empty[-2] & ~np.logical_and.reduce(empty)])
        return frame, empty

    def _require_no_swallowed_rows(self, rows: int) -> None:
        """pandas joins all lines between two stray quotation marks into one cell."""
        if not isinstance(self._content, Path) or self._layout.separator == WHITESPACE:
            return
        with self._content.open("rb") as raw:
            if sum(piece.count(b"\n") for piece in iter(lambda: raw.read(1 << 20), b"")) <= rows:
                return
        with self._open() as file:
            records = csv.reader(file, delimiter=self._layout.separator, skipinitialspace=True, strict=True)
            try:
                deque(records, maxlen=0)
            except csv.Error as error:
                raise InputError(
                    f"a stray quotation mark joins rows, at or above line {records.line_num}"
                ) from error

    def _require_full(self, rows: pd.Index) -> None:
        """pandas pads a short row, which hides that its cells may have slid into the wrong columns."""
        if len(rows) and self._layout.separator != WHITESPACE:
            with self._open() as file:
                records = csv.reader(file, delimiter=self._layout.separator, skipinitialspace=True)
                rows = rows[np.fromiter(map(len, records), int)[rows - 1] < self._layout.width]
        if len(rows):
            raise InputError(f"row {rows[0]} has fewer cells than the table's {self._layout.width} columns")

    def _ragged(self, row: str) -> InputError:
        return InputError(f"{row} has more cells than the table's {self._layout.width} columns")


def _sheet_as_csv(path: Path, options: TableOptions) -> str:
    sheet = options.sheet
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_at_most(unpacked, MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook")
        with warnings.catch_warnings(action="ignore"):  # openpyxl remarks on styles and extensions
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in whichever parser meets the damage
        raise InputError(f"this is not a readable .xlsx workbook ({error})") from error
    if sheet is None:
        tables = [name for name, cells in sheets.items() if ((cells != "").sum(axis=1) > 1).sum() > 1]
        tables = tables or [name for name, cells in sheets.items() if not cells.empty] or list(sheets)
        if len(tables) > 1:
            raise InputError(
                f"the sheets {', '.join(map(repr, tables))} hold data. "
                f"Choose with {options.spell('sheet', tables[0])}"
            )
        sheet = tables[0]
    if sheet not in sheets:
        raise InputError(f"there is no sheet {sheet!r}: the sheets are {', '.join(map(repr, sheets))}")
    return sheets[sheet].to_csv(header=False, index=False)
