"""Tests of whether arms were visibly not played in random order. Shuffles and permuted blocks both pass."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtrc, chdtrc, gammaln

from adjbai.core.arrays import Floats, Ints
from adjbai.experiment.logs.rounds import Log, Times

FALSE_ALARM = 1e-5  # for each of the tests below
_PERIODS = (2, 8, 32, 256)  # few periods show a slow change best, and many a brief one
_MOST_CELLS = 1 << 22  # periods × arms, which bounds the memory
_LEAST_EXPECTED = 10  # pulls in a cell, for Pearson's statistic to follow its χ² law far into the tail
_LONGEST_CYCLE = 32
_ROUNDS_FOR_CYCLES = 1_000_000  # a cycle shows long before this
_LAST_ROWS = 100  # enough to reach FALSE_ALARM even where four rows in five follow a skipped round


class OrderFault(NamedTuple):
    kind: Literal["in turn", "runs", "shares", "cycle", "copy"]
    cycle: int = 0  # its length in rounds


def order_fault(played: Ints) -> OrderFault | None:
    """The first test that this order of arms fails, if it fails one."""
    if len(played) < 2:
        return None
    counts = np.bincount(played)
    places = (np.cumsum(counts > 0) - 1).astype(np.min_scalar_type(len(counts)))  # narrow, to compare quickly
    counts, played = counts[counts > 0], places[played]
    rounds, arms = len(played), len(counts)
    repeats = np.count_nonzero(played[1:] == played[:-1])
    log_chance_of_grouping = gammaln(arms + 1) + gammaln(counts + 1).sum() - gammaln(rounds + 1)
    if repeats == rounds - arms and log_chance_of_grouping < math.log(0.01):
        return OrderFault("in turn")
    if _repeats_too_often(played, counts, 1):
        return OrderFault("runs")
    periods = _finest(arms, rounds)
    cuts = np.arange(1, periods) * rounds // periods
    if _shares_change(np.array([np.bincount(part, minlength=arms) for part in np.split(played, cuts)])):
        return OrderFault("shares")
    opening = played[:_ROUNDS_FOR_CYCLES]
    opening_counts = np.bincount(opening)
    for cycle in sorted({*range(2, _LONGEST_CYCLE + 1), max(arms, 2)}):
        if _repeats_too_often(opening, opening_counts, cycle, FALSE_ALARM / _LONGEST_CYCLE):
            return OrderFault("cycle", cycle)
    return OrderFault("copy") if _repeats_too_often(played, counts, rounds // 2) else None


def shares_change_with(log: Log, times: Times) -> bool:
    """Whether the arms' shares of the rounds depend on these times, whatever the order of the rows."""
    if len(times) < 2:
        return False
    pulls = log.pulls(0)
    periods = _finest(len(pulls), int(pulls.sum()))
    table = log.totals(log.periods(times, periods), len(pulls), log.counts)
    return _shares_change(np.pad(table, [(0, periods - len(table)), (0, 0)]))


def thins_out(rounds: Ints | None) -> bool:
    """Whether the last rows skip more round numbers than the rest, as when pending rounds are left out."""
    if rounds is None or len(rounds) < 2 or rounds[-1] - rounds[0] < len(rounds):
        return False
    skips = np.diff(rounds) > 1
    last = skips[-_LAST_ROWS:]
    return bool(bdtrc(last.sum() - 1, len(last), skips.mean()) < FALSE_ALARM)


def _finest(arms: int, rounds: int) -> int:
    """The most periods that are worth counting."""
    useful = [count for count in _PERIODS if count <= min(_MOST_CELLS / arms, rounds / _LEAST_EXPECTED)]
    return max(useful, default=_PERIODS[0])


def _repeats_too_often(played: Ints, counts: Ints, lag: int, false_alarm: float = FALSE_ALARM) -> bool:
    """Under a shuffle the number of repeats has the binomial's mean, and no more than its variance."""
    rounds = len(played)
    if rounds <= lag:
        return False
    chance = counts @ (counts - 1.0) / (rounds * (rounds - 1))
    repeats = np.count_nonzero(played[lag:] == played[:-lag])
    return bool(bdtrc(repeats - 1, rounds - lag, chance) < false_alarm)


def _shares_change(pulls: Floats | Ints) -> bool:
    """Tests a (period, arm) table, and the coarser tables that its neighbouring periods add up to."""
    coarser = [count for count in _PERIODS if count <= len(pulls)]
    return any(_depend(pulls.reshape(count, -1, pulls.shape[1]).sum(axis=1)) for count in coarser)


def _depend(pulls: Floats | Ints) -> bool:
    """Pearson's test of independence. Arms too rare for it are pooled, in the order of their rows."""
    sizes = pulls.sum(axis=1)
    pulls = pulls[sizes >= sizes.mean() / 2]  # equal times can leave a period nearly empty
    counts = pulls.sum(axis=0)
    least = _LEAST_EXPECTED * counts.sum() / pulls.sum(axis=1).min()
    rare = counts < least
    groups = np.where(rare, -1 - np.cumsum(counts * rare) // (2 * least), np.arange(len(counts)))
    groups = np.unique(groups, return_inverse=True)[1]
    table = np.array([np.bincount(groups, period) for period in pulls])
    table = table[:, table.sum(axis=0) >= least]
    if min(table.shape) < 2 or not table.sum(axis=1).all():
        return False
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    statistic = ((table - expected) ** 2 / expected).sum()
    return bool(chdtrc((len(table) - 1) * (table.shape[1] - 1), statistic) < FALSE_ALARM)
