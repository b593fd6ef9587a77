"""Solves a design problem of any size, and proves a lower bound that certifies the result.

The interior point method runs on small "working sets" of arms and directions. Its "duals" are a distribution
on the directions, which is positive only on those of greatest variance. An arm's "gain" is how fast more
weight on it lowers the variances, averaged with the duals. At the optimum, only arms of greatest gain have
weight.
"""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design import interior_point
from adjbai.core.design.directions import Listed
from adjbai.core.design.support import matrix_entries, reduce_support, without_small_weights
from adjbai.core.design.variance import inverse_root, root_and_kernel, spanning_arms, squared_norms
from adjbai.core.errors import InputError

CERTIFIED_GAP = 1e-6  # every design's value is proved to be within this share of the optimum
TARGET = 1e-9  # the solver aims for this smaller gap, so that ties between directions can be recognised
_ROUGH = 3e-7  # the gap of a second solve, for when the first proves too little
PRICE_OF_SPARSITY = 1e-8  # how far dropping small weights may raise the value
CUTOFFS = (1e-4, 1e-6, 1e-8, 1e-11, 0)  # weights below these shares of the largest are tried in turn as small
_MOST_SYMMETRIC = 5_000  # with more arms, a search is quicker than reducing equal weights to few arms
_BINDING = 1e-4  # a share of the largest dual; those that should be zero are far below it


class Proof(NamedTuple):
    """Why no design has a worst variance below ``bound``."""

    bound: float
    gains: Floats  # one for each arm
    binding: Floats  # A⁻¹y, scaled, for each direction y that has a positive dual


NO_PROOF = Proof(0.0, np.empty(0), np.empty((0, 0)))


def stronger(first: Proof, second: Proof) -> Proof:
    return second if second.bound > first.bound else first


class Solution(NamedTuple):
    weights: Floats
    value: float
    proof: Proof
    working: Ints  # the numbers of the directions that the search ended with


def equal_weights(arms: Floats, directions: Listed) -> Solution:
    """Equal weights on whitened arms, with a bound that proves them optimal if the set is symmetric."""
    count, rank = arms.shape
    root = np.sqrt(count) * np.eye(rank)
    numbers, variances = directions.scan(root, root[:, :0])
    value = float(variances.max())
    if not 1e-200 < value < 1e200:
        raise InputError("the directions are too short or too long beside the arms for floating point")
    floor, points = value * (1 - TARGET / 10), arms @ root
    proof = NO_PROOF
    if np.count_nonzero(variances >= floor) > 1:
        gains = np.vecdot(points @ (directions.mean_square(root, floor) / floor), points)
        proof = proof._replace(bound=float(floor / gains.max()))
    working = numbers[shortlist(variances, 1e-24 * value, 3 * _growth(rank))]
    return Solution(np.full(count, 1 / count), value, proof, working)


def is_solved(solution: Solution) -> bool:
    return solution.proof.bound >= solution.value * (1 - TARGET)


def sparse_solution(arms: Floats, directions: Listed, equal: Solution) -> Solution:
    """An optimal design on few arms, given the result of ``equal_weights``."""
    is_start = is_solved(equal) and len(arms) <= _MOST_SYMMETRIC
    found = equal if is_start else _search(arms, directions, equal.working)
    for cutoff in CUTOFFS:
        weights, value = _sparsen(arms, directions, found, cutoff)
        if value <= found.value * (1 + PRICE_OF_SPARSITY):
            break
    return found._replace(weights=weights, value=value)


def _sparsen(arms: Floats, directions: Listed, found: Solution, cutoff: float) -> tuple[Floats, float]:
    """Reduces the support and drops weights below ``cutoff``. If that raises the value, it solves again."""
    weights, value, _, working = found
    ceiling = value * (1 + PRICE_OF_SPARSITY)
    sparse = without_small_weights(reduce_support(arms, without_small_weights(weights, cutoff)), cutoff)
    while True:
        sparse_value = directions.worst(arms, sparse)
        if not ceiling < sparse_value < value * 1.1:
            return sparse, sparse_value
        support = np.flatnonzero(sparse)
        sparse[support], sparse_value, _, working = _search(arms[support], directions, working, ceiling)
        if sparse[support].min() > cutoff * sparse.max() or sparse_value > ceiling:
            return sparse, sparse_value
        sparse = without_small_weights(sparse, cutoff)


