"""The adaptive algorithms as they are defined: one trial, one round at a time, nothing cached but designs.

``solve(arms, directions)`` gives a design's weights and value, and ``round_to(weights, n)`` whole pulls.
"""

import itertools
import math
from fractions import Fraction

import numpy as np


class Designs:
    def __init__(self, arms, solve, round_to):
        self.arms, self.solve, self.round_to, self.known = arms, solve, round_to, {}
        self.all = list(range(len(arms)))
        self.phases = max(1, math.ceil(math.log2(self.xy(self.all)[1]) - 1e-5))

    def xy(self, subset):
        key = tuple(sorted(subset))
        if len(key) == 1:
            return np.full(len(self.arms), 1 / len(self.arms)), 0.0
        if key not in self.known:
            pairs = [self.arms[i] - self.arms[j] for i, j in itertools.combinations(key, 2)]
            self.known[key] = self.solve(self.arms, np.array(pairs))
        return self.known[key]

    def g(self, subset):
        key = ("g", *sorted(subset))
        if key not in self.known:
            rows = sorted(subset)
            self.known[key] = np.zeros(len(self.arms))
            self.known[key][rows] = self.solve(self.arms[rows], self.arms[rows])[0]
        return self.known[key]

    def halve(self, subset, estimates):
        ordered, limit = best_first(subset, estimates), self.xy(subset)[1] / 2 * (1 - 1e-5)
        return ordered[: max(n for n in range(1, len(ordered) + 1) if self.xy(ordered[:n])[1] <= limit)]


class Trial:
    """``log`` holds each round's arm, reward and distribution (None where the counts were fixed)."""

    def __init__(self, arms, thetas, rng):
        self.arms, self.thetas, self.rng, self.T, self.log = arms, thetas, rng, len(thetas), []
        self.weighted_sum = np.zeros(arms.shape[1])

    def pull(self, arm, weights=None):
        reward = self.arms[arm] @ self.thetas[len(self.log)] + self.rng.standard_normal()
        self.log.append((arm, reward, weights))
        return reward

    def draw(self, weights, rounds):
        """Returns each arm's IPS estimate over all rounds so far."""
        inverse = np.linalg.inv(self.arms.T @ np.diag(weights) @ self.arms)
        for arm in self.rng.choice(len(weights), rounds, p=weights):
            self.weighted_sum += inverse @ self.arms[arm] * self.pull(arm, weights)
        return self.arms @ self.weighted_sum / len(self.log)

    def shuffled(self, counts):
        order = self.rng.permutation(np.repeat(np.arange(len(counts)), counts))
        return order, np.array([self.pull(arm) for arm in order])

    def least_squares(self, counts):
        order, rewards = self.shuffled(counts)
        return self.arms @ np.linalg.lstsq(self.arms[order], rewards, rcond=1e-10)[0]


def best_first(subset, estimates):
    return sorted(subset, key=lambda arm: -estimates[arm])


def p1(trial, designs, steps, shrink):
    weights, length = designs.g(designs.all), trial.T // designs.phases
    for t in range(trial.T):
        estimates = trial.draw(weights, 1)
        if t % length == 0:
            subset, records = designs.all, []
            while len(subset) > 1 and len(records) < steps:
                records.append(designs.xy(subset)[0])
                subset = shrink(subset, estimates, len(records))
            weights = np.mean(records, axis=0) / 2 + designs.g(designs.all) / 2
    return estimates.argmax()


def p1_rage(trial, designs, m=15):
    def shrink(subset, estimates, i):
        return [arm for arm in subset if estimates.max() - estimates[arm] <= 2**-i]

    return p1(trial, designs, m, shrink)


def p1_peace(trial, designs):
    return p1(trial, designs, math.inf, lambda subset, estimates, _: designs.halve(subset, estimates))


def peace_lengths(trial, designs):
    length = trial.T // designs.phases
    return [length] * (designs.phases - 1) + [trial.T - length * (designs.phases - 1)]


def peace_xy(trial, designs):
    subset = designs.all
    for length in peace_lengths(trial, designs):
        if len(subset) > 1:
            subset = designs.halve(
                subset, trial.least_squares(designs.round_to(designs.xy(subset)[0], length))
            )
    return subset[0]


def mixed_peace(trial, designs):
    subset = designs.all
    for length in peace_lengths(trial, designs):
        estimates = trial.draw(designs.xy(subset)[0] / 2 + designs.g(designs.all) / 2, length)
        subset = designs.halve(subset, estimates)
    return estimates.argmax()


