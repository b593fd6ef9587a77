"""Signs that a log's rows are not what they seem. Each raises a question that an option settles.

The analysis takes every row for one round, with an arm that was drawn for it alone. Two kinds of export break
that: rows that total many rounds, such as a day's, and rows that share one draw, such as a user's visits.
"""

import re

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError
from adjbai.core.names import heading_key
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.typing_errors import require_no_typing_error

_PERSON = "user|visitor|customer|client|member|account|session|unit|subject|participant|patient|person|cookie"
_UNIT_HEADING = re.compile(
    rf"(.* )?({_PERSON}|device|anonymous|distinct|pseudo) ?(uu|gu)?id|{_PERSON}|uid|email"
)
_COUNT_HEADING = re.compile(
    r"(.* )?(visitor|visit|user|session|impression|view|pageview|exposure|trial|round|pull|sample|count)s"
    r"|(.* )?count|n|cnt|total|traffic|sent|exposed|sample size|freq(uency)?"
)
_TOTAL_HEADING = re.compile(r"(?!.*\b(mean|avg|average|per)\b).*\b(sum|total)\b.*")
_OTHER_SPREAD_HEADING = re.compile(r".*\b(se|sem|std ?err(or)?|standard error|var|variance)\b.*")

_ROWS_JUDGED_FOR_COUNTS = 10_000  # a table of totals shows itself in far fewer, and a long log stays quick
_TYPICAL_COUNT = 10  # one user rarely has so many visits, and a day's traffic rarely fewer
_LEAST_CORRELATION = 0.5  # of counts with their successes; unrelated columns rarely reach it
_CLEARLY_MISSING = 10  # if so many rows of some kind are expected, only 1 log in 20,000 has none by chance
# Random assignment rarely gives all arms equally many rows, so this share of so many cells is no accident.
_EVEN_SHARE, _FEWEST_CELLS = 0.8, 10

# Repeats are sought in a sample, to keep a long log quick. A sample of 1 row in 50 holds 1 in 2,500 of the
# pairs of rows, which is plenty wherever there are enough pairs to matter.
_LEAST_SAMPLE, _SAMPLED_ONE_IN = 200_000, 50
_HARMLESS_PAIRS = 0.001  # pairs of rows from one unit, for each row; so few add at most 0.2% to a variance
_FEWEST_UNITS = 10  # a column with fewer values is more likely a kind of user than a user
_MOST_COPIES = 20  # if more rows share each time, the times name periods and not single events
_LOYALTY = 0.8  # on a scale from 0, where equal values share an arm by chance, to 1, where they always do

_SINGLE = LogOptions.spell("single_rounds", True)


def require_no_misspelt_arm(column: Column, played: Ints, names: list[str]) -> None:
    """Where the log names the arms, a typing error would make an arm of its own."""
    advice = f"Correct it, or name each arm to keep with {LogOptions.spell('only', 'ARM')}"
    require_no_typing_error(column, played, names, advice)


def require_means_and_deviations(reward: Column, sd: Column) -> None:
    """A total taken for a mean, or a standard error for a deviation, would make any lead look certain."""
    if _TOTAL_HEADING.fullmatch(heading_key(reward.title)):
        odd, wanted = reward, "the mean of the row's rewards"
    elif _OTHER_SPREAD_HEADING.fullmatch(heading_key(sd.title)):
        odd, wanted = sd, "the standard deviation of one reward"
    else:
        return
    raise InputError(f"column {odd.title!r} must hold {wanted}. Convert it or, if it does, rename it")


def require_no_counts(log: Log) -> None:
    """Refuses rows that look like totals over many rounds, such as a day's conversions."""
    head = log.take(slice(_ROWS_JUDGED_FOR_COUNTS))
    for heading, cells in head.others.items():
        if _counts_rounds(heading, cells, head.rewards):
            raise InputError(
                f"column {heading!r} could count the rounds of each row. If so, and the reward is their "
                f"number of successes, use {LogOptions.spell('count_column', heading)}; if it is their mean, "
                f"add {LogOptions.spell('sd_column', 'COLUMN')}; if each row is one round, use {_SINGLE}"
            )
    if head.is_binary:
        return
    for heading, values in (head.times | head.others).items():
        rows = head.totals(pd.factorize(values, use_na_sentinel=False)[0], head.arm_count, None)
        rows = rows[:, rows.any(axis=0)]  # a (value, arm) table, of the arms that were played
        is_even = np.ptp(rows, axis=1) == 0
        if min(rows.shape) > 1 and is_even.mean() >= _EVEN_SHARE and rows.size >= _FEWEST_CELLS:
            raise InputError(
                f"every arm has equally many rows for each {heading!r}, as in a table of totals. If so, name "
                f"the column of rounds with {LogOptions.spell('count_column', 'COLUMN')}; if each row is one "
                f"round, use {_SINGLE}"
            )


