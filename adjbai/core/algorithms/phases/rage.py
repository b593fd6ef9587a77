"""RAGE (Fiez, Jain, Jamieson and Ratliff 2019), as its authors' code has it."""

import math

import numpy as np

from adjbai.core.algorithms.base import Problem, Risk, Scale
from adjbai.core.algorithms.least_squares import LinearFit
from adjbai.core.algorithms.scores import estimated_places
from adjbai.core.algorithms.subsets import SubsetAlgorithm
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.design.rounding import round_design
from adjbai.core.design.variance import inverse_root, squared_norms

_PULLS_PER_ARM = 20  # of the design's support, at least; rounding then costs no more than the allowance
_ROUNDING_ALLOWANCE = 1.1


class Rage(SubsetAlgorithm):
    """Each phase plays the XY design of the active candidates, and drops those that another clearly beats."""

    def __init__(self, problem: Problem, *, stop_risk: Risk = 0.05, sigma: Scale = 1.0) -> None:
        super().__init__(problem)
        self.risk, self.sigma, self.solves = stop_risk, sigma, math.log2(2 * len(self.candidates))
        weighted = int(np.count_nonzero(self.subsets.xy(self.all_candidates(1))))
        self.require_budget(weighted, f"playing each of the first design's {weighted} arms")
        self._fit = LinearFit(self.points * self.scales[:, None], self.scales)

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        active, phase = self.all_candidates(bandit.trials), 0
        all_counts, all_sums = np.zeros((2, bandit.trials, len(self.rows)))
        while len(going := np.flatnonzero((active.sum(axis=1) > 1) & (bandit.remaining > 0))):
            phase += 1
            counts, is_whole = np.zeros(all_counts.shape, np.int64), np.zeros(bandit.trials, bool)
            groups = _alike(going, np.column_stack([active, bandit.remaining]))
            for trials in groups:
                left = int(bandit.remaining[trials[0]])
                counts[trials], is_whole[trials] = self._pulls(active[trials[0]], phase, left)
            sums = bandit.play(counts, self.rows).sums
            for trials in groups:
                if is_whole[trials[0]]:
                    members = np.flatnonzero(active[trials[0]])
                    beaten = self._beaten(members, counts[trials[0]], sums[trials], phase)
                    active[np.ix_(trials, members)] = ~beaten
            all_counts, all_sums = all_counts + counts, all_sums + sums

        # A trial that the cap has cut short guesses from all its pulls.
        estimates = np.zeros(active.shape)
        if (is_open := active.sum(axis=1) > 1).any():
            estimates[is_open] = self._fit.thetas(all_counts[is_open], all_sums[is_open]) @ self.candidates.T
        return self.candidate_rows[estimated_places(estimates, rng, active).argmin(axis=1)]

    def _pulls(self, active: Bools, phase: int, left: int) -> tuple[Ints, bool]:
        """The phase's pulls, and whether the rounds that are left hold them all."""
        weights, rho = self.subsets.xy(active[None])[0], self.subsets.rho(active[None])[0]
        log_term = math.log(2 * len(self.candidates) ** 2 * phase**2) - math.log(self.risk)
        wanted = 8 * 4.0 ** (phase - 1) * _ROUNDING_ALLOWANCE * self.sigma**2 * rho * log_term
        rounds = max(math.ceil(wanted), _PULLS_PER_ARM * int(np.count_nonzero(weights)))
        return round_design(weights, min(rounds, left)), rounds <= left

    def _beaten(self, members: Ints, counts: Ints, sums: Floats, phase: int) -> Bools:
        """For each trial, the members that another beats by more than the width of this phase's estimate."""
        root = inverse_root(self.points, counts)
        mapped = self.subsets.shifted(members) @ root
        estimates = self.moments(sums) @ root @ mapped.T
        log_term = math.log(2 * len(self.rows) ** 2 * phase**2) - math.log(self.risk)
        beaten = np.zeros(estimates.shape, bool)
        for rival in range(len(members)):
            widths = self.sigma * np.sqrt(2 * log_term * squared_norms(mapped - mapped[rival]))
            beaten |= estimates[:, rival, None] - estimates > widths
        return beaten


def _alike(trials: Ints, keys: np.ndarray) -> list[Ints]:
    """Divides the trials into groups whose rows of ``keys`` are equal."""
    groups: dict[bytes, list[int]] = {}
    for trial in trials.tolist():
        groups.setdefault(keys[trial].tobytes(), []).append(trial)
    return list(map(np.array, groups.values()))
