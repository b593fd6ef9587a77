"""Doubts about a confounder: something that affects the reward, and that the arms met unequally.

If one arm had more desktop users, and desktop users buy more, then that arm looks better than it is. The
other reading compares the arms within each device. The log cannot show which reading is right, because a
column that the arm itself affects, such as the pages seen, differs between the arms too.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import listed
from adjbai.core.names import heading_key
from adjbai.experiment.analysis.doubt import Doubt
from adjbai.experiment.analysis.shares import observed_and_expected
from adjbai.experiment.inference.groups import MOST_PERIODS
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import MOST_CELLS, Log, calendar_days

# A false alarm costs only a second analysis. So the test is keen, and leaves no imbalance that could matter.
_FALSE_ALARM = 0.05
# Comparing within very small segments loses rounds, and that alone may change a verdict. So they get this.
_RARE_FALSE_ALARM = 1e-3
_LEAST_PULLS = 10  # of the rarest arm in any other segment, so that comparing within it costs little
_BANDS = 20  # amounts and times are cut into this many segments, which leaves under 3% of a linear effect
_MOST_PAIRED = 12  # the first so many other columns are also tried in pairs, each of which takes a pass
_ROWS_JUDGED = 20_000  # they show what a column holds, so that a long column of ids is never counted

_spell = LogOptions.spell
_NAME_IT = f"name it with {_spell('strata', 'COLUMN')}"


class _Division(NamedTuple):
    """One way to divide the rows."""

    name: str
    advice: str  # the options that would settle a doubt about it
    segments: Ints  # each row's, from 0
    false_alarm: float = _FALSE_ALARM
    is_paired: bool = False  # whether it is also tried in pairs with others
    amounts: Floats | None = None  # if the segments are their bands; a slope then removes what bands leave


def confounder_doubts(
    log: Log, adjusted: Floats, trusts_row_order: bool, follows_a_plan: bool
) -> Iterator[Doubt]:
    """A doubt for each column that favours an arm, and one more for such columns together.

    `adjusted` holds the rows' means, less what the analysis has already allowed for. The intervals allow for
    an imbalance that arose by chance. So if the arms come from a plan, only one far beyond chance is doubted.
    """
    most_false_alarms = _RARE_FALSE_ALARM if follows_a_plan else _FALSE_ALARM
    residuals = _residuals(log, adjusted)
    suspects: list[_Division] = []
    coarse: list[_Division] = []
    # One column may divide the rows in several ways, which share its name and raise one doubt.
    by_column = groupby(_divisions(log, trusts_row_order), attrgetter("name", "advice"))
    for (name, advice), divisions in by_column:
        found = []
        for one in divisions:
            chance = _chance_of_favour(log, one.segments, residuals)
            if chance < min(one.false_alarm, most_false_alarms) and not _restates_reward(log, one.segments):
                found.append(one)
            if one.is_paired and chance < 1 and len(coarse) < _MOST_PAIRED:
                coarse.append(one)
        if found:
            suspects.append(found[0])
            cause = f"The arms' shares differ by {name}, and comparing within it changes the verdict"
            yield Doubt(f"{cause}. {advice}.", [_within(log, [one]) for one in found])

    # Each column may explain only a part of a lead, and an imbalance may show only in a pair of columns.
    suspects += _suspect_pairs(_within(log, suspects), adjusted, coarse, most_false_alarms)
    if len(names := list(dict.fromkeys(one.name for one in suspects))) > 1:
        together = _within(log, suspects)
        yield Doubt(
            f"The arms' shares differ by {listed(names)} together, and comparing within their combinations "
            f"changes the verdict. Name each column that was fixed before the arm was assigned with "
            f"{_spell('strata', 'COLUMN')} or, for amounts, {_spell('covariate', 'COLUMN')}. Name each that "
            f"the arm can affect with {_spell('log_ignore', 'COLUMN')}.",
            [together] if _has_few_strata(together) else [],
            combines_others=True,
        )


def _suspect_pairs(
    log: Log, adjusted: Floats, coarse: list[_Division], false_alarm: float
) -> list[_Division]:
    """The two divisions whose combinations favour an arm most clearly, if any two do."""
    pairs = [
        (first, second)
        for first, second in combinations(coarse, 2)
        if (first.segments.max() + 1) * (second.segments.max() + 1) <= _most_segments(log)
    ]
    if not pairs or not _has_few_strata(log):
        return []
    residuals, chances = _residuals(log, adjusted), []
    for first, second in pairs:
        segments = first.segments * (second.segments.max() + 1) + second.segments
        chance = _chance_of_favour(log, segments, residuals)
        is_suspect = chance < false_alarm / len(pairs) and not _restates_reward(log, segments)
        chances.append(chance if is_suspect else 1.0)
    return list(pairs[np.argmin(chances)]) if min(chances) < 1 else []


def _within(log: Log, divisions: list[_Division]) -> Log:
    """The reading that compares the arms within these divisions."""
    if not divisions:
        return log
    return replace(
        log,
        strata=log.strata | {one.name: one.segments for one in divisions},
        covariates=log.covariates | {one.name: one.amounts for one in divisions if one.amounts is not None},
    )


def _has_few_strata(log: Log) -> bool:
    return log.stratum is None or (log.stratum.max() + 1) * log.arm_count <= MOST_CELLS


def _residuals(log: Log, adjusted: Floats) -> Floats:
    cells, _, means = log.cell_means(log.stratum, log.arm_count, adjusted)
    return adjusted - means[cells]


def _most_segments(log: Log) -> int:
    """How many segments of equal size can each have enough rounds of every arm."""
    pulls = log.pulls()
    return max(min(int(pulls[pulls > 0].min()) // _LEAST_PULLS, MOST_CELLS // len(pulls)), 1)


def _divisions(log: Log, trusts_row_order: bool) -> Iterator[_Division]:
    """The ways to divide the rows: by each other column, by each covariate, and by time."""
    pulls, most = log.pulls(), _most_segments(log)
    for heading, cells in log.others.items():
        sample = cells.iloc[:: max(1, len(cells) // _ROWS_JUDGED)]
        holds_amounts = _holds_amounts(heading, sample)
        name, advice = repr(heading), _advice(heading, holds_amounts)
        if holds_amounts:
            amounts = _numbers(cells)
            yield _Division(name, advice, _bands(log, amounts), is_paired=True, amounts=amounts)
        if sample.duplicated(keep=False).mean() < 0.5:  # most values occur once, as ids do
            continue
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        is_common = np.bincount(codes, log.counts) * most >= pulls.sum()
        if not holds_amounts:  # the rare values are pooled in segment 0
            yield _Division(name, advice, (is_common * is_common.cumsum())[codes], is_paired=True)
        if (holds_amounts or not is_common.all()) and len(is_common) * len(pulls) <= MOST_CELLS:
            yield _Division(name, advice, codes, _RARE_FALSE_ALARM)
    for heading, amounts in log.covariates.items():
        advice = f"Rewards may not follow it in a straight line, so add a column of its bands, and {_NAME_IT}"
        yield _Division(repr(heading), advice, _bands(log, amounts))
    yield from _divisions_by_time(log, trusts_row_order)


def _divisions_by_time(log: Log, trusts_row_order: bool) -> Iterator[_Division]:
    """By all that the estimator's periods leave out: other times, brief stretches, the hour and row order."""
    most = _most_segments(log)
    bands = min(most, _BANDS)
    for heading, times in log.times.items():
        if times is log.time_of_play:
            name = f"the hour or another brief stretch of {heading!r}"
            advice = (
                "If an arm started late or was paused, leave out the rows of that time. If the shares follow "
                f"the time of day, add a column with the hour, and {_NAME_IT}"
            )
            if times.dtype.kind == "M":
                hours = times.astype("datetime64[h]").view(np.int64) % 24
                yield _Division(name, advice, hours // math.ceil(24 / most))
            yield _Division(name, advice, log.periods(times, min(most, MOST_PERIODS)))
        elif heading not in log.strata:
            yield _Division(repr(heading), _advice(heading, False), log.periods(calendar_days(times), bands))
    if trusts_row_order and log.time_of_play is None and log.counts is None:
        advice = (
            f"Name a column of rounds or times with {_spell('order_column', 'COLUMN')} or, if the rows were "
            f"sorted afterwards, use {_spell('check_order', False)}"
        )
        yield _Division("position in the log", advice, np.arange(len(log.played)) * bands // len(log.played))


def _bands(log: Log, amounts: Floats) -> Ints:
    """Each row's band of nearly equal amounts. Blanks are band 0."""
    # A period includes its lower end. With the sign turned, a band includes its upper end instead, and so the
    # many zeros of a column of sales get a band of their own.
    bands = log.periods(-np.nan_to_num(amounts), min(_most_segments(log), _BANDS))
    return np.where(np.isnan(amounts), 0, 1 + bands)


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
    """NaN stands where a cell is no finite number."""
    try:
        numbers = cells.astype("float64[pyarrow]")  # several times as quick, but it takes nothing but numbers
    except (ValueError, NotImplementedError):
        numbers = pd.to_numeric(cells, errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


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
