"""Step algorithms that ignore the features, so a copy of an arm is one more arm to them."""

import math
from typing import Literal, NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.phases.featureless import Featureless, rejection_pulls
from adjbai.core.algorithms.scores import TIED_SCORES
from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.algorithms.steps.ties import random_argmax, random_below
from adjbai.core.arrays import Floats, Ints
from adjbai.core.options import Positive


class _Featureless(Stepwise, Featureless):
    def nanoseconds(self) -> float:
        return self.budget * (60 + len(self.arm_set))

    def _arm_rows(self) -> Ints:
        return self.arm_set.canonical_rows


class _Optimism(NamedTuple):
    pulls: Floats
    sums: Floats
    means: Floats
    bounds: Floats  # mean + √(a/N), and infinite before the first pull
    order: Ints  # the arms from the highest mean down, as of the last boundary
    passed: Ints  # one number: the boundaries passed so far
    exploration: Floats  # one number: a
    boundaries: Ints  # the rounds at which Successive Rejects would end its phases, and then T
    scaled_budget: float  # c·T


class UCBE(_Featureless):
    """Adaptive UCB-E (Audibert et al. 2010), which estimates the complexity H as it goes."""

    def __init__(self, problem: Problem, *, c: Positive = 1.0) -> None:
        super().__init__(problem)
        arms, self.c = len(self.arm_set), float(c)
        self.require_budget(arms + 1, f"playing each of {arms} arms")

    def start(self) -> _Optimism:
        arms, scaled_budget = len(self.arm_set), self.c * self.budget
        phase_lengths = np.diff(rejection_pulls(arms, self.budget), prepend=0) * np.arange(arms, 1, -1)
        return _Optimism(
            pulls=np.zeros(arms),
            sums=np.zeros(arms),
            means=np.zeros(arms),
            bounds=np.full(arms, np.inf),
            order=np.arange(arms),
            passed=np.zeros(1, np.int64),
            exploration=np.full(1, scaled_budget / arms),
            boundaries=np.append(phase_lengths.cumsum(), self.budget),
            scaled_budget=scaled_budget,
        )

    @staticmethod
    def choose(state: _Optimism, t: int, rng: np.random.Generator) -> int:
        pulls, _, means, bounds, order, passed, exploration, boundaries, scaled_budget = state
        if t == boundaries[passed[0]]:
            while t == boundaries[passed[0]]:
                passed[0] += 1
            for place in range(1, len(order)):
                _move_up(order, place, means)
            # 1/H is kept in place of H, which is infinite if a gap is 0.
            ease = np.inf
            for place in range(len(order) - passed[0], len(order)):
                ease = min(ease, (means[order[0]] - means[order[place]]) ** 2 / (place + 1))
            exploration[0] = scaled_budget * ease
            for k in range(len(means)):
                bounds[k] = means[k] + math.sqrt(exploration[0] / pulls[k])
        return random_argmax(bounds, rng)

    @staticmethod
    def update(state: _Optimism, arm: int, reward: float) -> None:
        state.pulls[arm] += 1
        state.sums[arm] += reward
        state.means[arm] = state.sums[arm] / state.pulls[arm]
        state.bounds[arm] = state.means[arm] + math.sqrt(state.exploration[0] / state.pulls[arm])

    @staticmethod
    def recommend(state: _Optimism, rng: np.random.Generator) -> int:
        return random_argmax(state.means, rng)


class _Ranking(NamedTuple):
    gains: Floats  # G, the sum of each arm's rewards, each divided by the chance that its pull had
    order: Ints  # the arms from the highest gain down
    drawn: Ints  # one number: the place in that order of this round's arm
    harmonic: Floats  # the sums 1, 1 + 1/2, …, 1 + … + 1/K


