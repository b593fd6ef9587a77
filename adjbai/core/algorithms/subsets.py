"""Designs for subsets of the candidates, which adaptive algorithms need for a batch of trials at a time.

A subset S is a row of booleans, one row per trial. λ(S) is the optimal design, over all arms, for the
differences within S. Its value, the greatest variance of such a difference, is ρ(S).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.distinct import distinct_candidates, distinct_rows
from adjbai.core.algorithms.scores import estimated_places
from adjbai.core.algorithms.subset_cache import BySubset
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.design.directions import Differences, Directions
from adjbai.core.design.optimal import Design, optimal_design
from adjbai.core.design.solver.proof import CERTIFIED_GAP
from adjbai.core.design.span import whiten
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import inverse_root, squared_norms

# Values within this factor count as equal, since exact ties between design values are common.
_TIE = 1 + 10 * CERTIFIED_GAP
_MARGIN = 1 + 2 * CERTIFIED_GAP  # a solved ρ is off by less than this factor
_NEAR_COPIES = 1e-5  # arms this close, in whitened coordinates, lose digits when they are subtracted
# These numbers of arms get the compiled solver. Fewer have too few subsets to repay compiling, and more have
# too many pairs to scan them all.
QUICK_ARMS = range(9, 2_501)
# Where a design can need more arms than this, a rough one takes under half the time of an exact one.
_LARGE_SUPPORT = 50
_UNCACHED_ARMS = 18  # with this many arms or more, few subsets come up twice
_MISSES_PER_ARM = 3.4  # each arm fewer divides the expected cache misses by this; it only sizes the batches


@dataclass
class _Bracket:
    """The bounds on ρ(S) that are known so far."""

    members: Ints
    low: float = 0.0
    high: float = math.inf


class SubsetDesigns:
    """Solves and caches designs for subsets S of ``candidates``.

    ``points`` are the whitened arms, which get the weights. The candidates all differ, and are in the same
    coordinates. If they ``are_arms``, candidate k is arm k, though its point is not divided by a noise scale.
    """

    def __init__(self, points: Floats, candidates: Floats, are_arms: bool = True) -> None:
        self.points, self.candidates, self._are_arms = points, candidates, are_arms
        self._xy = BySubset(self._solve_xy, 8 * len(points))
        self._rough_xy = BySubset(self._solve_rough_xy, 8 * len(points))
        self._g = BySubset(self._solve_g, 8 * len(points))
        self._brackets = BySubset(_Bracket, 8 * len(candidates))
        self._is_quick = max(len(points), len(candidates)) in QUICK_ARMS

    def xy(self, subsets: Bools) -> Floats:
        """λ(S) for each subset. It has equal weights if S has one member."""
        designs, which = self._xy(subsets)
        return np.array([design.weights for design in designs])[which]

    def rough_xy(self, subsets: Bools) -> Floats:
        """Like ``xy``, but if designs are large, their values are only within 0.1% of ρ(S)."""
        arms, rank = self.points.shape
        if min(arms, matrix_entries(rank)) <= _LARGE_SUPPORT or not self._is_quick:
            return self.xy(subsets)
        weights, which = self._rough_xy(subsets)
        return np.array(weights)[which]

    def rho(self, subsets: Bools) -> Floats:
        """ρ(S) for each subset."""
        designs, which = self._xy(subsets)
        return np.array([design.value for design in designs])[which]

    def g(self, subsets: Bools) -> Floats:
        """The G design of each subset, which keeps the greatest variance of a member's mean least."""
        weights, which = self._g(subsets)
        return np.array(weights)[which]

    def halve(self, subsets: Bools, scores: Floats, rng: np.random.Generator) -> Bools:
        """Keeps the most top-scoring members P of S with ρ(P) < ρ(S)/2.

        Symmetric arms often give exactly half. That does not fit, as in the results of Xiong et al. (2024).
        """
        place, limits = estimated_places(scores, rng, subsets), self.rho(subsets) / 2 / _TIE
        return longest_prefix(place, subsets.sum(axis=1) - 1, self.is_within, limits)

    def is_within(self, subsets: Bools, limits: Floats) -> Bools:
        """Whether ρ(S) ≤ limit.

        Quick bounds usually decide it. They are widened by _MARGIN, so they never disagree with a solved ρ.
        """
        if not self._is_quick:
            return self.rho(subsets) <= limits
        from adjbai.core.design.quick import quick_bounds

        brackets, which = self._brackets(subsets)
        low, high = np.array([(bracket.low, bracket.high) for bracket in brackets])[which].T
        within = high <= limits
        for row in np.flatnonzero((low <= limits) & ~within).tolist():
            bracket, limit = brackets[which[row]], float(limits[row])
            if bracket.low <= limit < bracket.high:
                below, above = quick_bounds(self.points, self.shifted(bracket.members), limit / _MARGIN)
                bracket.low = max(bracket.low, below / _MARGIN)
                bracket.high = min(bracket.high, above * _MARGIN)
            if bracket.low <= limit < bracket.high:
                bracket.low = bracket.high = self.rho(subsets[row : row + 1])[0]
            within[row] = bracket.high <= limit
        return within

    @cached_property
    def halvings(self) -> int:
        """The number of phases, max(1, ⌈log₂ ρ(all candidates)⌉)."""
        everyone = np.ones((1, len(self.candidates)), bool)
        return max(1, math.ceil(math.log2(self.rho(everyone)[0] / _TIE)))

    def differences(self, members: Ints) -> Directions:
        # If the candidates are the arms, saying so saves sorting and whitening them a second time.
        points = None if self.candidates is self.points else self.candidates
        if len(members) == len(self.candidates):
            return Differences(None, points)
        pairs = members[np.argwhere(np.tri(len(members), k=-1, dtype=bool))]
        # Near-copies are subtracted once, here, since each later subtraction would round differently.
        if np.ptp(self.candidates[members], axis=0).max() < _NEAR_COPIES:
            return self.candidates[pairs[:, 0]] - self.candidates[pairs[:, 1]]
        return Differences(pairs, points)

    def _solve_xy(self, members: Ints) -> Design:
        if len(members) == 1:
            return Design(np.full(len(self.points), 1 / len(self.points)), 0.0, 0.0)
        found = self._quickly(self.points, self.shifted(members), paired=True)
        return found or optimal_design(self.points, directions=self.differences(members), tolerance=0)

    def _solve_rough_xy(self, members: Ints) -> Floats:
        from adjbai.core.design.quick import rough_design

        found = rough_design(self.points, self.shifted(members)) if len(members) > 1 else None
        return (found or self._solve_xy(members)).weights

    def g_problem(self, members: Ints) -> tuple[Ints, Floats, Floats]:
        """The arms that a G design may play, and those arms and the members in coordinates of their span.

        If the members are arms, it plays them alone. Otherwise it may play any arm.
        """
        playable = members if self._are_arms else np.arange(len(self.points))
        root = inverse_root(self.points[playable], np.ones(len(playable)))
        arms = self.points[playable] @ root
        return playable, arms, arms if self.candidates is self.points else self.candidates[members] @ root

    def _solve_g(self, members: Ints) -> Floats:
        weights, (playable, arms, targets) = np.zeros(len(self.points)), self.g_problem(members)
        if self._are_arms and (arms.shape[1] == len(members) or len(members) == 1):
            are_alike = targets is arms or len(members) == 1  # a single member may be the zero vector
            variances = np.ones(len(members)) if are_alike else squared_norms(targets)
            weights[members] = variances / variances.sum()  # each arm alone tells of its own mean
            return weights
        kind, directions = ("g", None) if targets is arms else (None, targets)
        found = self._quickly(arms, targets, paired=False)
        weights[playable] = (found or optimal_design(arms, kind, directions=directions, tolerance=0)).weights
        return weights

    def shifted(self, members: Ints) -> Floats:
        """The members less the first one, so that differences of near-copies keep their digits."""
        return self.candidates[members] - self.candidates[members[0]]

    def _quickly(self, arms: Floats, targets: Floats, paired: bool) -> Design | None:
        if not self._is_quick:
            return None
        from adjbai.core.design.quick import quick_design

        return quick_design(arms, targets, paired)


