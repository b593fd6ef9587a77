"""Algorithms for unrelated arms. They ignore the features, so a copy of an arm is one more arm to them."""

import math
from typing import Literal

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Problem, phases_to_one
from adjbai.core.algorithms.scores import pick_best, places
from adjbai.core.algorithms.subset_cache import BySubset
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.design.rounding import round_design

_PER_ARM_AND_PHASE = 100.0  # a rough cost in nanoseconds, which sizes the batches
_ROUNDING = 1e-12  # a number of pulls within this share of a whole number is that number


class Featureless(Algorithm):
    """It can recommend only an arm, and has no design or estimate that noise scales could weigh."""


class SequentialHalving(Featureless):
    """Karnin et al. (2013): equal phases, each keeping the better half by its own means."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        arms = len(self.arm_set)
        self.phases = phases_to_one(arms)
        self.require_budget(arms * self.phases, f"playing {arms} arms in the first of {self.phases} phases")

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        left = len(self.arm_set)
        active = np.ones((bandit.trials, left), bool)
        for _ in range(self.phases):
            scores = self.play_phase(bandit, active, left)
            left = math.ceil(left / 2)
            active = places(scores, rng, active) < left
        return active.argmax(axis=1)

    def play_phase(self, bandit: Bandit, active: Bools, left: int) -> Floats:
        """Returns scores that rank the ``left`` active arms as their means do."""
        return bandit.play(active * (self.budget // (left * self.phases))).sums

    def nanoseconds(self) -> float:
        return _PER_ARM_AND_PHASE * len(self.arm_set) * self.phases


class SHVar(SequentialHalving):
    """Lalitha et al. (2023): Sequential Halving that shares each phase in proportion to the arms' variances.

    They give each pull to the arm whose mean is least certain, which is efficient rounding of those shares.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._counts = BySubset(self._share_out, 8 * len(self.arm_set))

    def play_phase(self, bandit: Bandit, active: Bools, left: int) -> Floats:
        found, which = self._counts(active)
        pulls = bandit.play(np.array(found)[which])
        return pulls.sums / pulls.counts.clip(min=1)

    def _share_out(self, members: Ints) -> Ints:
        rows = self.arm_set.canonical_rows
        variances = self.arm_set.noise_scales[rows] ** 2 * np.isin(rows, members)
        return round_design(variances, self.budget // self.phases)[np.argsort(rows)]


def rejection_pulls(arms: int, budget: int) -> Ints:
    """The pulls that each active arm has after each of the K − 1 phases of Successive Rejects."""
    left = np.arange(arms, 1, -1)
    harmonic = 0.5 + (1 / left).sum()
    return np.ceil((budget - arms) / (harmonic * left) * (1 - _ROUNDING)).astype(np.int64)


def h1_pulls(arms: int, budget: int) -> Ints:
    """The same for the schedule of Khair and Komiyama, which gives more to the last phases."""
    left = np.arange(arms, 1, -1)
    shares = 2 * left / (left - 1) ** 2
    total = shares.sum() + shares[-1]  # two arms reach the last phase
    return 1 + np.floor((budget - arms) * shares / total * (1 + _ROUNDING)).astype(np.int64)


class SuccessiveRejects(Featureless):
    """Audibert et al. (2010): K − 1 phases, each dropping the arm of lowest overall mean."""

    def __init__(self, problem: Problem, *, schedule: Literal["h2", "h1"] | None = None) -> None:
        """The default is h2. It is spelled None, which stores leave out, so that older stores still match."""
        super().__init__(problem)
        arms = len(self.arm_set)
        self.require_budget(arms + 1, f"playing each of {arms} arms")
        pulls = (h1_pulls if schedule == "h1" else rejection_pulls)(arms, self.budget)
        # A phase that adds no pull drops its arm together with the phase before it.
        pulls, phases = np.unique(pulls, return_counts=True)
        self._extra_pulls, self._kept = np.diff(pulls, prepend=0), arms - phases.cumsum()

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        active = np.ones((bandit.trials, len(self.arm_set)), bool)
        sums = np.zeros(active.shape)  # the active arms have equal pulls, so sums rank as means do
        trials, left = np.arange(bandit.trials), len(self.arm_set)
        for extra_pulls, kept in zip(self._extra_pulls, self._kept, strict=True):
            sums += bandit.play(active * extra_pulls).sums
            if kept == left - 1:  # the usual case, which needs no sorting
                active[trials, pick_best(np.where(active, -sums, -np.inf), rng)] = False
            else:
                active = places(sums, rng, active) < kept
            left = kept
        return active.argmax(axis=1)

    def nanoseconds(self) -> float:
        return _PER_ARM_AND_PHASE * len(self.arm_set) * len(self._extra_pulls)
