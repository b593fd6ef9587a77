"""Doubts about a confounder: something that affects the reward, and that the arms met unequally.

If one arm had more desktop users, and desktop users buy more, then that arm looks better than it is. The
other reading compares the arms within each device. The log cannot show which reading is right, because a
column that the arm itself affects, such as the pages seen, differs between the arms too.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from adjbai.core.arrays import Floats, Ints
from adjbai.core.names import heading_key
from adjbai.experiment.analysis.doubt import Doubt
from adjbai.experiment.analysis.shares import observed_and_expected
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import MOST_CELLS, Log, calendar_days

# A false alarm costs only a second analysis. So the test is keen, and leaves no imbalance that could matter.
_FALSE_ALARM = 0.05
# Comparing within very small segments loses rounds, and that alone may change a verdict. So they get this.
_RARE_FALSE_ALARM = 1e-3
_LEAST_PULLS = 10  # of the rarest arm in any other segment, so that comparing within it costs little
_BANDS = 20  # amounts and times are cut into this many segments, which leaves under 3% of a linear effect
_ROWS_JUDGED = 20_000  # they show what a column holds, so that a long column of ids is never counted

_spell = LogOptions.spell


class _Division(NamedTuple):
    """One way to divide the rows."""

    name: str
    advice: str  # the options that would settle a doubt about it
    segments: Ints  # each row's, from 0
    false_alarm: float = _FALSE_ALARM


def confounder_doubts(log: Log, trusts_row_order: bool) -> Iterator[Doubt]:
    """A doubt for each column that the analysis does not yet allow for, if it favours an arm."""
    cells, _, means = log.cell_means(log.stratum, log.played.max() + 1, log.row_means)
    residuals = log.row_means - means[cells]
    for (name, advice), divisions in groupby(_divisions(log, trusts_row_order), lambda one: one[:2]):
        readings = [
            replace(log, strata=log.strata | {name: one.segments})
            for one in divisions
            if _chance_of_favour(log, one.segments, residuals) < one.false_alarm
            and not _restates_reward(log, one.segments)
        ]
        if readings:
            cause = f"The arms' shares differ by {name}, and comparing within it changes the verdict"
            yield Doubt(f"{cause}. {advice}.", readings)


def _divisions(log: Log, trusts_row_order: bool) -> Iterator[_Division]:
    """By each other column, by each column of times that makes no periods, and by the order of the rows."""
    pulls = log.pulls(0)
    most = max(int(pulls[pulls > 0].min()) // _LEAST_PULLS, 1)  # segments of equal size
    bands = min(most, _BANDS)
    for heading, cells in log.others.items():
        sample = cells.iloc[:: max(1, len(cells) // _ROWS_JUDGED)]
        holds_amounts = _holds_amounts(heading, sample)
        name, advice = repr(heading), _advice(heading, holds_amounts)
        if holds_amounts:
            amounts = _numbers(cells)
            # Negated, a band holds its upper end, so an amount's many zeros get a band of their own.
            segments = np.where(np.isnan(amounts), 0, 1 + log.periods(-np.nan_to_num(amounts), bands))
            yield _Division(name, advice, segments)
        if sample.duplicated(keep=False).mean() < 0.5:  # most values occur once, as ids do
            continue
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        is_common = np.bincount(codes, log.counts) * most >= pulls.sum()
        if not holds_amounts:  # the rare values are pooled in segment 0
            yield _Division(name, advice, (is_common * is_common.cumsum())[codes])
        if (holds_amounts or not is_common.all()) and len(is_common) * len(pulls) <= MOST_CELLS:
            yield _Division(name, advice, codes, _RARE_FALSE_ALARM)
    for heading, times in log.times.items():
        if times is not log.time_of_play and heading not in log.strata:
            yield _Division(repr(heading), _advice(heading, False), log.periods(calendar_days(times), bands))
    if trusts_row_order and log.time_of_play is None and log.counts is None:
        advice = (
            f"Name a column of rounds or times with {_spell('order_column', 'COLUMN')} or, if the rows were "
            f"sorted afterwards, use {_spell('check_order', False)}"
        )
        yield _Division("position in the log", advice, np.arange(len(log.played)) * bands // len(log.played))


def _advice(heading: str, holds_amounts: bool) -> str:
    adjust = _spell("strata", heading)
    if holds_amounts:
        adjust = f"{_spell('covariate', heading)} or, if its numbers are only labels, {adjust}"
    return (
        f"If it was fixed before the arm was assigned, use {adjust}. If the arm can affect it, use "
        f"{_spell('log_ignore', heading)}"
    )


def _holds_amounts(heading: str, sample: pd.Series) -> bool:
    """Whether the column holds mostly numbers, of too many values for each to be a segment, and no ids."""
    values = sample.dropna().drop_duplicates()
    if len(values) <= _BANDS or re.search(r"(\b|user|uu|gu)id$", heading_key(heading)):
        return False
    return bool(np.isnan(_numbers(values)).mean() < 0.5)


def _numbers(cells: pd.Series) -> Floats:
    """NaN stands where a cell is no number."""
    try:
        numbers = cells.astype("float64[pyarrow]")  # several times as quick, but it takes nothing but numbers
    except (ValueError, NotImplementedError):
        numbers = pd.to_numeric(cells, errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan)


def _chance_of_favour(log: Log, segments: Ints, residuals: Floats) -> float:
    """The p-value for the claim that no arm has more than its share of the high-earning segments.

    Each round is scored by its segment's average residual. Under random assignment, every arm's rounds are a
    random sample of these scores, and a χ² test compares the arms' totals.
    """
    if not segments.any():
        return 1.0
    observed, expected = observed_and_expected(log, segments, segments.max() + 1)
    if np.count_nonzero(observed, axis=0).max() == 1:  # the column only describes the arms, as a colour does
        return 1.0
    sizes, pulls = observed.sum(axis=1), observed.sum(axis=0)
    totals = np.bincount(segments, residuals if log.counts is None else residuals * log.counts)
    scores = totals / sizes.clip(min=1)
    if not (variance := np.average(scores**2, weights=sizes)):
        return 1.0
    statistic = np.sum((scores @ (observed - expected)) ** 2 / pulls.clip(min=1)) / variance
    return float(chdtrc(np.count_nonzero(pulls) - 1, statistic))


def _restates_reward(log: Log, segments: Ints) -> bool:
    """Whether the segments tell exactly which rewards are zero, as `bought` does for `revenue`."""
    rows, nonzero = np.bincount(segments), np.bincount(segments, log.rewards != 0)
    is_pure = (nonzero == 0) | (nonzero == rows)
    return bool(log.counts is None and is_pure.all() and 0 < nonzero.sum() < rows.sum())
