"""Turns a design's weights into whole numbers of pulls."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, Ints, as_budget, as_finite
from adjbai.core.design.canonical import canonical_order, reordered
from adjbai.core.design.directions import Directions, Listed, in_span
from adjbai.core.design.exchange import exchange
from adjbai.core.design.span import whiten
from adjbai.core.design.support import priority_sample, thinned
from adjbai.core.errors import InfeasibleError, InputError

GUARANTEED_RATIO = 2.0  # Eq. 36 promises that rounding raises the worst variance by at most this factor
_NEAR_ENOUGH = 1.02  # an optimal design's ratio is at least 1, so a search could gain little below this


@dataclass(frozen=True)
class Allocation:
    """Pulls per arm, and their worst variance as a multiple of the unrounded design's (Eq. 36)."""

    counts: Ints
    ratio: float


def round_design(weights: ArrayLike, T: int) -> Ints:
    """Pukelsheim's efficient rounding: pulls per arm that sum to T and maximise the least n_x / λ_x.

    With fewer rounds than weighted arms, a sample of them that favours the heavy ones gets one pull each.

    >>> adjbai.round_design([0.5, 0.3, 0.2], 7)
    array([3, 2, 2])
    """
    budget = as_budget(T)
    weights = as_finite(weights, "weights")
    if weights.ndim != 1 or not weights.any() or weights.min() < 0:
        raise InputError("weights must be a list of numbers, none negative and at least one positive")
    weights = weights / weights.max()
    earns_a_pull = budget * weights >= weights.sum() / 2
    pool = weights * earns_a_pull if np.count_nonzero(earns_a_pull) >= budget else weights
    # Simply taking the heaviest of many nearly equal weights would pick arms from one side of the set.
    support = np.flatnonzero(priority_sample(pool, budget))
    support = support[np.argsort(-weights[support], kind="stable")]
    shares = weights[support] / weights[support].sum()
    counts = np.zeros(len(weights), dtype=np.int64)
    counts[support] = _apportion(shares, budget)
    return counts


def _apportion(shares: Floats, budget: int) -> list[int]:
    """Rounds up, then adds pulls where n/λ is least or removes them where (n − 1)/λ is greatest."""
    pulls, parts = np.ceil((budget - len(shares) / 2) * shares).astype(np.int64).tolist(), shares.tolist()
    missing = budget - sum(pulls)

    def priority(arm: int) -> tuple[float, int]:
        return (pulls[arm] if missing > 0 else 1 - pulls[arm]) / parts[arm], arm

    queue = sorted(map(priority, np.flatnonzero(shares).tolist()))
    for _ in range(abs(missing)):
        arm = queue[0][1]
        pulls[arm] += 1 if missing > 0 else -1
        heapq.heapreplace(queue, priority(arm))
    return pulls


def needs_no_check(weights: Floats, T: int, rank: int) -> bool:
    """Whether ``allocate`` is sure to keep efficient rounding, whose ratio for p weights is ≤ T/(T − p)."""
    return max(rank**2, 2 * int(np.count_nonzero(weights))) <= T


def allocate(arms: Floats, weights: Floats, T: int, directions: Directions) -> Allocation:
    """T pulls that estimate every direction nearly as well as the weights do.

    This is efficient rounding, as in Algorithm 1, wherever T is at least d² and the number of weighted arms
    and the result meets Eq. 36. Elsewhere the same A is first put on fewer arms, and if that is not enough,
    single pulls move between arms. The order of the rows plays no part.
    """
    order = canonical_order(arms)
    span = whiten(arms[order])
    found = _allocate(span.coordinates, weights[order], T, in_span(reordered(directions, order), span))
    return Allocation(found.counts[np.argsort(order)], found.ratio)


def _allocate(points: Floats, weights: Floats, T: int, targets: Listed) -> Allocation:
    counts, rank = round_design(weights, T), points.shape[1]
    weights = weights / weights.sum()
    ideal = targets.worst(points, weights)
    if ideal == np.inf:
        raise InfeasibleError("the arms that have weight cannot estimate every direction")

    def checked(counts: Ints) -> Allocation:
        return Allocation(counts, T * targets.worst(points, counts) / ideal)

    found = checked(counts)
    good_enough = GUARANTEED_RATIO if rank**2 <= T else _NEAR_ENOUGH
    if np.count_nonzero(weights) > T or found.ratio > good_enough:
        # Efficient rounding of p weights has a ratio of at most T/(T − p), which is 2 for p = T/2.
        weights = thinned(points, weights, T // 2)
        found = min(found, checked(round_design(weights, T)), key=lambda one: one.ratio)
    if found.ratio > good_enough:
        found = checked(exchange(points, weights, found.counts, targets))
    if found.ratio == np.inf:
        raise InfeasibleError(
            f"T = {T} is too small: no allocation of so few pulls was found that estimates every direction "
            f"(the arms span {rank} dimensions, and that many pulls always suffice)"
        )
    return found
