"""The rows of delimited text, parsed by pandas and checked for what it would pass over in silence."""

import csv
import io
import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from adjbai.core.arrays import Bools
from adjbai.core.errors import InputError
from adjbai.inputs.tables.layout import WHITESPACE, Layout

Text = Path | str  # a file, or the text itself

_ENCODING = "utf-8-sig"
_PIECE_BYTES = 1 << 24
_MOST_THREADS = 8


def open_text(text: Text) -> IO[str]:
    return text.open(encoding=_ENCODING) if isinstance(text, Path) else io.StringIO(text)


def read_rows(
    text: Text, layout: Layout, wanted: Collection[int], kinds: dict[int, str], max_rows: int, decimal: str
) -> tuple[pd.DataFrame, list[Bools]]:
    """The rows, and which of each column's cells are empty. pandas infers the dtypes not in `kinds`."""
    # A spare column catches cells beyond the last heading. Cutting unwanted cells to a byte is quick.
    places = range(layout.width + 1)
    unwanted = {*places} - {*wanted}
    parse = partial(
        pd.read_csv,
        compression=None,
        sep=layout.separator,
        decimal=decimal,
        header=None,
        names=places,
        index_col=False,
        nrows=2 * max_rows,
        dtype=dict.fromkeys(unwanted, "S1") | kinds,
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = _in_pieces(text, parse, layout.skipped, 2 * max_rows) if isinstance(text, Path) else None
            if frame is None:
                whole = text if isinstance(text, Path) else open_text(text)
                frame = parse(whole, skiprows=layout.skipped, encoding=_ENCODING)
                if len(frame) < 2 * max_rows:
                    _require_no_swallowed_rows(text, layout, len(frame) + len(layout.skipped))
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise InputError(f"a quotation mark is never closed ({str(error).split(': ')[-1]})") from error
        row = re.search(r"in line (\d+)", str(error))
        raise _ragged(layout, f"row {row[1]}" if row else "the first row of data") from error
    if len(frame) >= 2 * max_rows:
        raise InputError(f"too many rows: the limit is {max_rows:,}")
    frame.index = pd.RangeIndex(len(frame) + len(layout.skipped)).delete(layout.skipped) + 1
    empty = [frame[at].to_numpy() == b"" if at in unwanted else frame[at].isna().to_numpy() for at in places]
    if not empty[-1].all():
        raise _ragged(layout, f"row {frame.index[empty[-1].argmin()]}")
    if layout.width - 1 in unwanted:
        _require_full(text, layout, frame.index[empty[-2] & ~np.logical_and.reduce(empty)])
    return frame, empty


def _in_pieces(
    path: Path, parse: Callable[..., pd.DataFrame], skipped: list[int], enough: int
) -> pd.DataFrame | None:
    """A long file, parsed on several cores. None for a short one, or unless each line is a sound row."""
    size = path.stat().st_size
    if size < 2 * _PIECE_BYTES:
        return None
    with path.open("rb") as file:
        deque(islice(file, max(skipped, default=0) + 1), maxlen=0)
        cuts = [
            file.seek(at) + len(file.readline())
            for at in range(file.tell() + _PIECE_BYTES, size, _PIECE_BYTES)
        ]

    def parse_piece(span: tuple[int, int]) -> pd.DataFrame | None:
        raw, skip = np.fromfile(path, np.uint8, span[1] - span[0], offset=span[0]), [] if span[0] else skipped
        try:
            piece = parse(
                io.BytesIO(raw.data), skiprows=skip or None, encoding="utf-8" if span[0] else _ENCODING
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning, pd.errors.EmptyDataError):
            return None
        return piece if len(piece) + len(skip) == np.count_nonzero(raw[:-1] == ord("\n")) + 1 else None

    pieces: list[pd.DataFrame] = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for piece in pool.map(parse_piece, pairwise(sorted({0, *cuts, size}))):
            if piece is None:
                return None
            pieces.append(piece)
            if (enough := enough - len(piece)) <= 0:
                break
    return pd.DataFrame({at: _joined([piece[at] for piece in pieces]) for at in pieces[0]}, copy=False)


def _joined(parts: list[pd.Series]) -> Any:
    if isinstance(parts[0].dtype, pd.CategoricalDtype):
        # A part with no text at all has categories of another type.
        return union_categoricals(
            [part.cat.rename_categories(part.cat.categories.astype(str)) for part in parts]
        )
    return pd.concat(parts, ignore_index=True)


def _require_no_swallowed_rows(text: Text, layout: Layout, rows: int) -> None:
    """pandas joins all lines between two stray quotation marks into one cell."""
    if not isinstance(text, Path) or layout.separator == WHITESPACE:
        return
    with text.open("rb") as raw:
        breaks = sum(piece.count(b"\n") for piece in iter(lambda: raw.read(1 << 20), b""))
        raw.seek(-1, os.SEEK_END)
        if breaks + (raw.read() != b"\n") <= rows:
            return
    with open_text(text) as file:
        records = csv.reader(file, delimiter=layout.separator, skipinitialspace=True, strict=True)
        try:
            deque(records, maxlen=0)
        except csv.Error as error:
            raise InputError(
                f"a stray quotation mark joins rows, at or above line {records.line_num}"
            ) from error


def _require_full(text: Text, layout: Layout, rows: pd.Index) -> None:
    """pandas pads a short row, which hides that its cells may have slid into the wrong columns."""
    if len(rows) and layout.separator != WHITESPACE:
        with open_text(text) as file:
            records = csv.reader(file, delimiter=layout.separator, skipinitialspace=True)
            rows = rows[np.fromiter(map(len, records), int)[rows - 1] < layout.width]
    if len(rows):
        raise InputError(f"row {rows[0]} has fewer cells than the table's {layout.width} columns")


def _ragged(layout: Layout, row: str) -> InputError:
    return InputError(f"{row} has more cells than the table's {layout.width} columns")
