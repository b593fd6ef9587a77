"""A study's errors, constants and findings as a command prints them, on about one screen."""

import math
import textwrap
from collections import defaultdict

import numpy as np
import pandas as pd
import xarray as xr
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from adjbai.core.study.fitting.scaling import NO_RESULT
from adjbai.core.study.fitting.summary import ROW_DIMENSIONS
from adjbai.report.escaping import printable
from adjbai.report.notation import evenly, setting_name
from adjbai.report.tables.constants import LEGEND, constants_frame, display_frame, is_settled
from adjbai.report.tables.entries import PARTIAL
from adjbai.report.tables.pivot import Pivot, pivot
from adjbai.report.tables.rates import Rates
from adjbai.report.tables.rounds import ROUNDS_LEGEND, rounds_table
from adjbai.report.tables.values import ESTIMATES, constant_texts, pooled_constants, uniform_notation
from adjbai.report.text.findings import EXPLANATION, findings, is_about_constants

_TABLE_LINES = 28  # for the rows and headings of all tables; the findings need the rest of a screen
_LEAST_WIDTH = 100  # a narrower terminal wraps its lines, which is better than a table for each algorithm
# These two keep the verdicts from pushing the tables off the screen.
_MOST_NOTES = 2
_NOTE_CHARACTERS = 220
_CONSTANTS_LEGEND = (
    f"{ESTIMATES['constant']} The paper proves c ≥ 1/36 for Adjacent-BAI, and c ≤ 4 on its hard pair. "
    "? is too uncertain to quote, and – could not be fitted."
)


def print_summary(results: xr.Dataset, summary: xr.Dataset, in_full: bool = False) -> None:
    """Prints the error rates, the constants if there are budgets enough for them, and last the findings."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _LEAST_WIDTH)
    rates, frame, has_constants = Rates(results), constants_frame(summary), is_about_constants(results)
    shows_constants = has_constants and is_settled(frame).any()
    rounds = rounds_table(rates.cells)
    lines = math.inf if in_full else _TABLE_LINES // (1 + int(shows_constants) + (rounds is not None))

    settings = int(rates.is_listed.any("algorithm").sum())
    errors = rates.table(None if settings < lines else rates.telling_budget)
    console.print(f"\n{rates.legend(errors, '*')}")
    left_out = _print_pivot(console, errors, lines) or len(errors.text) < settings
    if rounds is not None:
        console.print(f"\n{ROUNDS_LEGEND}")
        left_out |= _print_pivot(console, rounds, lines)
    if has_constants and in_full:
        console.print(f"\n{EXPLANATION}")
        shown = display_frame(frame)
        _print_table(console, [list(shown.columns), *shown.to_numpy().tolist()])
        console.print(LEGEND)
    elif shows_constants:
        pooled = pooled_constants(summary)
        texts = constant_texts(pooled, uniform_notation(pooled, "constant"))
        legend = f"{_CONSTANTS_LEGEND} {PARTIAL}" if pooled["is_partial"].any() else _CONSTANTS_LEGEND
        console.print(f"\n{legend}")
        table = pivot(texts, pooled["listed"], xr.zeros_like(pooled["listed"]))
        left_out |= _print_pivot(console, table, lines)

    notes = _notes(frame, has_constants, in_full)
    for note in notes if in_full else notes[:_MOST_NOTES]:
        console.print(note if in_full else textwrap.shorten(note, _NOTE_CHARACTERS, placeholder=" …"))
    if not in_full and (left_out or len(notes) > _MOST_NOTES):
        console.print("This is a selection. The report and `adjbai summary --all` have the rest.")
    console.print("\n" + "\n".join(f"• {printable(one)}" for one in findings(results, summary, rates)))


def _print_pivot(console: Console, table: Pivot, lines: float) -> bool:
    """Prints evenly spaced rows within so many lines, and returns whether it left anything out.

    A label that all rows share goes above the table. Algorithms that do not fit beside the others go below.
    """
    if table.text.empty:
        return False
    columns, cells = list(table.text.columns), table.text.to_numpy()
    cells = np.where(table.is_best, cells + "*", cells)
    shared = [place for place in range(table.labels) if (cells[:, place] == cells[0, place]).all()]
    labels = [place for place in range(table.labels) if place not in shared]
    if shared:
        console.out(", ".join(f"{columns[place]}: {cells[0, place]}" for place in shared))
    widths = [2 + max(map(cell_len, {name, *column})) for name, column in zip(columns, cells.T, strict=True)]
    room = max(console.width, _LEAST_WIDTH) + 2 - sum(widths[place] for place in labels)
    blocks = table.blocks(widths, room)
    shown = blocks[: int(min(lines / 4, len(blocks)))]  # a block is worth a heading and three rows at least
    count = int(min(lines / len(shown) - 1, len(cells)))
    rows = evenly(len(cells), count)
    for block in shown:
        places = [*labels, *block]
        _print_table(console, [[columns[place] for place in places], *cells[rows][:, places].tolist()])
    return count < len(cells) or len(shown) < len(blocks)


def _print_table(console: Console, rows: list[list[str]]) -> None:
    """Pads by hand, because rich's tables cut numbers short on a narrow screen, and take 1 ms a row."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    heading, *body = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
    console.out(heading, style="bold")
    console.out("\n".join(body))


def _notes(frame: pd.DataFrame, has_constants: bool, in_full: bool) -> list[str]:
    """The verdicts of the rows that violate a bound, then of those with no result or no settled constant.

    The table of rounds stands for the rows that stop, unless the summary is given in full.
    """
    violated = frame["bounds"] == "violated"
    is_unsettled = ~is_settled(frame) & has_constants
    wanting = (frame["scaling_exclusion"] == NO_RESULT) | np.where(frame["stops"], in_full, is_unsettled)
    rows_by_verdict = defaultdict(list)
    for row in pd.concat([frame[violated], frame[wanting & ~violated]]).itertuples():
        rows_by_verdict[row.verdict].append(row)
    notes = []
    for verdict, (first, *others) in rows_by_verdict.items():
        name = setting_name({key: getattr(first, key) for key in ROW_DIMENSIONS})
        more = f" (and {len(others):,} more)" if others else ""
        notes.append(printable(f"{name}{more}: {verdict}"))
    return notes
