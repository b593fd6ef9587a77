"""The sheet of an .xlsx workbook that holds the table."""

import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from adjbai.core.errors import InputError, listed
from adjbai.core.limits import require_at_most
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import UNCALCULATED

MAX_WORKBOOK_BYTES = 500_000_000  # unpacked


def sheet_as_csv(path: Path, options: TableOptions) -> str:
    """The sheet as text, with a line for each of its rows. An error cell keeps its code, such as #N/A."""
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles and extensions
            sheets = _read_sheets(path)
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in whichever parser meets the damage
        raise InputError(f"this is not a readable .xlsx workbook ({error})") from error
    title = options.sheet or _only_table(sheets, options)
    if title not in sheets:
        raise InputError(f"there is no sheet {title!r}: the sheets are {listed(sheets, 20, repr)}")
    return sheets[title].to_csv(header=False, index=False)


def _read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Every sheet's values. pandas' reader will not do, since it makes errors and formulas look empty."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        require_at_most(unpacked, MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook")
        # XlsxWriter saves 0 as every formula's result, and asks for a calculation when the file is opened.
        zero_is_unknown = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    sheets = _cells(path, results=False)
    has_formulas = any(cell.data_type == "f" for rows in sheets.values() for row in rows for cell in row)
    results = _cells(path, results=True) if has_formulas else sheets

    def value(cell: Any, result: Any) -> Any:
        is_missing = result.value is None and result.data_type != "str"  # "str" marks the result ""
        if cell.data_type == "f" and (is_missing or (zero_is_unknown and result.value == 0)):
            return UNCALCULATED
        return result.value

    return {
        title: pd.DataFrame(
            [list(map(value, *pair)) for pair in zip(rows, results[title], strict=True)], dtype=object
        )
        for title, rows in sheets.items()
    }


def _cells(path: Path, results: bool) -> dict[str, list[Any]]:
    """Every sheet's cells. They hold either the formulas or the results that were saved with them."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=results, keep_links=False)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs save a wrong size
        return {sheet.title: list(sheet.rows) for sheet in workbook.worksheets}


def _only_table(sheets: dict[str, pd.DataFrame], options: TableOptions) -> str:
    """The one sheet with several rows of several cells or, failing that, with any cell."""
    tables = [title for title, cells in sheets.items() if (cells.count(axis=1) > 1).sum() > 1]
    tables = tables or [title for title, cells in sheets.items() if cells.count().any()] or list(sheets)
    if len(tables) > 1:
        choice = options.spell("sheet", tables[0])
        raise InputError(f"the sheets {listed(tables, 20, repr)} hold data. Choose with {choice}")
    return tables[0]
