"""The rows of delimited text. pandas parses them, and this module checks what pandas lets pass."""

import csv
import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from adjbai.core.errors import InputError
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.column import as_text
from adjbai.inputs.tables.layout import Layout, split_rows
from adjbai.inputs.tables.text import UNPACKERS, Text, encoding_of, open_text

_BLOCK = 1 << 18  # characters that are read at once in the first pass
_BEFORE_A_CELL = "\r\n\t,;|\ufeff".encode()  # a line break, a separator or a byte-order mark


def read_rows(
    text: Text,
    options: TableOptions,
    layout: Layout,
    wanted: Collection[int],
    kinds: dict[int, str],
    max_rows: int,
    decimal: str,
) -> pd.DataFrame:
    """The rows that are not blank, indexed by row number. pandas infers the dtypes that `kinds` omits."""
    lines, is_padded = _survey(text, options, max_rows)
    places = range(max(layout.width, layout.widest) + 1)  # spare columns catch cells beyond the last heading
    unwanted = set(places) - set(wanted)
    # One byte shows whether a cell is empty. Arrow's strings are read without a Python object for each cell.
    strings = {at: pd.ArrowDtype(pa.large_string()) for at, kind in kinds.items() if kind == "str"}
    dtypes = dict.fromkeys(unwanted, "S1") | kinds | strings
    skipped = [*range(layout.start), *layout.comments]
    # pandas reads in parallel only if it is given the name of an uncompressed file.
    is_plain_file = isinstance(text, Path) and text.suffix.lower() not in UNPACKERS
    try:
        with (
            open_text(text, options) as file,
            warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        ):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.filterwarnings("ignore", "The 'float_precision' argument is deprecated")
            frame = pd.read_csv(
                text if is_plain_file else file,
                encoding=encoding_of(options),
                sep=layout.separator,
                decimal=decimal,
                float_precision="round_trip",  # before pandas 3.1, the default loses the last digits
                names=places,
                index_col=False,
                skiprows=skipped if layout.comments else layout.start,  # a list rules out parallel reading
                dtype=dtypes,
                skip_blank_lines=False,
                skipinitialspace=is_padded,  # pandas is a quarter faster without this
                keep_default_na=False,
                na_values=[""],
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        _require_sound_rows(text, options, layout, check_quotes=True)
        raise InputError(str(error).strip()) from error
    for at in strings:
        frame[at] = as_text(frame[at])
    frame.index = pd.RangeIndex(1, len(frame) + len(skipped) + 1).delete(skipped)
    empty = [frame[at].to_numpy() == b"" if at in unwanted else frame[at].isna().to_numpy() for at in places]
    blank = np.logical_and.reduce(empty)
    # pandas pads a short row with empty cells, and joins the lines between two stray quotation marks.
    # Where the last column holds numbers, the caller reports its empty cell.
    last = layout.width - 1
    may_be_short = (last in unwanted or last in kinds) and (empty[last] & ~blank).any()
    has_joined_lines = len(frame) + len(skipped) < lines
    if may_be_short or has_joined_lines or not np.all(empty[layout.width :]):
        _require_sound_rows(text, options, layout, check_quotes=has_joined_lines)
    return frame[~blank] if blank.any() else frame


def _survey(text: Text, options: TableOptions, max_rows: int) -> tuple[int, bool]:
    """The number of lines, and whether a cell may start with a space. It refuses far too many lines early."""
    breaks, ending, is_padded = 0, "\n", False
    with open_text(text, options) as file:
        while block := file.read(_BLOCK):
            # NumPy searches several times as fast as the methods of str.
            codes = np.frombuffer((ending + block).encode(), np.uint8)
            breaks += int(np.count_nonzero(codes == ord("\n"))) - (ending == "\n")
            if not is_padded and " " in block:
                before_spaces = codes[np.flatnonzero(codes[1:] == ord(" "))].tobytes()
                is_padded = any(mark in before_spaces for mark in _BEFORE_A_CELL)
            ending = block[-1]
            if breaks > 2 * max_rows:  # the factor leaves room for blank lines
                raise InputError(f"too many rows: the limit is {max_rows:,}")
    return breaks + (ending != "\n"), is_padded


def _require_sound_rows(text: Text, options: TableOptions, layout: Layout, check_quotes: bool) -> None:
    """Names the first row of the wrong length or with a stray quotation mark. This is slower than pandas."""
    at = -1
    with open_text(text, options) as file:
        try:
            for at, row in enumerate(split_rows(file, layout.separator, strict=check_quotes)):
                is_short = len(row) < layout.width and any(row)
                is_data = at >= layout.start and at not in layout.comments
                if is_data and (is_short or any(row[layout.width :])):
                    amount = "fewer" if is_short else "more"
                    raise InputError(
                        f"row {at + 1} has {amount} cells than the table's {layout.width} columns"
                    )
        except csv.Error as error:
            raise InputError(
                f"row {at + 2} has a stray quotation mark, or one that is never closed"
            ) from error
