"""Signs that a log's rows are not single, independent rounds. Each is a question that an option settles."""

import re

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError
from adjbai.core.names import heading_key
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log
from adjbai.inputs.tables.column import Column

_PERSON = "user|visitor|customer|client|member|account|session|unit|subject|participant|patient|person|cookie"
_UNIT_HEADING = re.compile(
    rf"(.* )?({_PERSON}|device|anonymous|distinct|pseudo) ?(uu|gu)?id|{_PERSON}|uid|email"
)
_COUNT_HEADING = re.compile(
    r"(.* )?(visitor|visit|user|session|impression|view|pageview|exposure|trial|round|pull|sample|count)s"
    r"|(.* )?count|n|cnt|total|traffic|sent|exposed|sample size|freq(uency)?"
)

_ROWS_JUDGED_FOR_COUNTS = 10_000
_TYPICAL_COUNT = 10  # one user rarely has so many visits, and a day's traffic rarely fewer
_CLEARLY_MISSING = 10  # rows that were expected; chance gives none of them once in 20,000 logs

# A sample of 1 row in 50 holds 1 in 2,500 of the pairs of rows, which is plenty where pairs matter.
_LEAST_SAMPLE, _SAMPLED_ONE_IN = 200_000, 50
_HARMLESS_PAIRS = 0.001  # for each row; so few pairs add at most 0.2% to a variance
_FEWEST_UNITS = 10  # a column with fewer values is more likely a kind of user than a user
_MOST_COPIES = 20  # rows for each time; with more it is a period, and the check of the shares judges it
_LOYALTY = 0.8  # on a scale from 0, where equal values share an arm by chance, to 1, where they always do

_SINGLE = LogOptions.spell("single_rounds", True)


def require_no_counts(log: Log, others: list[Column]) -> None:
    """Refuses rows that look like totals over many rounds, such as a day's conversions."""
    rewards = log.rewards[:_ROWS_JUDGED_FOR_COUNTS]
    for column in others:
        if _counts_rounds(column, rewards):
            raise InputError(
                f"column {column.title!r} could count the rounds of each row. If so, and the reward is their "
                f"number of successes, use {LogOptions.spell('count_column', column.title)}; if each row is "
                f"one round, {_SINGLE}"
            )
    if np.isin(rewards, (0, 1)).all():
        return
    table = log.take(slice(len(rewards)))
    groupings = table.times | {column.title: column.cells.head(len(rewards)) for column in others}
    for heading, values in groupings.items():
        rows = table.totals(pd.factorize(values, use_na_sentinel=False)[0], table.played.max() + 1, None)
        rows = rows[:, rows.any(axis=0)]
        # Random assignment would not give all arms equally many rows at nearly every time or place.
        if min(rows.shape) > 1 and np.mean(np.ptp(rows, axis=1) == 0) >= 0.8 and rows.size >= 10:
            raise InputError(
                f"every arm has equally many rows for each {heading!r}, as in a table of totals. If so, name "
                f"the column of rounds with {LogOptions.spell('count_column', 'COLUMN')}; if each row is one "
                f"round, use {_SINGLE}"
            )


def _counts_rounds(column: Column, rewards: Floats) -> bool:
    cells = column.cells.head(len(rewards)).astype("str").str.replace(r"[,. '](?=\d{3}\b)", "", regex=True)
    counts = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
    known = np.isfinite(counts) & ~np.isnan(rewards)
    counts, rewards = counts[known], rewards[known]
    if known.mean() < 0.5 or (counts % 1).any() or counts.min() < 0:
        return False
    # By Poisson's law, totals that are 1 so often would also be 2 in about this many rows.
    if np.isin(rewards, (0, 1)).all() and rewards.sum() * rewards.mean() / 2 > _CLEARLY_MISSING:
        return False
    could_be_successes = rewards.max() > 1 and not (rewards % 1).any() and (rewards <= counts).all()
    if _COUNT_HEADING.fullmatch(heading_key(column.title)):
        return bool(could_be_successes or np.median(counts) >= _TYPICAL_COUNT)
    # Under any other heading, counts show themselves by rising and falling with the successes.
    varies = np.ptp(counts) > 0 and np.ptp(rewards) > 0 and np.median(counts - rewards) >= _TYPICAL_COUNT
    return bool(could_be_successes and varies and np.corrcoef(counts, rewards)[0, 1] > 0.5)


def require_no_units(log: Log, others: list[Column]) -> None:
    """Refuses rows that seem to come in groups, such as one user's visits."""
    rows, size = len(log.played), max(_LEAST_SAMPLE, len(log.played) // _SAMPLED_ONE_IN)
    if not (others or log.times):
        return
    # A short log is shuffled too. If it were sorted by arm, every value would seem to keep its arm.
    sample = np.random.default_rng(0).choice(rows, min(rows, size), replace=False)
    for column in others:
        units = pd.factorize(column.cells.iloc[sample])[0]
        units, played = units[units >= 0], log.played[sample][units >= 0]  # a blank is −1
        sizes = np.bincount(units)
        is_named = bool(_UNIT_HEADING.fullmatch(heading_key(column.title))) and len(sizes) >= _FEWEST_UNITS
        pairs = float(sizes @ (sizes - 1)) / 2 * (rows / len(sample)) ** 2
        if log.counts is not None:
            repeats = is_named  # each row is several rounds already
        else:
            repeats = pairs > _HARMLESS_PAIRS * rows and (is_named or _keep_their_arms(units, played))
        if repeats:
            raise InputError(
                f"several rounds have the same value in column {column.title!r}. If each value was given one "
                f"arm, as a user is, use {LogOptions.spell('unit_column', column.title)}; if not, "
                f"{LogOptions.spell('log_ignore', column.title)}"
            )
    if log.counts is None:
        _require_no_copies(log.take(sample))


def _require_no_copies(log: Log) -> None:
    """Where no column names the users, an exact time still gives away a copied row or a returning user."""
    for heading, times in log.times.items():
        instants = pd.factorize(times)[0]
        is_exact = len(instants) < _MOST_COPIES * (instants.max() + 1)
        if is_exact and _keep_their_arms(instants, log.played):
            raise InputError(
                f"rows with the same {heading!r} nearly always have the same arm. If they are copies, remove "
                f"them; if they are one user's, use {LogOptions.spell('unit_column', 'COLUMN')}; if each "
                f"is a round of its own, {_SINGLE}"
            )


def _keep_their_arms(units: Ints, played: Ints) -> bool:
    """Whether rows with equal values nearly always have the same arm, though the values are not the arms."""
    shares = np.bincount(played) / len(played)
    if units.max() < np.count_nonzero(shares):
        return False
    order = np.argsort(units, kind="stable")
    same_unit = np.diff(units[order]) == 0
    changes = np.count_nonzero(np.diff(played[order])[same_unit])
    expected = np.count_nonzero(same_unit) * (1 - shares @ shares)
    return bool(expected >= _FEWEST_UNITS and changes < (1 - _LOYALTY) * expected)
