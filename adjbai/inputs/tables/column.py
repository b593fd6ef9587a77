"""One column's cells as numbers or as coded texts, with complaints that name the row."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import FAULTS, is_number, number, proven_decimal, spreadsheet_fault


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

    def require_no_fault(self) -> None:
        """Refuses a spreadsheet's error codes, which could otherwise pass for names or levels."""
        if not self.is_parsed and (faulty := self.cells.isin(FAULTS).to_numpy()).any():
            at = int(faulty.argmax())
            raise self.complaint(at, str(spreadsheet_fault(self.cells.iloc[at])))

    @property
    def holds_fractions(self) -> bool:
        """Whether fractions outnumber the cells that are no number, so that a typing error does not count."""
        cells = self.cells.dropna()
        if self.is_parsed:
            return bool((cells % 1).any())
        texts = list(map(str, cells))
        decimal = self.decimal or proven_decimal(texts) or "."
        values = [number(text, decimal) for text in texts]
        return sum(1 for value in values if value and value % 1) > values.count(None)

    @cached_property
    def coded(self) -> tuple[Ints, list[str]]:
        """Each cell's place among the distinct texts, and those texts in order of appearance."""
        self.require_no_fault()
        self.require_filled()
        if isinstance(self.cells.dtype, pd.CategoricalDtype):  # keeps a long log's codes at a byte each
            distinct = self.cells.unique()
            codes = self.cells.array.set_categories(distinct.tolist()).codes
        else:
            codes, distinct = pd.factorize(self.cells)
        return codes, [unicodedata.normalize("NFC", str(text)).strip() for text in distinct.tolist()]

    def first_with(self, code: int) -> int:
        return int((self.coded[0] == code).argmax())

    @property
    def is_parsed(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    def numbers(self, advice: str = "") -> Floats:
        """`advice` follows the complaint about a cell that is no number."""
        self.require_no_fault()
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
