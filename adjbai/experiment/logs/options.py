"""The options that settle how a log is read. The command line, the study file and Python share them."""

# ruff: noqa: RUF009 (`option` returns a field)
from dataclasses import dataclass
from typing import Literal

from adjbai.core.errors import InputError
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
    sd_column: Heading | None = option(
        None, "With a count column: a row's reward is a mean, and this is its rewards' standard deviation."
    )
    unit_column: Heading | None = option(None, "Rows with one value are one unit, such as a user.")
    unit_reward: Literal["sum", "mean", "any"] | None = option(None, "How a unit's rows become its reward.")
    crossovers: Literal["drop"] | None = option(None, "Leave out units that were seen in several arms.")
    single_rounds: bool = option(False, "Each row is one round, whose arm was drawn for that row alone.")
    distinct_rows: bool = option(False, "No row of counts repeats or includes the rounds of another.")
    blank_rewards: Literal["zero", "pending", "drop"] | None = option(None, "What a blank reward means.")
    only: Headings = option((), "Keep only the rows of these arms.")
    log_ignore: Headings = option((), "Columns not to check, such as those that the arm can affect.")

    def __post_init__(self) -> None:
        needs = {"sd_column": "count_column", "unit_reward": "unit_column", "crossovers": "unit_column"}
        for given, needed in needs.items():
            if getattr(self, given) and not getattr(self, needed):
                raise InputError(f"--{self.flag(given)} needs {self.spell(needed, 'COLUMN')}")