def od_linbai(trial, designs):
    (K, d), subset = trial.arms.shape, designs.all
    R = math.ceil(math.log2(d))
    m = (trial.T - min(K, d * (d + 1) / 2) - sum(math.ceil(d / 2**r) for r in range(1, R))) / R
    for r in range(1, R + 1):
        estimates = trial.least_squares(np.ceil(m * designs.g(subset) - 1e-9).astype(int))
        subset = best_first(subset, estimates)[: math.ceil(d / 2**r)]
    return subset[0]


def gse(trial, designs, eta=2):
    subset, phases = designs.all, math.ceil(math.log(len(trial.arms), eta))
    for _ in range(phases):
        estimates = trial.least_squares(designs.round_to(designs.g(subset), trial.T // phases))
        subset = best_first(subset, estimates)[: math.ceil(len(subset) / eta)]
    return subset[0]


def linear_exploration(trial, designs):
    subset, phases = designs.all, math.ceil(math.log2(len(trial.arms)))
    for _ in range(phases):
        estimates = trial.least_squares(designs.round_to(designs.xy(subset)[0], trial.T // phases))
        subset = best_first(subset, estimates)[: math.ceil(len(subset) / 2)]
    return subset[0]


def peace(trial, designs):
    """``designs.width(subset)`` gives the design of least Gaussian width, and γ."""
    subset, phases = designs.all, math.ceil(max(math.log2(designs.width(designs.all)[1]), 2))
    for phase in range(phases):
        if len(subset) == 1:
            break
        weights, gamma = designs.width(subset)
        trial.shuffled(designs.round_to(weights, trial.T // phases))
        pulled, rewards, _ = zip(*trial.log, strict=True)
        subset = best_first(subset, trial.arms @ np.linalg.lstsq(trial.arms[list(pulled)], rewards)[0])
        if len(subset) > 2 and phase < phases - 1:
            limit = max(math.ceil(gamma / 2), 1)
            subset = subset[
                : max(n for n in range(1, len(subset) + 1) if designs.width(subset[:n])[1] <= limit)
            ]
    return subset[0]


def sequential_halving(trial, designs):
    subset, R = designs.all, math.ceil(math.log2(len(trial.arms)))
    for _ in range(R):
        order, rewards = trial.shuffled(np.isin(designs.all, subset) * (trial.T // (len(subset) * R)))
        means = {arm: rewards[order == arm].mean() for arm in subset}
        subset = best_first(subset, means)[: math.ceil(len(subset) / 2)]
    return subset[0]


def successive_rejects(trial, designs, schedule="h2"):
    K, subset = len(trial.arms), designs.all
    b, seen = 0.5 + sum(1 / i for i in range(2, K + 1)), {arm: [] for arm in subset}
    for k in range(1, K):
        n = math.ceil((trial.T - K) / (b * (K + 1 - k)))
        if schedule == "h1":
            a = {s: Fraction(2 * s, (s - 1) ** 2) for s in range(2, K + 1)}
            n = 1 + (trial.T - K) * a[len(subset)] // (2 * a[2] + sum(a[s] for s in range(3, K + 1)))
        for arm, reward in zip(
            *trial.shuffled([(n - len(seen[a])) * (a in subset) for a in seen]), strict=True
        ):
            seen[arm].append(reward)
        subset = best_first(subset, {arm: np.mean(seen[arm]) for arm in subset})[:-1]
    return subset[0]


def mean_of_phases(arms, phases):
    """Adjacent-P1's estimate of θ̄, from one trial's pulls and reward sums in each phase."""
    estimates = [np.linalg.solve(arms.T @ np.diag(counts) @ arms, arms.T @ sums) for counts, sums in phases]
    return np.average(estimates, axis=0, weights=[counts.sum() for counts, _ in phases])


def blocked_schedule(counts, rng, size):
    """The arm of each round. Arm k is played ``counts[k]`` times, with probability n_k/T in every round.

    The pulls lie sorted by arm, like a deck of cards. Those that fill no whole block are taken out at even
    steps from a random start, so each is as likely as any other, and are played last. The rest are dealt
    round the blocks; the blocks are put in random order and each is shuffled.
    """
    deck = np.repeat(np.arange(len(counts)), counts)
    rounds = len(deck)
    spare = rounds % size
    taken = (rng.integers(rounds) + rounds * np.arange(spare)) // max(spare, 1)
    blocks = rng.permutation(np.delete(deck, taken).reshape(size, rounds // size).T)
    return np.concatenate([rng.permuted(blocks, axis=1, out=blocks).ravel(), rng.permutation(deck[taken])])
