"""The step algorithms as NumPy operations on many trials at once, with default options and plain ``argmax``.

Each takes the arms, T, the number of trials, ``pull(arms) -> rewards`` and a generator, and returns the
recommended arms. They are written for speed: none factors a matrix in a round, or breaks ties at random.
"""

from collections.abc import Callable

import numpy as np

from adjbai.core.algorithms.phases.featureless import rejection_pulls
from adjbai.core.arrays import Floats, Ints

Pull = Callable[[Ints], Floats]


class Posteriors:
    """θ̂ and a square root S of V⁻¹, for each trial."""

    def __init__(self, arms: Floats, trials: int) -> None:
        self.arms, self.trials = arms, np.arange(trials)
        self.theta = np.zeros((trials, arms.shape[1]))
        self.root = np.tile(np.eye(arms.shape[1]), (trials, 1, 1))

    def learn(self, pulled: Ints, rewards: Floats) -> None:
        x = self.arms[pulled]
        f = np.einsum("nij,ni->nj", self.root, x)
        alpha = 1 / (1 + np.einsum("ni,ni->n", f, f))
        gain = alpha[:, None] * np.einsum("nij,nj->ni", self.root, f)
        self.theta += gain * (rewards - np.einsum("ni,ni->n", x, self.theta))[:, None]
        self.root -= np.einsum("ni,nj->nij", gain / (1 + np.sqrt(alpha))[:, None], f)

    def means(self) -> Floats:
        return self.theta @ self.arms.T

    def sampled_leaders(self, rng: np.random.Generator) -> Ints:
        errors = np.einsum("nij,nj->ni", self.root, rng.standard_normal(self.theta.shape))
        return ((self.theta + errors) @ self.arms.T).argmax(axis=1)

    def measuring_arms(self, leaders: Ints, score: Callable[[Floats, Floats], Floats]) -> Ints:
        """Measures each leader against the rival of highest ``score(lead, variance of the lead)``."""
        points, means = self.arms @ self.root, self.means()
        gaps = points[self.trials, leaders, None] - points
        with np.errstate(invalid="ignore"):
            scores = score(means[self.trials, leaders, None] - means, squared_norms(gaps))
        scores[self.trials, leaders] = -np.inf
        covariances = np.einsum("nkj,nj->nk", points, gaps[self.trials, scores.argmax(axis=1)])
        return (covariances**2 / (1 + squared_norms(points))).argmax(axis=1)


def squared_norms(points: Floats) -> Floats:
    return np.einsum("nkj,nkj->nk", points, points)


