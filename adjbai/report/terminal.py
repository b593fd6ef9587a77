"""The table of constants as a command prints it."""

from collections import defaultdict

import numpy as np
import xarray as xr
from rich.cells import cell_len
from rich.console import Console

from adjbai.core.study.fit import settled
from adjbai.report.findings import EXPLANATION, findings
from adjbai.report.tables import LEGEND, constants_frame, display_frame

_MOST_NOTES = 8


def print_summary(results: xr.Dataset, summary: xr.Dataset, most_rows: int | None = None) -> None:
    """The explanation, a table per environment, notes on unsettled rows, and the findings."""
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

    noted = defaultdict(list)
    for row in (
        frame[
            ~settled(frame["constant"], frame["constant_low"], frame["constant_high"])
            | (frame["bounds"] == "violated")
        ]
        .iloc[:most_rows]
        .itertuples()
    ):
        gap = "" if np.isnan(row.delta) else f", Δ = {row.delta:g}"
        noted[row.verdict].append(f"{row.arm_set}{gap}, {row.algorithm}, {row.environment}")
    for verdict, rows in list(noted.items())[:_MOST_NOTES]:
        console.print(f"\n{rows[0]}{f' (and {len(rows) - 1:,} more)' * (len(rows) > 1)}: {verdict}")
    if len(noted) > _MOST_NOTES:
        console.print(
            f"\n… and {len(noted) - _MOST_NOTES:,} more notes; see the verdicts in the report or in --json."
        )
    console.print("\n" + "\n".join(f"• {finding}" for finding in findings(results, summary)))