def _counts_rounds(heading: str, cells: pd.Series, rewards: Floats) -> bool:
    """Whether this column could say how many rounds each row stands for."""
    digits = cells.astype("str").str.replace(r"[,. '](?=\d{3}\b)", "", regex=True)  # 1,234 becomes 1234
    counts = pd.to_numeric(digits, errors="coerce").to_numpy(np.float64)
    known = np.isfinite(counts) & ~np.isnan(rewards)
    counts, rewards = counts[known], rewards[known]
    if known.mean() < 0.5 or (counts % 1).any() or counts.min() < 0:
        return False
    # Totals of rare successes follow Poisson's law. If a share p of them are 1, about p²/2 of them are 2.
    # So many ones and no twos mean that each row is a single round.
    if np.isin(rewards, (0, 1)).all() and rewards.sum() * rewards.mean() / 2 > _CLEARLY_MISSING:
        return False
    could_be_successes = rewards.max() > 1 and not (rewards % 1).any() and (rewards <= counts).all()
    if _COUNT_HEADING.fullmatch(heading_key(heading)):
        return bool(could_be_successes or np.median(counts) >= _TYPICAL_COUNT)
    # Under any other heading, counts show themselves by rising and falling with the successes.
    varies = np.ptp(counts) > 0 and np.ptp(rewards) > 0 and np.median(counts - rewards) >= _TYPICAL_COUNT
    return bool(could_be_successes and varies and np.corrcoef(counts, rewards)[0, 1] > _LEAST_CORRELATION)


def require_no_units(log: Log) -> None:
    """Refuses rows that seem to come in groups, such as one user's visits."""
    if not (log.others or log.times):
        return
    rows = len(log.played)
    size = min(rows, max(_LEAST_SAMPLE, rows // _SAMPLED_ONE_IN))
    # Even a short log is shuffled, because in a log that is sorted by arm every value seems to keep its arm.
    sample = log.take(np.random.default_rng(0).choice(rows, size, replace=False))
    for heading, cells in sample.others.items():
        units = pd.factorize(cells)[0]
        units, played = units[units >= 0], sample.played[units >= 0]  # a blank is −1
        sizes = np.bincount(units)
        is_named = bool(_UNIT_HEADING.fullmatch(heading_key(heading))) and len(sizes) >= _FEWEST_UNITS
        pairs = float(sizes @ (sizes - 1)) / 2 * (rows / size) ** 2  # scaled up to the whole log
        if log.counts is not None:
            repeats = is_named  # each row is several rounds already
        else:
            repeats = pairs > _HARMLESS_PAIRS * rows and (is_named or _keep_their_arms(units, played))
        if repeats:
            raise InputError(
                f"several rounds have the same value in column {heading!r}. If each value was given one "
                f"arm, as a user is, use {LogOptions.spell('unit_column', heading)}; if not, "
                f"{LogOptions.spell('log_ignore', heading)}"
            )
    if log.counts is None:
        _require_no_copies(sample)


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
    """Whether rows with equal values nearly always have the same arm, though the values are not the arms.

    It counts how often the arm changes from one row of a value to the next, and compares that with the count
    that independent draws would give.
    """
    shares = np.bincount(played) / len(played)
    if units.max() < np.count_nonzero(shares):
        return False
    order = np.argsort(units, kind="stable")
    same_unit = np.diff(units[order]) == 0
    changes = np.count_nonzero(np.diff(played[order])[same_unit])
    expected = np.count_nonzero(same_unit) * (1 - shares @ shares)
    return bool(expected >= _CLEARLY_MISSING and changes < (1 - _LOYALTY) * expected)