def longest_prefix(
    place: Ints, most: Ints, is_within: Callable[[Bools, Floats], Bools], limits: Floats
) -> Bools:
    """In each trial, the first 1 to ``most`` places, as many as stay within its limit. It uses bisection."""
    fits, too_long = np.ones(len(place), np.int64), most + 1
    while len(rows := np.flatnonzero(too_long - fits > 1)):
        middle = (fits[rows] + too_long[rows]) // 2
        small = is_within(place[rows] < middle[:, None], limits[rows])
        fits[rows[small]], too_long[rows[~small]] = middle[small], middle[~small]
    return place < fits[:, None]


def shared(points: Floats, candidates: Floats, are_arms: bool = True) -> SubsetDesigns:
    """Cells with the same arms get the same object, so that they share the designs that it has solved."""
    return shared_by_bytes(points.tobytes(), candidates.tobytes(), points.shape[1], are_arms)


@lru_cache(4)
def shared_by_bytes(point_bytes: bytes, candidate_bytes: bytes, rank: int, are_arms: bool) -> SubsetDesigns:
    points, candidates = (
        np.frombuffer(one).reshape(-1, rank).copy() for one in (point_bytes, candidate_bytes)
    )
    return SubsetDesigns(points, points if point_bytes == candidate_bytes else candidates, are_arms)


