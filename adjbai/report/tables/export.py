"""Tables as CSV and as JSON data."""

import math
from typing import Any

import pandas as pd

from adjbai.inputs.tables.cells import protect
from adjbai.report.escaping import printable


def as_csv(frame: pd.DataFrame) -> str:
    """Users' names stay text, even those that a spreadsheet would take for formulas."""
    texts = {
        name: column.map({text: protect(printable(text)) for text in column.unique()})
        for name, column in frame.items()
        if column.dtype.kind not in "biuf"
    }
    # As objects, the numbers are written by Python, which is quicker at it than NumPy.
    return frame.assign(**texts).astype(object).to_csv(index=False, lineterminator="\n")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns JSON data, with null for NaN and infinity. ``to_json`` would cut digits off small numbers."""
    known = frame.notna() & ~frame.isin([-math.inf, math.inf])
    return frame.astype(object).where(known, None).to_dict("records")
