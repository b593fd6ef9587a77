"""Doubts about large rewards that the log may not have shown yet.

The intervals allow for one more reward as extreme as any so far. An arm that owes much of its mean to still
larger, rarer rewards then looks worse than it is. Only a known largest reward can rule that out. Losses
are judged in the same way, with the sign turned.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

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

_spell = LogOptions.spell


class _Side(NamedTuple):
    """One end of the rewards' range. Times `sign`, it is the upper end."""

    sign: int
    field: str  # of `Log`, which holds that end if it is known
    noun: str
    advice: str
    advice_if_endless: str


_SIDES = (
    _Side(
        1,
        "largest",
        "rewards",
        f"State the largest possible reward with {_spell('max_reward', 'X')}.",
        f"If there is none, count larger ones as X with {_spell('cap', 'X')}.",
    ),
    _Side(
        -1,
        "smallest",
        "losses",
        f"State the smallest possible reward with {_spell('min_reward', 'X')}.",
        "If there is none, first raise the lowest rewards to a floor that was chosen beforehand.",
    ),
)


def tail_doubts(log: Log, names: list[str], pools_arms: bool) -> Iterator[Doubt]:
    """`pools_arms` says that a model shares every reward among the arms, so that they are one sample."""
    if log.is_binary:
        return
    judged = log
    if pools_arms:
        judged, names = replace(log, played=np.zeros_like(log.played)), ["all arms"]
    open_sides = [side for side in _SIDES if getattr(log, side.field) is None]
    if log.counts is None:
        yield from _doubts_about_rounds(judged, names, open_sides)
        return
    for side in open_sides:
        is_sparse, farthest = _judge_summaries(replace(judged, rewards=side.sign * log.rewards))
        if is_sparse.any():
            arms = _named(is_sparse, names)
            yield Doubt(f"The mean of {arms} may rest on very few {side.noun}. {side.advice}")
        elif farthest is not None:
            hidden = f"The {side.noun} are skewed, and rows of means do not show how large they get."
            bound: dict[str, Any] = {side.field: side.sign * farthest}
            yield Doubt(f"{hidden} {side.advice}", [replace(log, **bound)])


def _doubts_about_rounds(log: Log, names: list[str], sides: list[_Side]) -> Iterator[Doubt]:
    """For a log with a row for each round, which shows every reward."""
    pulls = log.pulls()
    by_arm = np.split(log.rewards[np.argsort(log.played, kind="stable")], np.cumsum(pulls)[:-1])
    by_arm = [np.sort(rewards) for rewards in by_arm]
    # A fee that everyone pays, or a cost that everyone causes, plays the part of zero.
    usual = np.clip(0, log.rewards.min(), log.rewards.max())
    others = np.array([np.count_nonzero(rewards != usual) for rewards in by_arm])
    is_sparse = (others < LEAST_NONZERO) & (2 * others < pulls)
    for side in sides:
        advice = f"{side.advice} {side.advice_if_endless}"
        rising = [side.sign * rewards[:: side.sign] for rewards in by_arm]
        is_heavy = np.array([_is_heavy_above(rewards, len(pulls)) for rewards in rising])
        if is_sparse.any() and any((rewards[-1:] > side.sign * usual).any() for rewards in rising):
            yield Doubt(
                f"Most rewards of {_named(is_sparse, names)} are {usual:zg}, and fewer than {LEAST_NONZERO} "
                f"are not, which is too few to show how large the {side.noun} get. {advice}"
            )
        elif is_heavy.any():
            yield Doubt(
                f"The {side.noun} of {_named(is_heavy, names)} look heavy-tailed, so one that is too rare to "
                f"have appeared could change the winner. {advice}"
            )


def _named(arms: Bools, names: list[str]) -> str:
    return listed(np.flatnonzero(arms), show=names.__getitem__)


def _is_heavy_above(rising: Floats, arms: int) -> bool:
    """Whether the upper tail is significantly too heavy for a finite variance.

    Hill's estimate of γ is the mean logarithm of the k largest values, after they have been divided by the
    largest of the rest. Its standard error is γ/√k. Of n values it takes k = 2√n, which are many and yet lie
    ever further out in the tail.
    """
    if len(rising) < LEAST_ROUNDS:
        return False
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
    pulls, means, squares = (table[0] for table in log.moments(None, log.arm_count, log.row_means))
    are_amounts = log.rewards.min() >= 0 and log.rewards.max() > 0
    is_skewed = are_amounts & (pulls > 0) & (squares >= pulls * means**2)
    # By the Cauchy–Schwarz inequality, at least (Σx)²/Σx² of the rewards are not zero.
    may_be_sparse = (pulls * means) ** 2 <= LEAST_ROUNDS * (squares + pulls * means**2)
    # No reward's squared deviation can exceed the sum of them all.
    farthest = float(np.max(means + np.sqrt(squares)))
    return is_skewed & may_be_sparse, farthest if is_skewed.any() else None
