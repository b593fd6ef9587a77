"""Tables as CSV, in which users' names stay text."""

import pandas as pd

from adjbai.inputs.tables.cells import protect
from adjbai.report.escaping import printable


def as_csv(frame: pd.DataFrame) -> str:
    texts = {
        name: column.map({text: protect(printable(text)) for text in column.unique()})
        for name, column in frame.items()
        if column.dtype.kind not in "biuf"
    }
    # As objects, the numbers are written by Python, which is quicker at it than NumPy.
    return frame.assign(**texts).astype(object).to_csv(index=False, lineterminator="\n")
