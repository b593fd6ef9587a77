"""Phased elimination for a stationary θ. Each phase has its own estimate, and eliminated arms never return.

``subsets`` defines λ(S) and ρ(S).
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from adjbai.core.algorithms.base import Problem, phases_to_one
from adjbai.core.algorithms.phases.logistic import LogisticFit
from adjbai.core.algorithms.scores import estimated_places
from adjbai.core.algorithms.subset_cache import BySubset
from adjbai.core.algorithms.subsets import SubsetAlgorithm
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.design.optimal import optimal_design
from adjbai.core.design.rounding import allocate, needs_no_check, round_design
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import readout

_PLAN_CACHES = 3  # room for all 14,811 sets that halving can leave of 16 unrelated arms


class _Plan(NamedTuple):
    counts: Ints
    readout: Floats  # the matrix that turns the played arms' reward sums into θ̂


def _read_out(sums: Floats, played: Bools, readouts: list[Floats], which: Ints) -> Floats:
    """Each trial's θ̂, where trial i follows plan ``which[i]``, which pulls the arms ``played[which[i]]``.

    The plans' readouts are stacked. A sparse matrix then holds each trial's sums in its own plan's columns,
    so that one product serves all trials, however many plans they follow.
    """
    if len(readouts) == 1:
        return sums[:, played[0]] @ readouts[0]
    from scipy.sparse import csr_array  # slow to import, and only needed here

    stacked, entries = np.concatenate(readouts), played[which]
    columns = (played.cumsum().reshape(played.shape) - 1)[which]
    row_starts = np.append(0, played.sum(axis=1)[which].cumsum())
    return csr_array((sums[entries], columns[entries], row_starts), (len(sums), len(stacked))) @ stacked


class _Elimination(SubsetAlgorithm):
    def plans(self, counts_for: Callable[[Bools], Ints]) -> BySubset[_Plan]:
        """Caches a phase's pulls, and its estimator, by active set."""

        def plan(members: Ints) -> _Plan:
            active = np.zeros(len(self.candidates), bool)
            active[members] = True
            counts = counts_for(active)
            matrix = readout(self.points[counts > 0], counts[counts > 0].astype(float))
            return _Plan(counts, matrix / self.scales[counts > 0, None])

        arms, rank = self.points.shape
        return BySubset(plan, 8 * arms * (1 + rank), _PLAN_CACHES)

    def estimate(self, bandit: Bandit, plans: BySubset[_Plan], active: Bools) -> Floats:
        """Plays one phase. Of the estimated rewards, only differences between active arms mean anything."""
        found, which = plans(active)
        counts = np.array([plan.counts for plan in found])
        sums = bandit.play(counts[which], self.rows).sums
        readouts = [plan.readout for plan in found]
        return _read_out(sums, counts > 0, readouts, which) @ self.candidates.T

    def xy_counts(self, rounds: int, active: Bools) -> Ints:
        """λ(S), rounded to so many pulls."""
        if active.sum() == 1:
            return np.zeros(len(self.rows), np.int64)
        weights = self.subsets.xy(active[None])[0]
        if needs_no_check(weights, rounds, self.arm_set.rank):
            return round_design(weights, rounds)
        # `allocate` needs every direction in the range of A to the last digit, which only the general solver
        # guarantees.
        directions = self.subsets.differences(np.flatnonzero(active))
        weights = optimal_design(self.points, directions=directions, tolerance=0).weights
        return allocate(self.points, weights, rounds, directions).counts

    def g_counts(self, rounds: int, active: Bools) -> Ints:
        """The G design of the active arms, rounded to so many pulls."""
        design = self.subsets.g(active[None])[0]
        if needs_no_check(design, rounds, self.arm_set.rank):
            return round_design(design, rounds)
        counts = np.zeros(len(self.rows), np.int64)
        playable, arms, targets = self.subsets.g_problem(np.flatnonzero(active))
        weights = design[playable]
        if self.arm_set.has_candidates:  # as above, since this design need not span the arms
            weights = optimal_design(arms, directions=targets, tolerance=0).weights
        counts[playable] = allocate(arms, weights, rounds, targets).counts
        return counts


