"""Signs that a log of counts holds the same rounds more than once, which would narrow every interval."""

import numpy as np
import pandas as pd

from adjbai.core.errors import InputError
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log

_FEWEST_ROWS = 3  # of an arm; two rows are often equal or rising by chance
_LARGE_COUNT = 100  # smaller rows are often equal by chance
_HARMLESS_COPIES = 0.02  # the share of rounds in copied rows; so few add at most 4% to a variance
_ROUNDING = 0.01  # means that were rounded for export add up only to about this precision


def require_no_overlap(log: Log) -> None:
    """Refuses running totals, rows that total the others, and copies of rows."""
    rows = pd.DataFrame({"arm": log.played, "time": log.clock, "rounds": log.counts, "reward": log.rewards})
    rows = rows.dropna().sort_values("time", kind="stable")
    arms = [arm for _, arm in rows.groupby("arm") if len(arm) >= _FEWEST_ROWS]
    copied = rows.rounds[rows.duplicated() & (rows.rounds >= _LARGE_COUNT)].sum()
    if arms and all(map(_is_running_total, arms)):
        cause = "each arm's counts only rise, as running totals do. If so, keep only each arm's last row"
    elif arms and all(map(_has_total_row, arms)):
        cause = "each arm has a row that is the sum of its other rows. If that is a total, remove it"
    elif copied > _HARMLESS_COPIES * rows.rounds.sum():
        cause = "some rows have the same time, arm and counts as others. If they are copies, remove them"
    else:
        return
    raise InputError(f"{cause}; if no round is counted twice, use {LogOptions.spell('distinct_rows', True)}")


def _is_running_total(arm: pd.DataFrame) -> bool:
    """Steady traffic gives rows of similar size, whereas its running total doubles within three rows."""
    only_rises = arm.rounds.is_monotonic_increasing and arm.reward.is_monotonic_increasing
    return bool(only_rises and arm.rounds.iloc[-1] >= 2 * arm.rounds.iloc[0])


def _has_total_row(arm: pd.DataFrame) -> bool:
    """A row that totals the others is half of the sum of all rows."""
    totals_rounds = 2 * arm.rounds == arm.rounds.sum()
    totals_rewards = np.isclose(2 * arm.reward, arm.reward.sum(), rtol=_ROUNDING)
    return bool(np.any(totals_rounds & totals_rewards))