def designs_of(arm_set: ArmSet, rows: Ints, candidate_rows: Ints, unit: float = 1.0) -> SubsetDesigns:
    """The designs on these arms for these candidates, with the noise scales measured in ``unit``."""
    span = whiten(arm_set.scaled_arms[rows] * unit)
    points = candidates = span.coordinates
    if arm_set.extras:
        candidates = span.express(arm_set.measured_candidates[candidate_rows])
    return shared(points, candidates, not arm_set.has_candidates)


def _noise_unit(arm_set: ArmSet) -> float:
    """The unit of the noise scales in which ρ of all candidates is what it is under equal noise.

    In the user's own unit, large scales would add phases that go unplayed, and small ones would leave none.
    """
    if not arm_set.has_noise_scales:
        return 1.0
    return math.sqrt(arm_set.design("xy").value / arm_set.unweighted.design("xy").value)


class SubsetAlgorithm(Algorithm):
    """An algorithm on one copy of each arm and each candidate, both in canonical order.

    It pulls the arms ``rows``, which are the whitened ``points`` once they are divided by their noise
    ``scales``. It recommends one of the ``candidate_rows``, which are ``candidates`` in the same coordinates.
    """

    supports_candidates = True
    solves: float  # roughly how many designs one trial looks up
    counts_phases_by_variance = False  # as the Peace family does, with ρ or γ of all candidates

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        arm_set = self.arm_set
        self.rows = distinct_rows(arm_set)
        self.candidate_rows = distinct_candidates(arm_set) if arm_set.has_candidates else self.rows
        unit = _noise_unit(arm_set) if self.counts_phases_by_variance else 1.0
        self.scales = arm_set.noise_scales[self.rows] / unit
        self.subsets = designs_of(arm_set, self.rows, self.candidate_rows, unit)
        self.points, self.candidates = self.subsets.points, self.subsets.candidates
        self._weighted_points = self.points / self.scales[:, None]

    def moments(self, sums: Floats) -> Floats:
        """Σ x·r/σ² for each trial, from its arms' reward sums."""
        return sums @ self._weighted_points

    def all_candidates(self, trials: int) -> Bools:
        return np.ones((trials, len(self.candidates)), bool)

    def require_phases(self, phases: int) -> None:
        rank = self.arm_set.rank
        self.require_budget(phases * rank, f"estimating {rank} dimensions in each of {phases} phases")

    def nanoseconds(self) -> float:
        arms, rank = max(len(self.points), len(self.candidates)), self.points.shape[1]
        solve = 3e4 + 100 * arms * rank + arms**2 + min(arms, rank**2) ** 3 / 5
        solve *= 1 if arms in QUICK_ARMS else 10
        missed = _MISSES_PER_ARM ** min(arms - _UNCACHED_ARMS, 0)
        return self.solves * (500 + 30 * arms + missed * solve)
