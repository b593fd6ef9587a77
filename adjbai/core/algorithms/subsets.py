"""Designs for subsets of the arms, which adaptive algorithms need for a batch of trials at a time.

A subset is a row of booleans, one row per trial.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Problem, estimated_places
from adjbai.core.algorithms.subset_cache import BySubset
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.design.canonical import canonical_order
from adjbai.core.design.directions import Differences, Directions
from adjbai.core.design.optimal import CERTIFIED_GAP, Design, optimal_design
from adjbai.core.design.span import whiten
from adjbai.core.design.variance import inverse_root
from adjbai.core.fingerprint import fingerprint

_TIE = 1 + 10 * CERTIFIED_GAP  # exact ties between design values are usual
_MARGIN = 1 + 2 * CERTIFIED_GAP  # more than a solved ρ can be off by
_NEAR_COPIES = 1e-5  # in whitened coordinates
# Fewer arms have too few subsets to repay compiling, and more have too many pairs to scan them all.
QUICK_ARMS = range(9, 2_501)
_UNCACHED_ARMS = 18  # from here on few subsets come twice
_MISSES_PER_ARM = 3.4  # a factor; it keeps a batch to seconds while the cache is still empty


@dataclass
class _Bracket:
    """What is known so far of ρ of a subset."""

    members: Ints
    low: float = 0.0
    high: float = math.inf


@dataclass(unsafe_hash=True)
class SubsetDesigns:
    """For arms that all differ. Equal for equal arms, so that cells can share what was solved."""

    points: Floats = field(compare=False)
    digest: str

    def __post_init__(self) -> None:
        self._xy = BySubset(self._solve_xy, 8 * len(self.points))
        self._g = BySubset(self._solve_g, 8 * len(self.points))
        self._brackets = BySubset(_Bracket, 8 * len(self.points))
        self._is_quick = len(self.points) in QUICK_ARMS

    def xy(self, subsets: Bools) -> Floats:
        """λ(S): the design over all arms for the differences within S. Equal weights if S is one arm."""
        designs, which = self._xy(subsets)
        return np.array([design.weights for design in designs])[which]

    def rho(self, subsets: Bools) -> Floats:
        """ρ(S): the value of λ(S)."""
        designs, which = self._xy(subsets)
        return np.array([design.value for design in designs])[which]

    def g(self, subsets: Bools) -> Floats:
        """The G design of S's arms alone, in their own span."""
        weights, which = self._g(subsets)
        return np.array(weights)[which]

    def halve(self, subsets: Bools, scores: Floats, rng: np.random.Generator) -> Bools:
        """The longest prefix P of S, in order of score, with ρ(P) ≤ ρ(S)/2. ρ grows with P, so bisect."""
        place, limit = estimated_places(scores, rng, subsets), self.rho(subsets) / 2 * _TIE
        fits, too_long = np.ones(len(subsets), np.int64), subsets.sum(axis=1)
        while len(rows := np.flatnonzero(too_long - fits > 1)):
            middle = (fits[rows] + too_long[rows]) // 2
            small = self.is_within(place[rows] < middle[:, None], limit[rows])
            fits[rows[small]], too_long[rows[~small]] = middle[small], middle[~small]
        return place < fits[:, None]

    def is_within(self, subsets: Bools, limits: Floats) -> Bools:
        """Whether ρ(S) ≤ limit. Bounds mostly tell, and leave room for the error of ρ so that they agree."""
        if not self._is_quick:
            return self.rho(subsets) <= limits
        from adjbai.core.design.quick import quick_bounds

        brackets, which = self._brackets(subsets)
        low, high = np.array([(bracket.low, bracket.high) for bracket in brackets])[which].T
        within = high <= limits
        for row in np.flatnonzero((low <= limits) & ~within).tolist():
            bracket, limit = brackets[which[row]], float(limits[row])
            if bracket.low <= limit < bracket.high:
                below, above = quick_bounds(self.points, self._ends(bracket.members), limit / _MARGIN)
                bracket.low = max(bracket.low, below / _MARGIN)
                bracket.high = min(bracket.high, above * _MARGIN)
            if bracket.low <= limit < bracket.high:
                bracket.low = bracket.high = self.rho(subsets[row : row + 1])[0]
            within[row] = bracket.high <= limit
        return within

    @cached_property
    def halvings(self) -> int:
        """E = max(1, ⌈log₂ ρ(all arms)⌉)."""
        return max(1, math.ceil(math.log2(self.rho(np.ones((1, len(self.points)), bool))[0] / _TIE)))

    def differences(self, members: Ints) -> Directions:
        if len(members) == len(self.points):
            return Differences()
        pairs = members[np.argwhere(np.tri(len(members), k=-1, dtype=bool))]
        # Near-copies are subtracted once, here, since each later subtraction would round differently.
        if np.ptp(self.points[members], axis=0).max() < _NEAR_COPIES:
            return self.points[pairs[:, 0]] - self.points[pairs[:, 1]]
        return Differences(pairs)

    def _solve_xy(self, members: Ints) -> Design:
        if len(members) == 1:
            return Design(np.full(len(self.points), 1 / len(self.points)), 0.0, 0.0)
        found = self._quickly(self.points, self._ends(members), paired=True)
        return found or optimal_design(self.points, directions=self.differences(members), tolerance=0)

    def _solve_g(self, members: Ints) -> Floats:
        weights, points = np.zeros(len(self.points)), self.points[members]
        spanned = points @ inverse_root(points, np.ones(len(members)))
        independent = spanned.shape[1] == len(members) or len(members) == 1
        if independent:
            weights[members] = 1 / len(members)
        else:
            found = self._quickly(spanned, spanned, paired=False) or optimal_design(spanned, "g", tolerance=0)
            weights[members] = found.weights
        return weights

    def _ends(self, members: Ints) -> Floats:
        """Moved to the origin, so that near-copies keep the digits of their differences."""
        return self.points[members] - self.points[members[0]]

    def _quickly(self, arms: Floats, ends: Floats, paired: bool) -> Design | None:
        if not self._is_quick:
            return None
        from adjbai.core.design.quick import quick_design

        return quick_design(arms, ends, paired)


@lru_cache(4)
def shared(designs: SubsetDesigns) -> SubsetDesigns:
    """The equal object that is already in use, if there is one."""
    return designs


class SubsetAlgorithm(Algorithm):
    """Works on one copy of each arm: ``rows`` of the arm set in canonical order, at ``points``."""

    solves: float  # the designs that one trial looks up, roughly

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        first_copies = np.unique(self.arm_set.graph.representative)
        self.rows = first_copies[canonical_order(self.arm_set.arms[first_copies])]
        self.points = whiten(self.arm_set.arms[self.rows]).coordinates
        self.subsets = shared(SubsetDesigns(self.points, fingerprint(self.points)))

    def all_arms(self, trials: int) -> Bools:
        return np.ones((trials, len(self.rows)), bool)

    def nanoseconds(self) -> float:
        arms, rank = self.points.shape
        solve = 3e4 + 100 * arms * rank + arms**2 + min(arms, rank**2) ** 3 / 5
        solve *= 1 if arms in QUICK_ARMS else 10
        missed = _MISSES_PER_ARM ** min(arms - _UNCACHED_ARMS, 0)
        return self.solves * (500 + 30 * arms + missed * solve)
