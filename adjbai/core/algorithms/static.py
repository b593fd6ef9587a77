"""The non-adaptive algorithms: fix a design, play it in random order, estimate θ̄ once.

Algorithm 1, Adjacent-BAI, is the Adjacent design, rounded and shuffled, with least squares.
"""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Problem, pick_best
from adjbai.core.algorithms.blocks import block_size
from adjbai.core.algorithms.information import Information
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.optimal import directions_of, optimal_design
from adjbai.core.design.rounding import allocate, round_design
from adjbai.core.design.span import whiten
from adjbai.core.design.support import MOST_PLAYED, thinned
from adjbai.core.design.variance import inverse_root
from adjbai.core.errors import InfeasibleError

if TYPE_CHECKING:
    from adjbai.core.simulation.bandit import Bandit, Pulls


class Static(Algorithm):
    """``shares`` is each arm's probability in every round, and ``counts`` its pulls if they are fixed."""

    def __init__(
        self,
        problem: Problem,
        *,
        design: Literal["adjacent", "xy", "g", "uniform", "oracle"] = "adjacent",
        order: Literal["shuffled", "blocked", "independent"] = "shuffled",
        estimator: Literal["ls", "ips"] = "ls",
    ) -> None:
        super().__init__(problem)
        self.design, self.order = design, order
        # With fixed counts, IPS and least squares are the same estimator.
        self.linear = order != "independent" or estimator == "ips"
        self.counts: Ints | None = None
        self.rounding_ratio = np.nan
        arm_set, budget = self.arm_set, self.budget

        if design == "uniform":
            self.weights = np.full(len(arm_set), 1 / len(arm_set))
        elif design == "oracle":
            directions = oracle_directions(arm_set, problem.revealed_mean())
            found = optimal_design(arm_set.arms, directions=directions, tolerance=0)
            self.weights = playable(arm_set, found.weights)
        else:
            self.weights = playable(arm_set, arm_set.design(design).weights)

        if order == "independent":
            if not self.linear and budget < arm_set.rank:
                raise InfeasibleError(f"T = {budget} is too small to estimate {arm_set.rank} dimensions")
        elif design == "uniform":
            if budget < len(arm_set):
                raise InfeasibleError(f"T = {budget} is too small to play each of the {len(arm_set)} arms")
            self.counts = round_design(self.weights, budget)[np.argsort(arm_set.canonical_rows)]
        else:
            targets = directions if design == "oracle" else directions_of(arm_set.arms, design, arm_set.graph)
            allocation = allocate(arm_set.arms, self.weights, budget, targets)
            self.counts, self.rounding_ratio = allocation.counts, allocation.ratio

        self.shares = self.weights if self.counts is None else self.counts / budget
        self._block = block_size(self.counts) if self.counts is not None and order == "blocked" else 0
        self.support = arm_set.canonical_rows[self.shares[arm_set.canonical_rows] > 0]
        self._played = arm_set.coordinates[self.support]

    def run(self, bandit: "Bandit", rng: np.random.Generator) -> Ints:
        if self.counts is None:
            pulls = bandit.draw(self.weights[self.support], self.budget, self.support)
        else:
            pulls = bandit.play(self.counts[self.support], self.support, self._block)
        estimates = pulls.sums @ self._readout if self.linear else self._least_squares(pulls)
        return best_vertices(self.arm_set, estimates, rng)

    @cached_property
    def _readout(self) -> Floats:
        return readout(self._played, self.shares[self.support] * self.budget)

    @cached_property
    def _information(self) -> Information:
        return Information(self._played)

    def _least_squares(self, pulls: "Pulls") -> Floats:
        information = self._information.matrices(pulls.counts)
        moments = (pulls.sums @ self._played)[..., None]
        return (np.linalg.pinv(information, rtol=1e-12, hermitian=True) @ moments)[..., 0]

    @property
    def arms_played(self) -> int:
        return len(self.support)

    def nanoseconds(self) -> float:
        rank = self.arm_set.rank
        return len(self.arm_set.graph.vertices) * (3 + rank / 10) + (
            0 if self.linear else 2000 + 200 * rank**2
        )


def playable(arm_set: ArmSet, weights: Floats) -> Floats:
    """An optimal design as algorithms play it: the same A, on at most a few hundred arms."""
    if np.count_nonzero(weights) <= MOST_PLAYED:
        return weights
    return _thinned(arm_set, weights.tobytes())


@lru_cache(maxsize=8)
def _thinned(arm_set: ArmSet, weights: bytes) -> Floats:
    rows = arm_set.canonical_rows
    points = whiten(arm_set.arms[rows]).coordinates
    return thinned(points, np.frombuffer(weights)[rows], MOST_PLAYED)[np.argsort(rows)]


def best_vertices(arm_set: ArmSet, estimates: Floats, rng: np.random.Generator) -> Ints:
    """The best vertex for each row of estimates of θ̄, in the arm set's ``coordinates``."""
    vertices = arm_set.graph.vertices
    return vertices[pick_best(estimates @ arm_set.coordinates[vertices].T, rng)]


def readout(played: Floats, pulls: Floats) -> Floats:
    """The matrix that turns the played arms' reward sums into θ̂ = (Σ n_x xxᵀ)⁻¹ Σ x·(sum of x's rewards)."""
    root = inverse_root(played, pulls)
    return played @ root @ root.T


def oracle_directions(arm_set: ArmSet, mean: Floats) -> Floats:
    """Proposition 1's (x* − x) / gap of x, over the neighbours x of the best arm."""
    arms, vertices = arm_set.arms, arm_set.graph.vertices
    best = vertices[np.argmax(arms[vertices] @ mean)]
    differences = arms[best] - arms[arm_set.graph.neighbours(best)]
    return differences / (differences @ mean)[:, None]