def linear_thompson(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    posteriors = Posteriors(arms, trials)
    for _ in range(budget):
        pulled = posteriors.sampled_leaders(rng)
        posteriors.learn(pulled, pull(pulled))
    return posteriors.means().argmax(axis=1)


def top_two(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    posteriors = Posteriors(arms, trials)
    for _ in range(budget):
        leaders = posteriors.sampled_leaders(rng)
        pulled = posteriors.measuring_arms(
            leaders, lambda lead, variance: -(lead.clip(min=0) ** 2) / variance
        )
        posteriors.learn(pulled, pull(pulled))
    return posteriors.means().argmax(axis=1)


def lingape(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    posteriors, (count, dimension) = Posteriors(arms, trials), arms.shape
    for t in range(budget):
        if t < count:
            pulled = np.full(trials, t)
        else:
            width = np.sqrt(dimension * np.log(count**2 * (1 + t) / 0.05)) + 1
            leaders = posteriors.means().argmax(axis=1)
            pulled = posteriors.measuring_arms(
                leaders, lambda lead, variance, c=width: c * np.sqrt(variance) - lead
            )
        posteriors.learn(pulled, pull(pulled))
    return posteriors.means().argmax(axis=1)


def bayes_gap(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    posteriors, rows = Posteriors(arms, trials), np.arange(trials)
    information = budget - len(arms) + (1 / np.vecdot(arms, arms)).sum()
    least_bound, answer = np.full(trials, np.inf), np.zeros(trials, np.int64)

    def regret_bounds(upper: Floats, lower: Floats) -> Floats:
        top = np.sort(upper)[:, -2:]
        return np.where(upper == top[:, 1:], top[:, :1], top[:, 1:]) - lower

    for _ in range(budget):
        means, deviations = posteriors.means(), np.sqrt(squared_norms(arms @ posteriors.root))
        gaps = np.abs(regret_bounds(means + 3 * deviations, means - 3 * deviations))
        hardness = (4 / np.maximum(gaps, np.sort(gaps)[:, 1:2]) ** 2).sum(axis=1, keepdims=True)
        widths = np.sqrt(information / (4 * hardness)) * deviations
        bounds = regret_bounds(upper := means + widths, means - widths)
        best = bounds.argmin(axis=1)
        answer = np.where(bounds[rows, best] < least_bound, best, answer)
        least_bound = np.minimum(least_bound, bounds[rows, best])
        upper[rows, best] = -np.inf
        rivals = upper.argmax(axis=1)
        pulled = np.where(deviations[rows, rivals] > deviations[rows, best], rivals, best)
        posteriors.learn(pulled, pull(pulled))
    return answer


def ucb_e(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    count, rows = len(arms), np.arange(trials)
    ends = np.cumsum(np.diff(rejection_pulls(count, budget), prepend=0) * np.arange(count, 1, -1))
    phases = {int(end): phase for phase, end in enumerate(ends, 1)}
    pulls, means = np.zeros((2, trials, count))
    bounds, exploration = np.full((trials, count), np.inf), np.full(trials, budget / count)
    for t in range(budget):
        if t in phases:
            ease = np.sort(means.max(axis=1, keepdims=True) - means) ** 2 / np.arange(1, count + 1)
            exploration = budget * ease[:, -phases[t] :].min(axis=1)
            bounds = means + np.sqrt(exploration[:, None] / pulls)
        at = rows, bounds.argmax(axis=1)
        pulls[at] = counts = pulls[at] + 1
        means[at] = updated = (means[at] * (counts - 1) + pull(at[1])) / counts
        bounds[at] = updated + np.sqrt(exploration / counts)
    return means.argmax(axis=1)


def p1(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    rows, harmonic = np.arange(trials), np.cumsum(1 / np.arange(1, len(arms) + 1))
    gains = 1e-12 * rng.random((trials, len(arms)))
    for _ in range(budget):
        places = harmonic.searchsorted(harmonic[-1] * rng.random(trials))
        pulled = (-gains).argsort()[rows, places]
        gains[rows, pulled] += pull(pulled) * (places + 1) * harmonic[-1]
    return gains.argmax(axis=1)


def continuous_rejects(arms: Floats, budget: int, trials: int, pull: Pull, rng: np.random.Generator) -> Ints:
    rows, harmonic = np.arange(trials), np.cumsum(1 / np.arange(1, len(arms) + 1)) - 0.5
    pulls, sums = np.zeros((2, trials, len(arms)))  # a rejected arm has infinite pulls and sums
    left, unswept = np.full((2, trials), len(arms))
    for t in range(1, budget + 1):
        pulled = pulls.argmin(axis=1)
        pulls[rows, pulled] += 1
        sums[rows, pulled] += pull(pulled)
        unswept -= 1
        ready = np.flatnonzero((unswept == 0) & (left > 2))
        each, worst_two = pulls[ready, pulled[ready]], np.sort(sums[ready])[:, :2]
        beta = harmonic[left[ready] - 1] * left[ready] * each / (budget - t + left[ready] * each)
        rejecting = ready[(worst_two[:, 1] - worst_two[:, 0]) / each >= 1 / np.sqrt(beta) - 1]
        worst = rejecting, sums[rejecting].argmin(axis=1)
        pulls[worst] = sums[worst] = np.inf
        left[rejecting] -= 1
        unswept = np.where(unswept == 0, left, unswept)
    return np.divide(sums, pulls, out=np.full(sums.shape, -np.inf), where=pulls < np.inf).argmax(axis=1)
