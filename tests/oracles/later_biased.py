"""Five more biased algorithms, written after the adversary's method was fixed and without sight of it.

Each comes with a sequence, built by reasoning alone, that proves that it has a sure failure to find.
"""

import itertools
import math

import numpy as np

import adjbai


class StagedRollout(adjbai.Algorithm):
    """Raises each treatment's share in four stages, with the rest for the control, and compares means."""

    def run(self, bandit, rng):
        arms, stage = len(self.arm_set), self.budget // 4
        pulls = sums = 0
        for share in (0.01, 0.05, 0.15, 1 / arms):
            counts = np.full(arms, int(share * stage))
            counts[0] = stage - counts[1:].sum()
            seen = bandit.play(counts)
            pulls, sums = pulls + seen.counts, sums + seen.sums
        return adjbai.places(sums / pulls, rng).argmin(axis=1)


class RestartOnChange(adjbai.Algorithm):
    """Splits 20 days evenly, and forgets the past when an arm's day is four standard errors from it."""

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        daily = self.budget // 20 // arms
        sums = bandit.play(np.full(arms, daily)).sums
        pulls = np.full((bandit.trials, 1), daily)
        for _ in range(19):
            today = bandit.play(np.full(arms, daily)).sums
            surprise = np.abs(today / daily - sums / pulls) / np.sqrt(1 / daily + 1 / pulls)
            keep = surprise.max(axis=1, keepdims=True) < 4
            sums, pulls = keep * sums + today, keep * pulls + daily
        return adjbai.places(sums, rng).argmin(axis=1)


class OneFactorAtATime(adjbai.Algorithm):
    """Runs an A/B test for each factor of a two-level factorial in turn, and ships each winner."""

    def run(self, bandit, rng):
        factors = self.arm_set.arms.shape[1]
        rows = np.arange(len(self.arm_set))
        shipped = np.zeros(bandit.trials, dtype=int)
        for factor in range(factors):
            variant = shipped ^ (1 << factor)  # a row's binary digits are its levels
            tested = (rows == shipped[:, None]) | (rows == variant[:, None])
            seen = bandit.play(tested * (self.budget // factors // 2))
            shipped = adjbai.places(seen.sums, rng, tested).argmin(axis=1)
        return shipped


class MostPulled(adjbai.Stepwise):
    """Plays UCB1, and recommends the arm that it pulled most."""

    def start(self):
        return np.zeros(len(self.arm_set)), np.zeros(len(self.arm_set)), np.zeros(len(self.arm_set))

    @staticmethod
    def choose(state, t, rng):
        pulls, sums, bounds = state
        if t < len(pulls):
            return t
        width = 2 * math.log(t)
        for arm in range(len(pulls)):
            bounds[arm] = sums[arm] / pulls[arm] + math.sqrt(width / pulls[arm])
        return adjbai.random_argmax(bounds, rng)

    @staticmethod
    def update(state, arm, reward):
        pulls, sums, _ = state
        pulls[arm] += 1
        sums[arm] += reward

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state[0], rng)


class CappedOutliers(adjbai.Stepwise):
    """Assigns arms at random, and caps each reward at 1.5 before it averages, as one does with revenue."""

    def start(self):
        return np.zeros(len(self.arm_set)), np.zeros(len(self.arm_set))

    @staticmethod
    def choose(state, t, rng):
        return int(rng.random() * len(state[0]))

    @staticmethod
    def update(state, arm, reward):
        pulls, means = state
        pulls[arm] += 1
        means[arm] += (min(reward, 1.5) - means[arm]) / pulls[arm]

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state[1], rng)


FACTORIAL = np.array(list(itertools.product([-1, 1], repeat=3))) / 3**0.5
EFFECT = 0.05 * 3**0.5 / 2  # the coefficient of a factor whose two levels differ by 0.05

# An algorithm, its arms, T, the gap, and the equal segments of a sequence on which it always errs.
LATER_GALLERY = [
    # All arms sink together, and the control has most of its pulls before they do.
    (StagedRollout, np.eye(3), 20_000, 0.05, [[0.5, 0.55, 0.5], [-0.5, -0.45, -0.5]]),
    # The runner-up jumps in the last tenth, which erases the other nine.
    (RestartOnChange, np.eye(4), 40_000, 0.05, [[0.1, 0, 0, 0]] * 9 + [[0.1, 0.5, 0, 0]]),
    # The last factor harms while it is tested, and helps afterwards.
    (
        OneFactorAtATime,
        FACTORIAL,
        30_000,
        0.05,
        [[EFFECT, EFFECT, EFFECT - 0.4]] + [[EFFECT, EFFECT, EFFECT + 0.2]] * 2,
    ),
    # The runner-up has most of the pulls before the best arm wakes.
    (MostPulled, np.eye(3), 5_000, 0.05, [[0, 0.3, -0.3]] * 3 + [[0.95, -0.15, 0]]),
    # The best arm swings, so the cap takes more from it than from its steady rival.
    (CappedOutliers, np.eye(2), 100_000, 0.02, [[0.99, -0.02], [-0.99, -0.02]]),
]
