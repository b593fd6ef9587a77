"""The sheet of an .xlsx workbook that holds the table."""

import warnings
import zipfile
from pathlib import Path

import pandas as pd

from adjbai.core.errors import InputError
from adjbai.core.limits import require_at_most
from adjbai.inputs.table_options import TableOptions

MAX_WORKBOOK_BYTES = 500_000_000  # unpacked


def sheet_as_csv(path: Path, options: TableOptions) -> str:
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