def _search(arms: Floats, directions: Listed, working: Ints, ceiling: float | None = None) -> Solution:
    """Solves on working sets, and adds the arms and directions that would improve the solution.

    It stops when there are none. With a ``ceiling``, the arms are a known support, and the search gives up
    once the optimum proves to be higher.
    """
    basis = inverse_root(arms, np.ones(len(arms)))
    points = arms @ basis
    growth = _growth(basis.shape[1])
    entries = matrix_entries(basis.shape[1])
    spanning = candidates = np.arange(len(arms))
    if ceiling is None and len(arms) > 2 * growth:
        spanning = spanning_arms(points, basis.shape[1])
        candidates = np.union1d(spanning, shortlist(squared_norms(points), -1, 2 * growth))
    whole = len(candidates) == len(arms) and directions.count <= 3 * growth
    tolerance = 1e-2 if ceiling is None and not whole else TARGET
    dropped_arms, dropped = spanning, working[:0]
    best, value, proof = np.zeros(len(arms)), np.inf, NO_PROOF
    for _ in range(200):
        vectors = directions.vectors(working)
        found = interior_point.solve(points[candidates], vectors @ basis, tolerance / 2)
        weights = np.zeros(len(arms))
        weights[candidates] = found.weights
        root, kernel = root_and_kernel(arms, weights)
        numbers, variances = directions.scan(root, kernel)
        latest = proof_from(arms, vectors, root, found.duals)
        proof, gains = stronger(proof, latest), latest.gains
        if variances.max() < value:
            best, value = weights, float(variances.max())
        gap = 1 - proof.bound / value
        if gap <= TARGET or proof.bound > (ceiling or np.inf):
            break
        above = 1 + TARGET / 4
        best_gain, worst_variance = gains[candidates].max(), squared_norms(vectors @ root).max()
        new_arms = shortlist(gains, best_gain * above, max(growth, min(entries, len(candidates)) // 2))
        new = numbers[shortlist(variances, worst_variance * above, max(growth, len(working) // 2))]
        if tolerance == TARGET and not len(new_arms) + len(new):
            if gap > _ROUGH:
                # If the optimal A is singular, the smallest weights are mostly rounding error and spoil the
                # bound. A rougher solution has no weights that small.
                rough = interior_point.solve(points[candidates], vectors @ basis, _ROUGH)
                root = inverse_root(arms[candidates], rough.weights)
                proof = stronger(proof, proof_from(arms, vectors, root, rough.duals))
            break
        capacity = growth + 2 * entries
        candidates, dropped_arms = _renew(
            candidates, found.weights, tolerance, capacity, new_arms, dropped_arms
        )
        working, dropped = _renew(working, found.duals, tolerance, len(working), new, dropped)
        settled = len(new_arms) + len(new) <= growth // 8 or gap < 1e-4
        tolerance = TARGET if settled else min(tolerance, gap / 100)
    return Solution(best, value, proof, working)


def proof_from(arms: Floats, vectors: Floats, root: Floats, duals: Floats) -> Proof:
    """Computes each arm's gain, here as how fast it raises the duals' mean of the precisions 1/yᵀA⁻¹y.

    Precisions are concave and homogeneous in the weights, so no design's least precision exceeds the largest
    gain. Its inverse is therefore a lower bound on the optimum, whatever the weights and duals.
    """
    points, mapped = arms @ root, vectors @ root
    scaled = mapped.T / squared_norms(mapped)
    gains = np.vecdot(points @ ((scaled * duals) @ scaled.T), points)
    return Proof(float(1 / gains.max()), gains, scaled.T[duals > _BINDING * duals.max()] @ root.T)


def _growth(rank: int) -> int:
    """The usual number of arms or directions that join a working set. It affects only the speed."""
    return 20 + 5 * rank


def shortlist(scores: Floats, threshold: float, count: int) -> Ints:
    """Up to ``count`` positions of scores above the threshold.

    Half are the highest. Since those may be near-copies of each other, the other half are a sample of the
    rest.
    """
    above = np.flatnonzero(scores > threshold)
    if len(above) <= count:
        return above
    top = count // 2
    ranked = above[np.argpartition(-scores[above], top)]
    spread = np.random.default_rng(0).choice(ranked[top:], count - top, replace=False)
    return np.concatenate([ranked[:top], spread])


def _renew(
    members: Ints, shares: Floats, tolerance: float, capacity: int, new: Ints, dropped: Ints
) -> tuple[Ints, Ints]:
    """The next working set, and all that was ever dropped. Nothing is dropped twice, so the search ends."""
    least = max(0.1 * np.sqrt(tolerance) * (shares @ shares), np.sort(shares)[-capacity:][0])
    idle = (shares < least) & ~np.isin(members, dropped)
    return np.union1d(members[~idle], new), np.concatenate([dropped, members[idle]])
