"""Adjacent-RAGE, which plays phases until the leader has beaten each of its neighbours.

Any candidate but the best has a better neighbour (Lemma 1), so a wrong answer needs one of V − 1 edges to
mislead. Each edge has a test that is valid however the phases were chosen. docs/stopping.md has the proof.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from adjbai.core.algorithms.base import Algorithm, Problem, Risk, Scale
from adjbai.core.algorithms.scores import estimated_places
from adjbai.core.algorithms.static.designs import DESIGNS
from adjbai.core.algorithms.vertex_graph import VertexGraph
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.design.approximate import approximate_design
from adjbai.core.design.span import whiten
from adjbai.core.design.variance import spanning_arms

# These affect the number of rounds, and not the risk.
_FIRST_PULLS = 4  # for each dimension, in the first phase
_ADJACENT_SHARE = 0.1  # of each later phase, so that a new leader's edges have been measured too
_LEAST_GROWTH, _MOST_GROWTH = 0.125, 1.0  # a phase's rounds, as a share of all rounds before it
_TUNED_FOR = 16  # the test mixes over gaps of about 1/√this of the first phase's standard error


class _Phase(NamedTuple):
    """The least-squares fit of one phase alone. Each field has a row for each trial that is still going."""

    theta: Floats
    covariance: Floats


class AdjacentRage(Algorithm):
    designs = ("adjacent",)
    supports_candidates = True

    def __init__(self, problem: Problem, *, stop_risk: Risk = 0.05, sigma: Scale = 1.0) -> None:
        super().__init__(problem)
        arm_set, self.sigma = self.arm_set, sigma
        self.require_budget(arm_set.rank, f"estimating {arm_set.rank} dimensions")
        self.rows, self.graph = arm_set.canonical_rows, VertexGraph.of(arm_set)
        span = whiten(arm_set.scaled_arms[self.rows])
        self.points, self.scales = span.coordinates, arm_set.noise_scales[self.rows]
        vertices = arm_set.candidates[self.graph.rows]
        self.vertices = span.express(vertices - vertices[0])
        self.adjacent = DESIGNS["adjacent"].weights(arm_set)[self.rows]
        self.spanning = spanning_arms(self.points, arm_set.rank, self.adjacent.clip(min=1e-6))
        self.threshold = math.log(len(vertices) - 1) - math.log(stop_risk)

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        going, phases = np.arange(bandit.trials), list[_Phase]()
        weights = np.tile(self.adjacent, (bandit.trials, 1))
        lengths = np.full(bandit.trials, _FIRST_PULLS * self.arm_set.rank)
        all_counts, all_sums = np.zeros((2, *weights.shape))
        estimates = np.zeros((bandit.trials, len(self.vertices)))
        while len(going):
            counts = np.zeros(all_counts.shape, np.int64)
            counts[going] = self._pulls(weights, lengths, bandit.remaining[going])
            sums = bandit.play(counts, self.rows).sums
            all_counts, all_sums = all_counts + counts, all_sums + sums
            pooled = self._fit(all_counts[going], all_sums[going])
            estimates[going] = np.matvec(self.vertices, pooled.theta)

            phases.append(self._fit(counts[going], sums[going]))
            leaders = estimates[going].argmax(axis=1)
            edges = self.vertices[leaders, None] - self.vertices[self.graph.padded_neighbours(leaders)]
            shortfalls = self.threshold - self._evidence(edges, phases)

            goes_on = (shortfalls > 0).any(axis=1) & (bandit.remaining[going] > 0)
            going, edges, shortfalls = going[goes_on], edges[goes_on], shortfalls[goes_on]
            *phases, pooled = (
                _Phase(one.theta[goes_on], one.covariance[goes_on]) for one in [*phases, pooled]
            )
            weights, lengths = self._next_phase(edges, shortfalls, pooled, all_counts[going].sum(axis=1))
        return self.graph.rows[
            estimated_places(estimates, rng, np.ones(estimates.shape, bool)).argmin(axis=1)
        ]

    def _pulls(self, weights: Floats, lengths: Ints, left: Ints) -> Ints:
        """The weights, rounded along their running sum, and a pull of each spanning arm while rounds last."""
        lengths = np.minimum(lengths, left - len(self.spanning)).clip(min=0)
        ends = np.rint(lengths[:, None] * weights.cumsum(axis=1)).astype(np.int64)
        counts = np.diff(ends, prepend=0)
        counts[:, self.spanning] += np.arange(len(self.spanning)) < left[:, None]
        return counts

    def _fit(self, counts: np.ndarray, sums: Floats) -> _Phase:
        # Only a phase that the cap has cut short can lack a spanning arm, and that trial ends in any case.
        counts = counts.astype(float)
        counts[:, self.spanning] = counts[:, self.spanning].clip(min=1)
        inverse = np.linalg.inv(self.points.T * counts[:, None] @ self.points)
        return _Phase(np.matvec(inverse, np.vecmat(sums / self.scales, self.points)), self.sigma**2 * inverse)

    def _evidence(self, edges: Floats, phases: list[_Phase]) -> Floats:
        """For each trial and edge, the logarithm of a mixture of likelihood ratios against "no lead"."""
        precisions = np.array([1 / _variances(edges, one) for one in phases])
        score = (precisions * [np.matvec(edges, one.theta) for one in phases]).sum(axis=0)
        prior = _TUNED_FOR * precisions[0]
        information = precisions.sum(axis=0) + prior
        z = score / np.sqrt(information)
        return z**2 / 2 + log_ndtr(z) + np.log(4 * prior / information) / 2

    def _next_phase(
        self, edges: Floats, shortfalls: Floats, pooled: _Phase, rounds: Floats
    ) -> tuple[Floats, Ints]:
        """The design that should make up all shortfalls soonest, and the rounds that this should take.

        Evidence grows by gap²/2 for each unit of precision. No gap is taken to be below its standard error.
        """
        squared_gaps = np.maximum(np.matvec(edges, pooled.theta) ** 2, _variances(edges, pooled))
        directions = self.sigma * edges * np.sqrt(2 * shortfalls.clip(min=0) / squared_gaps)[..., None]
        weights, needed = np.empty((len(edges), len(self.points))), np.empty(len(edges))
        for trial, rows in enumerate(directions):
            # Padding repeats a row, and must not count twice, since its width depends on the other trials.
            is_wanted = (shortfalls[trial] > 0) & np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
            weights[trial], needed[trial] = approximate_design(self.points, rows[is_wanted])
        lengths = np.ceil(needed.clip(_LEAST_GROWTH * rounds, _MOST_GROWTH * rounds)).astype(np.int64)
        return (1 - _ADJACENT_SHARE) * weights + _ADJACENT_SHARE * self.adjacent, lengths

    def nanoseconds(self) -> float:
        arms, rank = self.points.shape
        return 15 * (3e4 + 50 * arms * rank**2)  # a usual trial has about so many phases


def _variances(edges: Floats, phase: _Phase) -> Floats:
    return np.vecdot(edges @ phase.covariance, edges)
