"""One column's cells as numbers or as texts, with error messages that name the row."""

import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import InputError
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import FAULTS, is_number, number, proven_decimal


@dataclass(frozen=True)
class Column:
    title: str  # the heading, or else the position from 1
    cells: pd.Series  # indexed by row number
    decimal: str | None  # None if neither the user nor the first rows have settled the mark
    options: TableOptions

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, cells=self.cells.iloc[rows])

    def complaint(self, at: int, cause: str) -> InputError:
        """An error about the cell at this position."""
        return InputError(f"row {self.cells.index[at]}, column {self.title!r}: {cause}")

    def refuse(self, where: ArrayLike, cause: str) -> None:
        """Raises an error about the first cell for which `where` is true, if there is one."""
        if np.any(where):
            raise self.complaint(int(np.argmax(where)), cause)

    def require_no_fault(self) -> None:
        """Refuses a spreadsheet's error codes, which could otherwise pass for names or levels."""
        if not self.is_parsed and (faulty := np.flatnonzero(self.cells.isin(FAULTS))).size:
            raise self.complaint(faulty[0], FAULTS[self.cells.iloc[faulty[0]]])

    def require_filled(self, advice: str = "") -> None:
        self.require_no_fault()
        self.refuse(self.cells.isna(), f"the cell is empty or the row is too short{advice}")

    @cached_property
    def coded(self) -> tuple[Ints, list[str]]:
        """Each cell's position among the distinct texts, and those texts in order of appearance."""
        self.require_filled()
        if isinstance(self.cells.dtype, pd.CategoricalDtype):  # keeps a long log's codes at a byte each
            distinct = self.cells.unique()
            codes = self.cells.array.set_categories(distinct.tolist()).codes
        else:
            # Cells of mixed or unhashable types, such as lists, are compared as texts.
            codes, distinct = pd.factorize(self.cells.map(str) if self.cells.dtype == object else self.cells)
        if isinstance(distinct.dtype, pd.StringDtype) and _are_clean(distinct):
            return codes, distinct.tolist()
        texts = [unicodedata.normalize("NFC", str(text)).strip() for text in distinct.tolist()]
        if len(set(texts)) < len(texts):  # as with "A" and "A "
            merged, distinct = pd.factorize(pd.Index(texts))
            return merged.astype(codes.dtype)[codes], distinct.tolist()
        return codes, texts

    def first_with(self, code: int) -> int:
        return int((self.coded[0] == code).argmax())

    @property
    def is_parsed(self) -> bool:
        """Whether pandas has already read every cell as a number."""
        return self.cells.dtype.kind in "iuf"

    @property
    def holds_fractions(self) -> bool:
        """Whether fractions outnumber the cells that are no number, so that a typing error does not count."""
        cells = self.cells.dropna().astype(float if self.is_parsed else str)
        if self.is_parsed:
            return bool((cells % 1).any())
        marked = cells[cells.str.contains("[.,]|[eE]-")]
        marks = self.decimal or ".,"
        fractions = sum(any((number(text, mark) or 0) % 1 for mark in marks) for text in marked)
        return fractions > 0 and fractions > sum(not is_number(text) for text in cells)

    def numbers(self, advice: str = "") -> Floats:
        """`advice` follows the message about a cell that is no number."""
        self.require_filled()
        values = self.cells.to_numpy(np.float64) if self.is_parsed else self._parse(advice)
        self.refuse(~np.isfinite(values), "the number is infinite")
        return values

    def _parse(self, advice: str) -> Floats:
        """pandas leaves as text each stretch of a column that has grouped thousands, say, or an error."""
        is_text = np.array([type(cell) not in (int, float, Decimal) for cell in self.cells.tolist()])
        rest = self.take(is_text)
        codes, texts = rest.coded
        decimal = self.decimal or proven_decimal(texts)
        parsed = [number(text, decimal or ".") for text in texts]
        for code, text in enumerate(texts):
            if parsed[code] is None:
                mark = f" with the decimal mark {decimal!r}" if is_number(text) else advice
                rest.refuse(codes == code, f"{text[:40]!r} is not a number{mark}")
            if not decimal and parsed[code] != number(text, ","):
                either = " or ".join(self.options.spell("decimal", mark) for mark in ".,")
                cause = f"the mark in {text!r} could be for decimals or for thousands. Use {either}"
                rest.refuse(codes == code, cause)
        values = np.empty(len(is_text))
        values[is_text], values[~is_text] = np.array(parsed)[codes], self.cells[~is_text]
        return values


def as_text(cells: pd.Series) -> pd.Series:
    """The cells as texts. Empty ones stay empty, where pandas 2 would spell them "nan"."""
    return cells.astype("str").mask(cells.isna())


def _are_clean(texts: pd.Index) -> bool:
    """Whether no text needs normalising or stripping. Checking is far quicker than doing either."""
    return bool(texts.str.isascii().all() and texts.str.strip().equals(texts))
