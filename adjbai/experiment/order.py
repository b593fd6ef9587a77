"""Whether arms were visibly not played in random order. Shuffles and permuted blocks both pass."""

import math

import numpy as np
from scipy.special import bdtrc, chdtrc, gammaln

from adjbai.core.arrays import Ints

FALSE_ALARM = 1e-5  # for each of the tests below
_SPANS = (2, 8, 32, 256)
_LEAST_EXPECTED = 10  # pulls in a cell, for Pearson's statistic to follow its χ² law far into the tail
_LONGEST_CYCLE = 32
_ROUNDS_FOR_CYCLES = 1_000_000


def order_fault(played: Ints) -> str | None:
    """What gives the order away, if anything does."""
    counts = np.bincount(played)
    places = (np.cumsum(counts > 0) - 1).astype(np.min_scalar_type(len(counts)))  # narrow, to compare quickly
    counts, played = counts[counts > 0], places[played]
    rounds, arms = len(played), len(counts)
    repeats = np.count_nonzero(played[1:] == played[:-1])
    log_chance_of_grouping = gammaln(arms + 1) + gammaln(counts + 1).sum() - gammaln(rounds + 1)
    if repeats == rounds - arms and log_chance_of_grouping < math.log(0.01):
        return "the arms were played one after another"
    if _repeats_too_often(played, counts, 1):
        return "the same arm follows itself far more often than chance allows"
    # The finest spans add up to the coarser ones, so the log is counted once.
    cuts = np.arange(1, _SPANS[-1]) * rounds // _SPANS[-1]
    pulls = np.array([np.bincount(span, minlength=arms) for span in np.split(played, cuts)])
    if any(_shares_change(pulls.reshape(spans, -1, arms).sum(axis=1)) for spans in _SPANS):
        return "the arms' shares change over time"
    opening = played[:_ROUNDS_FOR_CYCLES]
    opening_counts = np.bincount(opening)
    for cycle in sorted({*range(2, _LONGEST_CYCLE + 1), max(arms, 2)}):
        if _repeats_too_often(opening, opening_counts, cycle, FALSE_ALARM / _LONGEST_CYCLE):
            return f"the arms come round in a cycle of {cycle} rounds"
    return None


def _repeats_too_often(played: Ints, counts: Ints, lag: int, false_alarm: float = FALSE_ALARM) -> bool:
    """Under a shuffle the count has the binomial's mean, and no more than its variance."""
    rounds = len(played)
    if rounds <= lag:
        return False
    chance = counts @ (counts - 1.0) / (rounds * (rounds - 1))
    repeats = np.count_nonzero(played[lag:] == played[:-lag])
    return bool(bdtrc(repeats - 1, rounds - lag, chance) < false_alarm)


def _shares_change(pulls: Ints) -> bool:
    """Pearson's test of span × arm. Arms too rare for it are pooled in the order of their rows."""
    spans, counts = len(pulls), pulls.sum(axis=0)
    least = _LEAST_EXPECTED * spans
    rare = counts < least
    groups = np.where(rare, -1 - np.cumsum(counts * rare) // (2 * least), np.arange(len(counts)))
    groups = np.unique(groups, return_inverse=True)[1]
    table = np.array([np.bincount(groups, span) for span in pulls])
    table = table[:, table.sum(axis=0) >= least]
    if table.shape[1] < 2 or not table.sum(axis=1).all():
        return False
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    statistic = ((table - expected) ** 2 / expected).sum()
    return bool(chdtrc((spans - 1) * (table.shape[1] - 1), statistic) < FALSE_ALARM)
