"""Turns a design's weights into whole numbers of pulls."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Bools, Floats, Ints, as_budget, as_finite
from adjbai.core.design.canonical import canonical_order, reordered
from adjbai.core.design.directions import Directions, Listed, in_span
from adjbai.core.design.exchange import exchange
from adjbai.core.design.span import whiten
from adjbai.core.design.support import priority_sample, thinned
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.limits import MAX_BUDGET, require_at_most

GUARANTEED_RATIO = 2.0  # Eq. 36 promises that rounding raises the worst variance by at most this factor
_NEAR_ENOUGH = 1.02  # an optimal design's ratio is at least 1, so a search could gain little below this


@dataclass(frozen=True)
class Allocation:
    """Pulls per arm, and their worst variance as a multiple of the unrounded design's (Eq. 36)."""

    counts: Ints
    ratio: float


def round_design(weights: ArrayLike, T: int | ArrayLike) -> Ints:
    """Pukelsheim's efficient rounding: pulls per arm that sum to T and maximise the least n_x / λ_x.

    ``weights`` is one row or a row for each trial, and need not sum to 1. ``T`` is one number or one for each
    trial, as is ``bandit.remaining``. In that case a trial may have 0 rounds, and then needs no weights.
    With fewer rounds than weighted arms, a sample of them that favours the heavy ones gets one pull each.

    >>> adjbai.round_design([0.5, 0.3, 0.2], 7)
    array([3, 2, 2])
    >>> adjbai.round_design([[0.5, 0.3, 0.2], [1, 0, 1]], [7, 10])
    array([[3, 2, 2],
           [5, 0, 5]])
    """
    budgets, given = _as_budgets(T), as_finite(weights, "weights")
    if given.ndim not in (1, 2) or not given.shape[-1]:
        raise InputError(
            f"weights must be a list of numbers, or one for each trial, not of shape {given.shape}"
        )
    if given.ndim == 2 and budgets.ndim == 1 and len(budgets) != len(given):
        raise InputError(f"there are {len(given)} rows of weights, but {len(budgets)} values of T")
    heaviest = given.max(axis=-1, keepdims=True)
    if given.min(initial=0) < 0 or ((heaviest[..., 0] == 0) & (budgets > 0)).any():
        raise InputError("each row of weights must have none negative and at least one positive")
    scaled = given / np.where(heaviest > 0, heaviest, 1)
    if given.ndim == 1 and budgets.ndim == 0:
        return _apportion(scaled[None], budgets[None], _meet_budgets)[0]
    trials = len(given) if given.ndim == 2 else len(budgets)
    if given.ndim == 1:
        scaled = np.tile(scaled, (trials, 1))
    return _apportion(scaled, np.full(trials, budgets), _compiled_meet_budgets())


def _as_budgets(T: int | ArrayLike) -> Ints:
    if not np.iterable(T) or isinstance(T, str):
        return np.array(as_budget(T))
    budgets = as_finite(T, "T")
    if budgets.ndim != 1 or (budgets % 1).any() or (budgets < 0).any():
        raise InputError("T must be a whole number, or a list with one for each trial and none negative")
    require_at_most(int(budgets.max(initial=0)), MAX_BUDGET, "rounds (T)")
    return budgets.astype(np.int64)


def _apportion(weights: Floats, budgets: Ints, meet_budgets: Callable[..., None]) -> Ints:
    """Rounds each row up from a little less than its budget, and then corrects its total.

    The largest weight of a row is 1. The weights of arms that get no pull are set to 0.
    """
    weights[budgets == 0] = 0
    sizes = np.count_nonzero(weights, axis=1)
    for trial in np.flatnonzero(sizes > budgets):
        weights[trial] *= _sampled(weights[trial], budgets[trial])
        sizes[trial] = np.count_nonzero(weights[trial])
    # Summed in sorted order, a total does not depend on the order of the arms even in its last digit.
    falling = -np.sort(-weights, axis=1)
    totals = falling.sum(axis=1, where=falling > 0, keepdims=True)
    shares = weights / np.where(totals > 0, totals, 1)
    counts = np.ceil((budgets - sizes / 2)[:, None] * shares).astype(np.int64)
    meet_budgets(counts, shares, weights, budgets - counts.sum(axis=1))
    return counts


def _sampled(weights: Floats, budget: int) -> Bools:
    """The arms to pull if there are fewer rounds than weighted arms."""
    earns_a_pull = budget * weights >= weights.sum() / 2
    pool = weights * earns_a_pull if np.count_nonzero(earns_a_pull) >= budget else weights
    # Simply taking the heaviest of many nearly equal weights would pick arms from one side of the set.
    return priority_sample(pool, budget) > 0


def _meet_budgets(counts: Ints, shares: Floats, weights: Floats, missing: Ints) -> None:
    """Adds each row's missing pulls where n/λ is least, or removes its excess where (n − 1)/λ is greatest.

    Ties go to the heavier arm, and then to the first.
    """
    for trial in range(len(counts)):
        if missing[trial] == 0:
            continue
        pulls, parts = counts[trial], shares[trial]
        step, offset = (1, 0) if missing[trial] > 0 else (-1, 1)
        queue = [
            ((offset + step * pulls[arm]) / parts[arm], -weights[trial, arm], arm)
            for arm in parts.nonzero()[0]
        ]
        heapq.heapify(queue)
        for _ in range(abs(missing[trial])):
            _, lightness, arm = queue[0]
            pulls[arm] += step
            heapq.heapreplace(queue, ((offset + step * pulls[arm]) / parts[arm], lightness, arm))


@cache
def _compiled_meet_budgets() -> Callable[..., None]:
    """A batch of trials repays loading numba, which one row does not."""
    from adjbai.core.compiled.jit import compiled

    return compiled(_meet_budgets)


def rounded_counts(rounds: Ints | int, weights: Floats, offsets: Floats) -> Ints:
    """For each row, whole numbers near ``rounds`` times its shares. Uniform offsets make them unbiased."""
    cumulative, totals = weights.cumsum(axis=1), np.reshape(rounds, (-1, 1))
    ends = np.floor(totals * (cumulative / cumulative[:, -1:]) + offsets[:, None])
    return np.diff(np.minimum(ends, totals).astype(np.int64), prepend=0)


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
