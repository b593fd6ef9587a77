"""``p1-rage`` with designs certified to 1e-3, beside the same trials with exact designs.

Both versions meet the same noise, and the same random race picks each round's arm. So most trials end alike,
which narrows the 95% interval for the difference of the two error rates.
"""

import time
from collections.abc import Iterator

import numpy as np

import adjbai
from adjbai.core.algorithms.phases.robust import P1Rage
from adjbai.core.bandit.bandit import Pulls
from adjbai.core.geometry.families import sphere, top_k
from benchmarks import Timing

ROUNDS = 2000


class ExactP1Rage(P1Rage):
    def designs_for(self, subsets: np.ndarray) -> np.ndarray:
        return self.subsets.xy(subsets)


class CoupledBandit:
    """One trial, whose random numbers depend on the seed and not on the designs."""

    trials = 1

    def __init__(self, means: np.ndarray, seed: int) -> None:
        self._means, self._rng = means, np.random.default_rng(seed)

    def draw(self, weights: np.ndarray, rounds: int, rows: np.ndarray) -> Pulls:
        means, self._means = self._means[:rounds, rows], self._means[rounds:]
        # The first of independent exponential clocks to ring is each arm's in proportion to its rate.
        played = (weights / self._rng.standard_exponential(means.shape)).argmax(axis=1)
        rewards = means[np.arange(rounds), played] + self._rng.standard_normal(rounds)
        counts, sums = (np.bincount(played, values, len(rows))[None] for values in (None, rewards))
        return Pulls(counts, sums)


def errors(algorithm: P1Rage, means: np.ndarray, trials: int) -> tuple[np.ndarray, float]:
    """Which trials miss the best arm, and the seconds that a trial takes."""
    start = time.process_time()
    chosen = [
        algorithm.run(CoupledBandit(means, seed), np.random.default_rng(seed)) for seed in range(trials)
    ]
    return np.ravel(chosen) != means.mean(axis=0).argmax(), (time.process_time() - start) / trials


def row(case: str, arms: np.ndarray, lead: float, trials: int) -> Timing:
    """The mean of θ points at the first arm, and a wave swings another direction."""
    wave = np.outer(np.sin(2 * np.pi * np.arange(ROUNDS) / 200), np.eye(arms.shape[1])[-1])
    means, problem = (lead * arms[0] + wave) @ arms.T, adjbai.Problem(adjbai.ArmSet(arms), ROUNDS)
    rough, seconds = errors(P1Rage(problem), means, trials)
    exact, exact_seconds = errors(ExactP1Rage(problem), means, trials)
    changes = 1.0 * rough - exact
    remark = (
        f"errors of {rough.mean():.3f} and {exact.mean():.3f} in {trials:,} trials; "
        f"they differ by {changes.mean():.4f} ± {1.96 * changes.std() / trials**0.5:.4f}"
    )
    return Timing(f"trial, {case}", seconds, "exact designs", exact_seconds, remark)


def run() -> Iterator[Timing]:
    yield row("200 arms on the sphere in 15 dimensions", sphere(200, 15), 0.4, 400)
    yield row("60 arms on the sphere in 10 dimensions", sphere(60, 10), 0.35, 4000)
    yield row("the 66 pairs of 12 items", top_k(12, 2), 0.3, 1500)
