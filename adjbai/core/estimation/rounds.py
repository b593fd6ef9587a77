"""The rounds that trials use: their sums, what those show, and a first guess before any are known."""

import math
from collections.abc import Mapping

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Pace, may_stop, pace_of
from adjbai.core.algorithms.round_by_round import LONGEST_PYTHON_TRIAL
from adjbai.core.algorithms.trial import play
from adjbai.core.arrays import Ints
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.estimation.weighted_sum import WeightedSum

_BIN_WIDTH = 0.01  # in ln(rounds), so the median is exact to 0.5%
# The mean's interval allows for one unseen trial of so many times the mean, which is one more phase of RAGE.
_UNSEEN_LENGTH = 4
_PILOT_TRIALS, _PILOT_ROUNDS = 16, 10**6  # a pilot ends at either, and so takes a fraction of a second


def usual_rounds(instance: Instance, algorithm: Algorithm) -> int:
    """T or, if that is only a cap, the mean rounds of a few seeded trials. Costs are reckoned from it."""
    budget = instance.sequence.budget
    if not (may_stop(algorithm) or (pace_of(algorithm) is Pace.ROUNDS and budget > LONGEST_PYTHON_TRIAL)):
        return budget
    rng, rounds = np.random.default_rng(0), list[int]()
    while len(rounds) < _PILOT_TRIALS and sum(rounds) < _PILOT_ROUNDS:
        rounds += play(algorithm, FreshRewards(instance, len(rounds) or 1, rng)).rounds.tolist()
    return max(math.ceil(np.mean(rounds)), 1)


def stops_among(algorithm: Algorithm, rounds: Ints) -> int | None:
    """How many trials stopped before the cap, or None if T is no cap but a budget.

    A built-in algorithm with a budget may leave some rounds over, and has not stopped by that.
    """
    if may_stop(algorithm):
        return int(np.count_nonzero(rounds < algorithm.budget))
    if type(algorithm).__module__.startswith("adjbai."):
        return None
    return int(np.count_nonzero(rounds < algorithm.budget)) or None


def sums_of_rounds(rounds: Ints, budget: int, stops: int | None) -> dict[str, WeightedSum]:
    """The outcomes "rounds", "lengths" (a histogram of them) and "stopped", of unweighted trials."""
    trials, longest = len(rounds), int(rounds.max())
    if rounds.min() == longest:
        total, of_squares = float(trials * longest), float(trials * longest**2)
        lengths = {str(longest): trials}
    else:
        total, of_squares = float(rounds.sum(dtype=float)), float(np.square(rounds, dtype=float).sum())
        lengths = _histogram(rounds, budget)
    largest = min(max(longest, _UNSEEN_LENGTH * total / trials), budget)
    sums = {
        "rounds": WeightedSum(trials, total, of_squares, float(largest)),
        "lengths": WeightedSum(trials, lengths),
    }
    return sums if stops is None else sums | {"stopped": WeightedSum(trials, float(stops))}


def _histogram(rounds: Ints, budget: int) -> dict[str, int]:
    """The trials by the middle of their bin. Those that reach the cap have a bin of their own."""
    values, counts = np.unique(rounds, return_counts=True)
    middles = np.exp(_BIN_WIDTH * np.round(np.log(values.clip(min=1)) / _BIN_WIDTH)).round()
    middles = np.where((values == 0) | (values == budget), values, middles.clip(max=budget - 1))
    bins, which = np.unique(middles.astype(np.int64), return_inverse=True)
    return dict(zip(map(str, bins.tolist()), np.bincount(which, counts).astype(int).tolist(), strict=True))


def summary_of_rounds(outcomes: Mapping[str, WeightedSum]) -> dict[str, float]:
    """The fields of an ``Estimate``. There are none if the trials are from before rounds were counted."""
    if "rounds" not in outcomes:
        return {}
    rounds, lengths = outcomes["rounds"], outcomes["lengths"].total
    assert isinstance(lengths, dict)
    stops = outcomes["stopped"].total if "stopped" in outcomes else 0.0
    assert isinstance(stops, float)
    values = sorted(map(int, lengths))
    median = values[np.cumsum([lengths[str(one)] for one in values]).searchsorted(rounds.trials / 2)]
    mean, low, high = rounds.mean() if stops or len(values) > 1 else (median,) * 3
    found = {"rounds": mean, "rounds_low": low, "rounds_high": high, "rounds_median": median}
    return {name: float(value) for name, value in found.items()} | {"stopped": stops / rounds.trials}


def note_on_cap(outcomes: Mapping[str, WeightedSum], stopped: float) -> str:
    if "stopped" not in outcomes or stopped == 1:
        return ""
    return (
        f"{100 * (1 - stopped):.3g}% of the trials used all T rounds; if the cap T cut them short, the "
        "rule's own mean rounds are higher than `rounds`, and the error includes their guesses"
    )
