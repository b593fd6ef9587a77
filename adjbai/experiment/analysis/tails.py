"""Doubts about large rewards that the log may not have shown yet.

The intervals allow for one more reward as extreme as any so far. An arm that owes much of its mean to still
larger, rarer rewards then looks worse than it is. Only a known largest reward can rule that out.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from adjbai.core.arrays import Bools, Floats
from adjbai.core.errors import listed
from adjbai.experiment.analysis.doubt import Doubt
from adjbai.experiment.inference.decision import LEAST_NONZERO, LEAST_ROUNDS
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log

_INFINITE_VARIANCE = 0.5  # a tail P(X > x) ~ x^(−1/γ) has no finite variance from this γ on
_FALSE_ALARM = 0.1  # over all arms, for tails right at that limit; for lighter tails it is far less
_BASE = 0.1  # the quantile from which rewards are measured, so that neither their origin nor a refund matters

_MAXIMUM = f"State the largest possible reward with {LogOptions.spell('max_reward', 'X')}."
_BOUND_IT = f"{_MAXIMUM} If there is none, count larger ones as X with {LogOptions.spell('cap', 'X')}."


def tail_doubts(log: Log, names: list[str], pools_arms: bool) -> Iterator[Doubt]:
    """`pools_arms` says that a model shares every reward among the arms, so that they are one sample."""
    if log.is_binary:
        return
    if pools_arms:
        judged, names = replace(log, played=np.zeros_like(log.played)), ["all arms"]
    else:
        judged = log

    def named(arms: Bools) -> str:
        return listed(np.flatnonzero(arms), show=names.__getitem__)

    if log.counts is not None:
        if log.largest is None:
            is_sparse, farthest = _judge_summaries(judged)
            hidden = f"The rewards are skewed, and rows of means do not show how large they get. {_MAXIMUM}"
            if is_sparse.any():
                yield Doubt(f"The mean of {named(is_sparse)} may rest on very few rewards. {_MAXIMUM}")
            elif farthest is not None:
                yield Doubt(hidden, [replace(log, largest=farthest)])
        return

    pulls = judged.pulls(0)
    by_arm = np.split(log.rewards[np.argsort(judged.played, kind="stable")], np.cumsum(pulls)[:-1])
    floor = max(log.rewards.min(), 0)  # a fee that everyone pays plays the part of zero
    others = np.array([np.count_nonzero(rewards != floor) for rewards in by_arm])
    is_sparse = (others < LEAST_NONZERO) & (2 * others < pulls)
    heavy_below, heavy_above = np.array([_heavy_tails(rewards, len(pulls)) for rewards in by_arm]).T
    if log.largest is None and is_sparse.any():
        yield Doubt(
            f"Most rewards of {named(is_sparse)} are {floor:zg}, and fewer than {LEAST_NONZERO} are not, "
            f"which is too few to show how large they get. {_BOUND_IT}"
        )
    elif log.largest is None and heavy_above.any():
        yield Doubt(
            f"The rewards of {named(heavy_above)} look heavy-tailed, so one that is too rare to have "
            f"appeared could change the winner. {_BOUND_IT}"
        )
    if heavy_below.any():
        yield Doubt(
            f"The losses of {named(heavy_below)} look heavy-tailed, so one that is too rare to have appeared "
            "could change the winner. Raise the lowest rewards to a floor that was chosen beforehand."
        )


def _heavy_tails(rewards: Floats, arms: int) -> tuple[bool, bool]:
    """Whether the lower tail, and the upper, is significantly too heavy for a finite variance."""
    if len(rewards) < LEAST_ROUNDS:
        return False, False
    rising = np.sort(rewards)
    return _is_heavy_above(-rising[::-1], arms), _is_heavy_above(rising, arms)


def _is_heavy_above(rising: Floats, arms: int) -> bool:
    """Hill's estimate of γ is the mean logarithm of the k largest values, each divided by the next largest.

    Its standard error is γ/√k. Of n values, k = 2√n are many enough for that, and yet a shrinking share.
    """
    base = rising[int(_BASE * len(rising))]
    above = len(rising) - np.searchsorted(rising, base, side="right")
    top = int(2 * math.sqrt(above))
    if not 0 < 2 * top <= above:  # so few values have no tail to speak of
        return False
    largest = rising[len(rising) - top - 1 :] - base
    hill = np.log(largest[1:] / largest[0]).mean()
    return bool(hill > _INFINITE_VARIANCE * (1 - ndtri(_FALSE_ALARM / arms) / math.sqrt(top)))


def _judge_summaries(log: Log) -> tuple[Bools, float | None]:
    """For rows of means: the arms that may have few non-zero rewards, and how large skewed rewards may be.

    Rewards that are never negative, and scatter by more than their mean, are skewed.
    """
    pulls, means, squares = (table[0] for table in log.moments(None, log.played.max() + 1, log.row_means))
    is_skewed = (pulls > 0) & (squares >= pulls * means**2) & (log.rewards.min() >= 0)
    # By the Cauchy–Schwarz inequality, at least (Σx)²/Σx² of the rewards are not zero.
    may_be_sparse = (pulls * means) ** 2 <= LEAST_ROUNDS * (squares + pulls * means**2)
    # No reward's squared deviation can exceed the sum of them all.
    farthest = float(np.max(means + np.sqrt(squares)))
    return is_skewed & may_be_sparse, farthest if is_skewed.any() else None
