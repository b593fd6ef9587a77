"""The options that settle how a log is read. The command line, the study file and Python share them."""

# ruff: noqa: RUF009 (`option` returns a field)
from dataclasses import dataclass
from typing import Literal

from adjbai.inputs.table_options import Heading, Headings, TableOptions, option


@dataclass(frozen=True)
class LogOptions(TableOptions):
    flag_prefix = "log-"

    arm_column: Heading | None = option(None, "The column of arms played. Default: 'arm' or 'variant'.")
    reward_column: Heading = option("reward", "The column of rewards.")
    order_column: Heading | None = option(
        None, "Round numbers or times that order the log. Default: 'round', or the rows' order."
    )
    time_format: str | None = option(None, "How times are written, as for strptime: %d/%m/%Y.")
    count_column: Heading | None = option(
        None, "A row stands for this many rounds, and its reward is their number of successes."
    )
    unit_column: Heading | None = option(None, "Rows with one value are one unit, such as a user.")
    single_rounds: bool = option(False, "Each row is one round, whose arm was drawn for that row alone.")
    distinct_rows: bool = option(False, "No row of counts repeats or includes the rounds of another.")
    blank_rewards: Literal["zero", "pending", "drop"] | None = option(None, "What a blank reward means.")
    only: Headings = option((), "Keep only the rows of these arms.")
    log_ignore: Headings = option((), "Columns of the log that are not to be checked as times or units.")
