"""Xiong et al.'s (2024) adaptive algorithms for drift.

Each draws arms independently from a mixture that gives half its weight to the G design, so no arm is ever
ruled out. It estimates θ̄ by inverse propensities over all rounds, which is unbiased under any sequence.
``subsets`` defines λ(S) and ρ(S).
"""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.information import Information
from adjbai.core.algorithms.scores import pick_best
from adjbai.core.algorithms.subsets import SubsetAlgorithm, shared
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit


class _HalfG(SubsetAlgorithm):
    counts_phases_by_variance = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.phases = self.subsets.halvings
        self.require_budget(self.phases, f"a round in each of {self.phases} phases")
        self.length = self.budget // self.phases
        self.g_design = shared(self.points, self.points).g(np.ones((1, len(self.rows)), bool))[0]
        self._information = Information(self.points)
        self.solves = self.phases * np.log2(len(self.candidates))

    def draw(self, bandit: Bandit, designs: Floats, rounds: int) -> Floats:
        """Draws from the mean of ``designs`` and the arms' G design. Returns each z's Σ_s zᵀA(λ)⁻¹x_s·r_s."""
        weights = (designs + self.g_design) / 2
        pulls = bandit.draw(weights, rounds, self.rows)
        inverses = self._information.inverses(np.atleast_2d(weights))
        return np.matvec(inverses, self.moments(pulls.sums)) @ self.candidates.T


class _P1(_HalfG):
    """Updates its design after rounds 1, L + 1, 2L + 1, …, where L is the length of a phase.

    An update eliminates arms by their current estimates, and averages λ(S) over the sets S on the way.
    """

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        totals = self.draw(bandit, self.g_design, 1)
        for played in range(1, self.budget, self.length):
            design = self._mean_design(self.eliminate(totals / played, rng))
            totals += self.draw(bandit, design, min(self.length, self.budget - played))
        return self.candidate_rows[pick_best(totals, rng)]

    def _mean_design(self, steps: Bools) -> Floats:
        """The mean of λ(S) over each trial's steps in which S has several arms."""
        sizes = np.einsum("tsc->ts", steps, dtype=np.int64)
        is_open = sizes > 1
        # Many steps drop no arm, so each set is looked up once, and counted as often as it stands.
        is_new = is_open.copy()
        is_new[:, 1:] &= sizes[:, 1:] < sizes[:, :-1]
        repeats = np.bincount(is_new.cumsum()[is_open.ravel()] - 1)
        designs, sets = self.designs_for(steps[is_new]), is_new.sum(axis=1)
        totals = np.add.reduceat(repeats[:, None] * designs, sets.cumsum() - sets)
        return totals / totals.sum(axis=1, keepdims=True)

    def designs_for(self, subsets: Bools) -> Floats:
        return self.subsets.xy(subsets)

    @abstractmethod
    def eliminate(self, estimates: Floats, rng: np.random.Generator) -> Bools:
        """Ever smaller sets (trial, step, candidate), beginning with all candidates."""


class P1Rage(_P1):
    """Step i keeps the arms whose estimated gap is at most 2⁻ⁱ, for at most ``m`` steps."""

    def __init__(self, problem: Problem, *, m: Annotated[int, Field(ge=1, le=1000)] = 15) -> None:
        super().__init__(problem)
        self._largest_gaps = np.r_[np.inf, 0.5 ** np.arange(1, m)]

    def designs_for(self, subsets: Bools) -> Floats:
        """Rough designs are enough, since no step compares their values, and G gets half the weight."""
        return self.subsets.rough_xy(subsets)

    def eliminate(self, estimates: Floats, rng: np.random.Generator) -> Bools:
        gaps = estimates.max(axis=1, keepdims=True) - estimates
        closest = np.partition(gaps, 1)[:, 1].min()  # Below this gap, every trial is left with one arm.
        return gaps[:, None] <= self._largest_gaps[self._largest_gaps >= closest, None]


class P1Peace(_P1):
    """Each step keeps as many of the best arms as it can while halving ρ."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.solves *= self.phases / 2

    def eliminate(self, estimates: Floats, rng: np.random.Generator) -> Bools:
        steps = [self.all_candidates(len(estimates))]
        while steps[-1].sum(axis=1).max() > 1:
            steps.append(self.subsets.halve(steps[-1], estimates, rng))
        return np.stack(steps, axis=1)


class MixedPeace(_HalfG):
    """Plays the phases of Peace, but draws half of each from the G design."""

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        active = self.all_candidates(bandit.trials)
        totals = np.zeros(active.shape)
        for _ in range(self.phases - 1):
            totals += self.draw(bandit, self.subsets.xy(active), self.length)
            active = self.subsets.halve(active, totals, rng)
        totals += self.draw(bandit, self.subsets.xy(active), bandit.remaining[0])
        return self.candidate_rows[pick_best(totals, rng)]