class P1(_Featureless):
    """Abbasi-Yadkori et al. (2018): pulls the arm of rank i with a chance that is proportional to 1/i."""

    def start(self) -> _Ranking:
        arms = len(self.arm_set)
        harmonic = np.cumsum(1 / np.arange(1, arms + 1))
        return _Ranking(np.zeros(arms), np.arange(arms), np.zeros(1, np.int64), harmonic)

    @staticmethod
    def choose(state: _Ranking, t: int, rng: np.random.Generator) -> int:
        gains, order, drawn, harmonic = state
        point, place = rng.random() * harmonic[-1], 0
        for i in range(len(harmonic) - 1):
            place += harmonic[i] <= point
        # Arms with equal gains are ranked at random, so any of them may hold the place.
        first = last = place
        gain = gains[order[place]]
        while first > 0 and gains[order[first - 1]] <= gain + TIED_SCORES * abs(gain):
            first -= 1
        while last + 1 < len(order) and gains[order[last + 1]] >= gain - TIED_SCORES * abs(gain):
            last += 1
        if last > first:
            _swap(order, place, first + random_below(last - first + 1, rng))
        drawn[0] = place
        return order[place]

    @staticmethod
    def update(state: _Ranking, arm: int, reward: float) -> None:
        gains, order, drawn, harmonic = state
        gains[arm] += reward * (drawn[0] + 1) * harmonic[-1]
        place = _move_up(order, drawn[0], gains)
        while place + 1 < len(order) and gains[order[place + 1]] > gains[arm]:
            _swap(order, place, place + 1)
            place += 1

    @staticmethod
    def recommend(state: _Ranking, rng: np.random.Generator) -> int:
        return random_argmax(state.gains, rng)


class _Survivors(NamedTuple):
    pulls: Floats
    sums: Floats
    scores: Floats  # room for a number per arm
    order: Ints  # the survivors, in the order of this sweep, and then the rejected arms
    left: Ints  # one number: how many survivors there are
    swept: Ints  # one number: how many of them this sweep has pulled
    budget: int
    aggressive: bool


class ContinuousRejects(_Featureless):
    """Wang et al. (2023): sweeps through the survivors, and may reject the worst after any sweep."""

    def __init__(
        self, problem: Problem, *, rule: Literal["conservative", "aggressive"] = "conservative"
    ) -> None:
        super().__init__(problem)
        arms, self.rule = len(self.arm_set), rule
        self.require_budget(arms, f"playing each of {arms} arms")

    def start(self) -> _Survivors:
        arms = len(self.arm_set)
        pulls, sums, scores = np.zeros((3, arms))
        counters = np.full(1, arms), np.zeros(1, np.int64)
        aggressive = self.rule == "aggressive"
        return _Survivors(pulls, sums, scores, np.arange(arms), *counters, self.budget, aggressive)

    @staticmethod
    def choose(state: _Survivors, t: int, rng: np.random.Generator) -> int:
        order, left, swept = state.order, state.left, state.swept
        if swept[0] == left[0]:
            swept[0] = 0
            if left[0] > 2:
                _reject_if_far_behind(state, t, rng)
        # This is a step of a Fisher–Yates shuffle, so each sweep has its own random order.
        _swap(order, swept[0], swept[0] + random_below(left[0] - swept[0], rng))
        swept[0] += 1
        return order[swept[0] - 1]

    @staticmethod
    def update(state: _Survivors, arm: int, reward: float) -> None:
        state.pulls[arm] += 1
        state.sums[arm] += reward

    @staticmethod
    def recommend(state: _Survivors, rng: np.random.Generator) -> int:
        for place in range(state.left[0]):
            state.scores[place] = state.sums[state.order[place]] / state.pulls[state.order[place]]
        return state.order[random_argmax(state.scores[: state.left[0]], rng)]


def _reject_if_far_behind(state: _Survivors, t: int, rng: np.random.Generator) -> None:
    """Follows a sweep, when all survivors have equal pulls, and more than any rejected arm."""
    pulls, sums, scores, order, left, _, budget, aggressive = state
    count, each = left[0], pulls[order[0]]
    lowest = second = np.inf
    total, harmonic = 0.0, -0.5
    for place in range(count):
        one = sums[order[place]]
        second, lowest = min(second, max(lowest, one)), min(lowest, one)
        total += one
        harmonic += 1 / (place + 1)
    gap = (((total - lowest) / (count - 1) if aggressive else second) - lowest) / each
    rejected_pulls = t - count * each
    beta = harmonic * count * each / (budget - rejected_pulls)
    if gap >= 1 / math.sqrt(beta) - 1:
        for place in range(count):
            scores[place] = -sums[order[place]]
        _swap(order, random_argmax(scores[:count], rng), count - 1)
        left[0] -= 1


def _swap(order: Ints, first: int, second: int) -> None:
    order[first], order[second] = order[second], order[first]


def _move_up(order: Ints, place: int, values: Floats) -> int:
    """Moves the arm at ``place`` ahead of those with lower values, and returns its new place."""
    while place > 0 and values[order[place - 1]] < values[order[place]]:
        _swap(order, place, place - 1)
        place -= 1
    return place