class PeaceXY(_Elimination):
    """Peace as Xiong et al. (2024) run it. Each phase plays λ(S), and then drops arms to halve ρ.

    The original uses a Gaussian width in place of ρ, and estimates from all phases so far.
    """

    counts_phases_by_variance = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        phases = self.subsets.halvings
        self.require_phases(phases)
        length, rest = divmod(self.budget, phases)
        usual, last = (self.plans(partial(self.xy_counts, rounds)) for rounds in (length, length + rest))
        self._phases = [usual] * (phases - 1) + [last]
        self.solves = phases * np.log2(2 * len(self.candidates))

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        active = self.all_candidates(bandit.trials)
        for plans in self._phases[:-1]:
            active = self.subsets.halve(active, self.estimate(bandit, plans, active), rng)
        estimates = self.estimate(bandit, self._phases[-1], active)
        return self.candidate_rows[estimated_places(estimates, rng, active).argmin(axis=1)]


class _SetSurvivors(_Elimination):
    """Each phase keeps a number of arms that is set in advance."""

    def set_phases(self, start: int, factor: int = 2) -> None:
        """Phase r keeps the best ⌈start/factorʳ⌉ arms, until one is left."""
        self.solves = self.phases = phases_to_one(start, factor)
        self.survivors = [math.ceil(start / factor**phase) for phase in range(1, self.phases + 1)]
        self._plans = self.plans(self.counts)

    @abstractmethod
    def counts(self, active: Bools) -> Ints:
        """A phase's pulls."""

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        active = self.all_candidates(bandit.trials)
        for kept in self.survivors:
            active = estimated_places(self.estimate(bandit, self._plans, active), rng, active) < kept
        return self.candidate_rows[active.argmax(axis=1)]


class LinearExploration(_SetSurvivors):
    """Alieva et al. (2021): equal phases, each of which plays λ(S) and keeps the better half of S."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.set_phases(len(self.candidates))
        self.require_phases(self.phases)

    def counts(self, active: Bools) -> Ints:
        return self.xy_counts(self.budget // self.phases, active)


class ODLinBAI(_SetSurvivors):
    """Yang and Tan (2022): phase r plays the G design of the active arms, and keeps ⌈d/2ʳ⌉ of them."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        arms, rank = self.points.shape
        if self.arm_set.has_candidates:
            # A phase may then weigh any arm, so no small reserve covers rounding up.
            self.set_phases(int(np.linalg.matrix_rank(self.candidates)))
            self.require_phases(self.phases)
            return
        self.set_phases(rank)
        # Rounding up costs each phase less than one pull per weighted arm.
        self._most_weighted = min(arms, matrix_entries(rank))
        reserve = self._most_weighted + sum(self.survivors[:-1])
        self.require_budget(reserve + 1, "rounding each phase's design up")
        self._length = (self.budget - reserve) / self.phases

    def counts(self, active: Bools) -> Ints:
        if self.arm_set.has_candidates:
            return self.g_counts(self.budget // self.phases, active)
        design = self.subsets.g(active[None])[0]
        if np.count_nonzero(design) <= self._most_weighted:
            return np.ceil(self._length * design * (1 - 1e-12)).astype(np.int64)
        # The first design can have more arms than the reserve covers. It is then rounded efficiently, with
        # the reserve added to its rounds.
        return self.g_counts(int(self._length) + self._most_weighted, active)


class GSE(_SetSurvivors):
    """Generalized Successive Elimination (Azizi et al. 2022): equal phases of G designs.

    Each phase keeps one arm in ``eta``. With ``link="logistic"`` it fits a logistic regression to the phase.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        eta: Annotated[int, Field(ge=2)] = 2,
        link: Literal["linear", "logistic"] | None = None,
    ) -> None:
        """A link of None is linear. Stores leave None out, so older ones still match."""
        super().__init__(problem)
        self.set_phases(len(self.candidates), eta)
        self.require_phases(self.phases)
        self._logistic = LogisticFit(self.points * self.scales[:, None]) if link == "logistic" else None

    def counts(self, active: Bools) -> Ints:
        return self.g_counts(self.budget // self.phases, active)

    def estimate(self, bandit: Bandit, plans: BySubset[_Plan], active: Bools) -> Floats:
        if self._logistic is None:
            return super().estimate(bandit, plans, active)
        found, which = plans(active)
        pulls = bandit.play(np.array([plan.counts for plan in found])[which], self.rows)
        return self._logistic.thetas(*pulls) @ self.candidates.T

    def nanoseconds(self) -> float:
        return super().nanoseconds() + (self.phases * self._logistic.nanoseconds() if self._logistic else 0)
