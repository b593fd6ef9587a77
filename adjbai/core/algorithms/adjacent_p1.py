"""Adjacent-P1 plays a share of the Adjacent design for safety, and aims the rest at the leader's neighbours.

The paper's section 7 asks whether adjacency helps a stationary problem too. This algorithm is an attempt, and
no theorem covers it.
"""

import math
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from adjbai.core.algorithms.base import Algorithm, Problem, pick_best
from adjbai.core.algorithms.information import Information
from adjbai.core.algorithms.static.designs import DESIGNS
from adjbai.core.algorithms.static.orders import block_size
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import inverse_root, reweighed

if TYPE_CHECKING:
    from adjbai.core.simulation.bandit import Bandit

_STEPS = 12  # updates of the design; the estimated gaps are too rough to repay more
_NUMBERS_AT_ONCE = 1 << 14  # an array of this size fits in the processor's cache


class AdjacentP1(Algorithm):
    """The first of its equal phases plays the Adjacent design, and each later one the share ``safety`` of it.

    The other pulls follow Proposition 1's design for the estimated best arm, with each estimated gap raised
    by ``caution`` standard errors at unit noise. The estimate is the mean of the phases' least-squares
    estimates, weighted by their lengths, which is unbiased for θ̄ under any sequence.
    """

    designs = ("adjacent",)

    def __init__(
        self,
        problem: Problem,
        *,
        safety: Annotated[float, Field(gt=0, le=1)] = 0.6,
        phases: Annotated[int, Field(ge=1, le=1000)] = 10,
        caution: Annotated[float, Field(gt=0)] = 2.0,
        order: Literal["blocked", "shuffled"] = "blocked",
    ) -> None:
        super().__init__(problem)
        arm_set, rank = self.arm_set, self.arm_set.rank
        self.require_budget(rank, f"estimating {rank} dimensions")
        self.caution = caution
        weights = DESIGNS["adjacent"].weights(arm_set)
        # A phase is long enough for its safe share to hold a design that has the same A.
        needed = min(int(np.count_nonzero(weights)), matrix_entries(rank))
        self.phases = max(1, min(phases, int(self.budget * safety) // needed))
        self._length, rest = divmod(self.budget, self.phases)
        first, safe = (
            DESIGNS["adjacent"].rounded(Problem(arm_set, rounds), weights).counts
            for rounds in (self._length + rest, max(rank, math.ceil(safety * self._length)))
        )
        # An arm inside the hull tells less than the vertices around it.
        useful = np.union1d(arm_set.graph.vertices, np.flatnonzero(first + safe))
        self._rows = arm_set.canonical_rows[np.isin(arm_set.canonical_rows, useful)]
        self._places = np.zeros(len(arm_set), np.int64)  # each useful arm's position in `_rows`
        self._places[self._rows] = np.arange(len(self._rows))
        self._vertices = self._places[arm_set.graph.vertices]
        self._first, self._safe = first[self._rows], safe[self._rows]
        self._points = arm_set.coordinates[self._rows] @ inverse_root(arm_set.coordinates, weights)
        self._information = Information(self._points)
        self._block_size = block_size(self._first) if order == "blocked" else 0

    def run(self, bandit: "Bandit", rng: np.random.Generator) -> Ints:
        points, candidates = self._points, self._points[self._vertices]
        totals, covariance, played = np.zeros((bandit.trials, points.shape[1])), np.zeros(1), 0
        counts = self._first[None]
        for phase in range(self.phases):
            if phase:
                leaders = self._vertices[pick_best(totals @ candidates.T, rng)]
                counts = self._aim(leaders, totals / played, covariance / played**2, rng)
            rounds = int(counts[0].sum())
            sums = bandit.play(counts, self._rows, self._block_size).sums
            inverses = self._information.inverses(counts)
            totals += rounds * np.matvec(inverses, sums @ points)
            covariance = covariance + rounds**2 * inverses
            played += rounds
        return self.arm_set.graph.vertices[pick_best(totals @ candidates.T, rng)]

    def _aim(self, leaders: Ints, thetas: Floats, covariance: Floats, rng: np.random.Generator) -> Ints:
        """A phase's pulls: the safe ones, and others that lower the largest variance/gap² of a neighbour."""
        points, free = self._points, self._length - self._safe.sum()
        if not free:
            return self._safe[None]
        rivals, is_rival = self._rivals(leaders)
        weights = np.empty((len(leaders), len(points)))
        covariance = np.broadcast_to(covariance, (len(leaders), *covariance.shape[1:]))
        step = max(1, _NUMBERS_AT_ONCE // points.shape[1] // max(rivals.shape[1], points.shape[1]))
        for start in range(0, len(leaders), step):
            trials = slice(start, start + step)
            edges = (points[leaders[trials], None] - points[rivals[trials]]).mT.copy()
            errors = np.sqrt(_column_products(covariance[trials] @ edges, edges))
            edges /= (np.vecmat(thetas[trials], edges).clip(0) + self.caution * errors)[:, None]
            weights[trials] = self._design(edges, is_rival[trials], free)
        # Rounding the cumulative sums with one random offset gives each arm its share on average.
        cumulative = np.floor(free * weights.cumsum(axis=1) + rng.random((len(leaders), 1))).clip(max=free)
        cumulative[:, -1] = free
        return self._safe + np.diff(cumulative.astype(np.int64), prepend=0)

    def _design(self, edges: Floats, is_rival: Bools, free: int) -> Floats:
        """The shares of the free pulls in each trial, by a few multiplicative updates."""
        information, arms = self._information, len(self._points)
        weights, duals = np.full((len(edges), arms), 1 / arms), is_rival.astype(np.float64)
        for _ in range(_STEPS):
            solved = information.inverses(self._safe + free * weights) @ edges
            duals = reweighed(duals, _column_products(solved, edges))
            gains = information.quadratic_forms((solved * duals[:, None]) @ solved.mT)
            weights = reweighed(weights, np.sqrt(gains.clip(0)))
        return weights

    def _rivals(self, leaders: Ints) -> tuple[Ints, Bools]:
        """Each leader's neighbours, repeated to fill rows of one length, and which entries are no repeats."""
        different, which = np.unique(leaders, return_inverse=True)
        found = [self.arm_set.graph.neighbours(row) for row in self._rows[different]]
        width = self.arm_set.graph.most_neighbours
        rivals = self._places[np.array([np.resize(rows, width) for rows in found])]
        is_rival = np.arange(width) < np.array([len(rows) for rows in found])[:, None]
        return rivals[which], is_rival[which]

    def nanoseconds(self) -> float:
        arms, rank = self._points.shape
        return self.phases * _STEPS * (500 + 8 * rank**2 + arms * (8 + 2 * rank + rank**2 / 4))


def _column_products(first: Floats, second: Floats) -> Floats:
    return np.einsum("tre,tre->te", first, second)
