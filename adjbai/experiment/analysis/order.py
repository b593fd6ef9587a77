"""Tests of whether arms were visibly not played in random order. Shuffles and permuted blocks both pass."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtrc, gammaln

from adjbai.core.arrays import Ints
from adjbai.experiment.analysis.shares import FALSE_ALARM, finest_periods, shares_change, under_steady_shares
from adjbai.experiment.logs.rounds import Log

_LONGEST_CYCLE = 32  # each length costs a pass over the rounds; a cycle through all arms is tried as well
_CHANCE_OF_GROUPING = 0.01  # a short log may have its arms in turn by chance, and is let pass above this
_STRATA_JUDGED = 10  # the largest ones; each adds its own false alarms
_ROUNDS_FOR_CYCLES = 1_000_000  # a cycle shows long before this
_LAST_ROWS = 100  # enough to reach FALSE_ALARM even where four rows in five follow a skipped round


class OrderFault(NamedTuple):
    kind: Literal["in turn", "runs", "shares", "cycle", "copy"]
    cycle: int = 0  # its length in rounds


def order_fault_in_strata(log: Log) -> OrderFault | None:
    """Strata may have different shares, so each one's rows are tested apart."""
    if log.stratum is None:
        return order_fault(log.played)
    largest = np.argsort(-np.bincount(log.stratum), kind="stable")[:_STRATA_JUDGED]
    faults = (order_fault(log.played[log.stratum == stratum]) for stratum in largest)
    return next(filter(None, faults), None)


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
    if repeats == rounds - arms and log_chance_of_grouping < math.log(_CHANCE_OF_GROUPING):
        return OrderFault("in turn")
    if _repeats_too_often(played, counts, 1):
        return OrderFault("runs")
    periods = finest_periods(arms, rounds)
    cuts = np.arange(1, periods) * rounds // periods
    pulls = np.array([np.bincount(part, minlength=arms) for part in np.split(played, cuts)], float)
    if shares_change(pulls, under_steady_shares(pulls)):
        return OrderFault("shares")
    opening = played[:_ROUNDS_FOR_CYCLES]
    opening_counts = np.bincount(opening)
    for cycle in sorted({*range(2, _LONGEST_CYCLE + 1), max(arms, 2)}):
        if _repeats_too_often(opening, opening_counts, cycle, FALSE_ALARM / _LONGEST_CYCLE):
            return OrderFault("cycle", cycle)
    return OrderFault("copy") if _repeats_too_often(played, counts, rounds // 2) else None


def thins_out(rounds: Ints | None) -> bool:
    """Whether the last rows skip more round numbers than the rest, as when pending rounds are left out."""
    if rounds is None or len(rounds) < 2 or rounds[-1] - rounds[0] < len(rounds):
        return False
    skips = np.diff(rounds) > 1
    last = skips[-_LAST_ROWS:]
    return bool(bdtrc(last.sum() - 1, len(last), skips.mean()) < FALSE_ALARM)


def _repeats_too_often(played: Ints, counts: Ints, lag: int, false_alarm: float = FALSE_ALARM) -> bool:
    """Under a shuffle the number of repeats has the binomial's mean, and no more than its variance."""
    rounds = len(played)
    if rounds <= lag:
        return False
    chance = counts @ (counts - 1.0) / (rounds * (rounds - 1))
    repeats = np.count_nonzero(played[lag:] == played[:-lag])
    return bool(bdtrc(repeats - 1, rounds - lag, chance) < false_alarm)
