"""The table of constants as a command prints it."""

from collections import defaultdict

import numpy as np
import pandas as pd
import xarray as xr
from rich.cells import cell_len
from rich.console import Console

from adjbai.core.study.fit import settled
from adjbai.report.findings import EXPLANATION, findings
from adjbai.report.tables import LEGEND, constants_frame, display_frame
from adjbai.report.text import printable

_MOST_NOTES = 8


def print_summary(results: xr.Dataset, summary: xr.Dataset, most_rows: int | None = None) -> None:
    """Prints the explanation, a table for each environment, notes on unsettled rows, and the findings."""
    console = Console(markup=False, highlight=False, emoji=False)
    frame = constants_frame(summary)
    shown = display_frame(frame.iloc[:most_rows])
    columns = shown.columns.drop("environment")
    widths = [max(map(cell_len, [column, *shown[column]])) for column in columns]

    def line(cells: list[str]) -> str:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        return "  ".join(padded).rstrip()

    console.print(f"\n{EXPLANATION}")
    # Lines are padded by hand: rich's tables cut numbers short on a narrow screen, and take 1 ms a row.
    for environment, rows in shown.groupby("environment", sort=False):
        console.out(f"\nEnvironment: {environment}\n{line(list(columns))}", style="bold")
        console.out("\n".join(line(cells) for cells in rows[columns].to_numpy().tolist()))
    if len(shown) < len(frame):
        console.print(f"… and {len(frame) - len(shown):,} more rows; `adjbai summary` prints them all.")
    console.print(f"\n{LEGEND}")

    notes = _notes(frame)
    for note in notes[:_MOST_NOTES]:
        console.print(f"\n{printable(note)}")
    if len(notes) > _MOST_NOTES:
        console.print(
            f"\n… and {len(notes) - _MOST_NOTES:,} more notes; see the verdicts in the report or in --json."
        )
    console.print("\n" + "\n".join(f"• {printable(finding)}" for finding in findings(results, summary)))


def _notes(frame: pd.DataFrame) -> list[str]:
    """The verdicts of the rows that violate a bound, and then of those without a settled constant."""
    violated = frame["bounds"] == "violated"
    unsettled = ~settled(frame["constant"], frame["constant_low"], frame["constant_high"])
    rows_by_verdict = defaultdict(list)
    for row in pd.concat([frame[violated], frame[unsettled & ~violated]]).itertuples():
        gap = "" if np.isnan(row.delta) else f", Δ = {row.delta:g}"
        rows_by_verdict[row.verdict].append(f"{row.arm_set}{gap}, {row.algorithm}, {row.environment}")
    notes = []
    for verdict, (first, *others) in rows_by_verdict.items():
        more = f" (and {len(others):,} more)" if others else ""
        notes.append(f"{first}{more}: {verdict}")
    return notes
