"""Peace for a fixed budget (Katz-Samuels et al. 2020). ``gaussian_width`` defines γ(S) and its design."""

import math

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.least_squares import LinearFit
from adjbai.core.algorithms.scores import estimated_places
from adjbai.core.algorithms.subset_cache import BySubset
from adjbai.core.algorithms.subsets import SubsetAlgorithm, longest_prefix
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.design.gaussian_width import Width, least_width
from adjbai.core.design.rounding import allocate, round_design

# Weights below this share of the largest are on their way to 0, but rounding would give a pull to each.
_NEGLIGIBLE_WEIGHT = 1e-3
_COST_OF_A_WIDTH = 10  # roughly, in solves of λ(S); it only sizes the batches


class Peace(SubsetAlgorithm):
    """Each phase plays the design for γ(S), estimates from all phases so far, and drops arms to halve γ."""

    counts_phases_by_variance = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._widths = BySubset(self._solve, 8 * len(self.rows))
        self._counts = BySubset(self._round, 8 * len(self.rows))
        self.phases = math.ceil(max(math.log2(self.gamma(self.all_candidates(1))[0]), 2))
        self.require_phases(self.phases)
        self.solves = _COST_OF_A_WIDTH * self.phases * np.log2(2 * len(self.candidates))
        self._fit = LinearFit(self.points * self.scales[:, None], self.scales)

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        active = self.all_candidates(bandit.trials)
        pulls, sums = np.zeros((2, bandit.trials, len(self.rows)))
        for phase in range(self.phases):
            found, which = self._counts(active)
            played = bandit.play(np.array(found)[which], self.rows)
            pulls, sums = pulls + played.counts, sums + played.sums
            place = estimated_places(self._fit.thetas(pulls, sums) @ self.candidates.T, rng, active)
            sizes = active.sum(axis=1)
            if phase < self.phases - 1 and (many := sizes > 2).any():
                limits = np.maximum(np.ceil(self.gamma(active[many]) / 2), 1)
                active[many] = longest_prefix(place[many], sizes[many], self._is_within, limits)
        return self.candidate_rows[place.argmin(axis=1)]

    def gamma(self, subsets: Bools) -> Floats:
        found, which = self._widths(subsets)
        return np.array([width.value for width in found])[which]

    def _is_within(self, subsets: Bools, limits: Floats) -> Bools:
        return self.gamma(subsets) <= limits

    def _solve(self, members: Ints) -> Width:
        return least_width(self.points, self.subsets.shifted(members))

    def _round(self, members: Ints) -> Ints:
        if len(members) == 1:
            return np.zeros(len(self.rows), np.int64)
        (width,), _ = self._widths(np.isin(np.arange(len(self.candidates)), members)[None])
        # A quiet arm can tell much although its weight is tiny, so its information must be negligible too.
        size = np.maximum(*(one / one.max() for one in (width.weights, width.weights / self.scales**2)))
        weights = width.weights * (size >= _NEGLIGIBLE_WEIGHT)
        weights /= weights.sum()
        rounds = self.budget // self.phases
        if len(members) < len(self.candidates):
            return round_design(weights, rounds)
        # The first phase must estimate every difference, and then so do all phases together.
        return allocate(self.points, weights, rounds, self.subsets.differences(members)).counts
