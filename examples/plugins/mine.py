"""Two algorithms, an arm-set family and an environment. `study.toml` names them as "mine:…"."""

from collections.abc import Generator

import numpy as np

import adjbai


class LeaderAndChallenger(adjbai.RoundByRound):
    """Plays each arm once, then the less played of the leader and the rival with the highest upper bound."""

    def __init__(self, problem: adjbai.Problem, *, optimism: float = 2.0) -> None:
        super().__init__(problem)
        self.require_budget(len(self.arm_set), "playing each arm")
        self.optimism = optimism

    def trial(self, rng: np.random.Generator) -> Generator[int, float, int]:
        arms = len(self.arm_set)
        pulls, means = np.ones(arms), np.zeros(arms)
        for arm in rng.permutation(arms):
            means[arm] = yield arm
        for _ in range(self.budget - arms):
            leader, bounds = means.argmax(), means + self.optimism / np.sqrt(pulls)
            bounds[leader] = -np.inf
            arm = min(leader, bounds.argmax(), key=pulls.item)
            reward = yield arm
            pulls[arm] += 1
            means[arm] += (reward - means[arm]) / pulls[arm]
        return rng.choice(np.flatnonzero(means == means.max()))


class Playoff(adjbai.Algorithm):
    """Half the budget compares all arms, and the rest the best two. Every array has a row per trial."""

    def __init__(self, problem: adjbai.Problem) -> None:
        super().__init__(problem)
        self.require_budget(2 * len(self.arm_set), "playing each arm in the first half")

    def run(self, bandit: adjbai.Bandit, rng: np.random.Generator) -> np.ndarray:
        active = np.ones((bandit.trials, len(self.arm_set)), bool)
        for kept in (2, 1):
            weights = adjbai.subset_design(self.arm_set, active)
            pulls = bandit.play(adjbai.round_design(weights, self.budget // 2))
            theta = adjbai.least_squares(self.arm_set, pulls.counts, pulls.sums)
            active = adjbai.places(theta @ self.arm_set.arms.T, rng, active) < kept
        return active.argmax(axis=1)


def ellipse(K: int, width: float = 0.5) -> np.ndarray:
    """A family returns a row per arm."""
    angles = 2 * np.pi * np.arange(K) / K
    return np.column_stack([np.cos(angles), width * np.sin(angles)])


def fading(arms: np.ndarray, T: int, novelty: float = 1.0) -> np.ndarray:
    """An environment returns θ for each round: arm 0 is best, but arm 1 has a boost that wears off."""
    boost = novelty * np.exp(-10 * np.arange(T) / T)
    return arms[0] + boost[:, None] * (arms[1] - arms[0])
