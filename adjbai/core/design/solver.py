"""Solves a design problem of any size through working sets of arms and directions, and certifies it."""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design import interior_point
from adjbai.core.design.directions import Listed
from adjbai.core.design.support import matrix_entries, reduce_support
from adjbai.core.design.variance import root_and_kernel, spanning_arms, squared_norms
from adjbai.core.errors import InputError

TARGET = 1e-9  # the relative gap to aim for, which keeps ties between directions sharp
_ROUGH = 3e-7
_PRICE_OF_SPARSITY = 1e-8  # how far dropping small weights may raise the value
_MOST_SYMMETRIC = 5_000  # arms; reducing equal weights on more takes longer than the search


def minimise_worst_variance(arms: Floats, directions: Listed) -> tuple[Floats, float, float]:
    """Weights of small support on whitened arms, their worst variance, and a lower bound on the optimum."""
    count, rank = arms.shape
    weights, root = np.full(count, 1 / count), np.sqrt(count) * np.eye(rank)
    numbers, variances = directions.scan(root, root[:, :0])
    value = variances.max()
    if not 1e-200 < value < 1e200:
        raise InputError("the directions are too short or too long beside the arms for floating point")
    working = numbers[shortlist(variances, 1e-24 * value, 3 * _batch(rank))]
    # Equal weights are optimal on symmetric sets, and equal duals on the worst directions then prove it.
    floor, bound = value * (1 - TARGET / 10), 0.0
    if np.count_nonzero(variances >= floor) > 1 and count <= _MOST_SYMMETRIC:
        points = arms @ root
        bound = floor / np.vecdot(points @ (directions.mean_square(root, floor) / floor), points).max()
    if bound < value * (1 - TARGET):
        weights, value, bound, working = _search(arms, directions, working)

    for dust in (1e-4, 1e-6, 1e-8, 1e-11, 0):
        sparse, sparse_value = _sparsen(arms, directions, working, weights, value, dust)
        if sparse_value <= value * (1 + _PRICE_OF_SPARSITY):
            break
    return sparse, sparse_value, bound


def _sparsen(
    arms: Floats, directions: Listed, working: Ints, weights: Floats, value: float, dust: float
) -> tuple[Floats, float]:
    """Reduces the support and drops weights under ``dust``, solving again on the rest where that costs."""

    def swept(weights: Floats) -> Floats:
        kept = np.where(weights > dust * weights.max(), weights, 0)
        return kept / kept.sum()

    ceiling = value * (1 + _PRICE_OF_SPARSITY)
    sparse = swept(reduce_support(arms, swept(weights)))
    while True:
        sparse_value = directions.worst(arms, sparse)
        if not ceiling < sparse_value < value * 1.1:
            return sparse, sparse_value
        support = np.flatnonzero(sparse)
        sparse[support], sparse_value, _, working = _search(arms[support], directions, working, ceiling)
        if sparse[support].min() > dust * sparse.max() or sparse_value > ceiling:
            return sparse, sparse_value
        sparse = swept(sparse)


def _search(
    arms: Floats, directions: Listed, working: Ints, ceiling: float | None = None
) -> tuple[Floats, float, float, Ints]:
    """Solves on working sets, and adds the arms and directions that the solution neglects, until none is.

    Returns the weights, their value, the lower bound and the last working directions. With a ``ceiling``, the
    arms are a known support, and the search gives up once the optimum proves to be higher.
    """
    basis = root_and_kernel(arms, np.ones(len(arms)))[0]
    points = arms @ basis
    batch = _batch(basis.shape[1])
    entries = matrix_entries(basis.shape[1])
    spanning = candidates = np.arange(len(arms))
    if ceiling is None and len(arms) > 2 * batch:
        spanning = spanning_arms(points, basis.shape[1])
        candidates = np.union1d(spanning, shortlist(squared_norms(points), -1, 2 * batch))
    whole = len(candidates) == len(arms) and directions.count <= 3 * batch
    tolerance = 1e-2 if ceiling is None and not whole else TARGET
    dropped_arms, dropped = spanning, working[:0]
    best, value, bound = np.zeros(len(arms)), np.inf, 0.0
    for _ in range(200):
        vectors = directions.vectors(working)
        found = interior_point.solve(points[candidates], vectors @ basis, tolerance / 2)
        weights = np.zeros(len(arms))
        weights[candidates] = found.weights
        root, kernel = root_and_kernel(arms, weights)
        numbers, variances = directions.scan(root, kernel)
        vectors = vectors @ root
        gains = _gains(arms @ root, vectors, found.duals)
        bound = max(bound, 1 / gains.max())
        if variances.max() < value:
            best, value = weights, float(variances.max())
        gap = 1 - bound / value
        if gap <= TARGET or bound > (ceiling or np.inf):
            break
        above = 1 + TARGET / 4
        new_arms = shortlist(
            gains, gains[candidates].max() * above, max(batch, min(entries, len(candidates)) // 2)
        )
        new = numbers[
            shortlist(variances, squared_norms(vectors).max() * above, max(batch, len(working) // 2))
        ]
        if tolerance == TARGET and not len(new_arms) + len(new):
            if gap > _ROUGH:
                # At a singular optimum the smallest weights carry no digits, and spoil the bound. Those of a
                # rougher solution do not.
                rough = interior_point.solve(points[candidates], directions.vectors(working) @ basis, _ROUGH)
                root = root_and_kernel(arms[candidates], rough.weights)[0]
                gains = _gains(arms @ root, directions.vectors(working) @ root, rough.duals)
                bound = max(bound, 1 / gains.max())
            break
        room = batch + 2 * entries
        candidates, dropped_arms = _renew(candidates, found.weights, tolerance, room, new_arms, dropped_arms)
        working, dropped = _renew(working, found.duals, tolerance, len(working), new, dropped)
        settled = len(new_arms) + len(new) <= batch // 8 or gap < 1e-4
        tolerance = TARGET if settled else min(tolerance, gap / 100)
    return best, value, float(bound), working


def _gains(arms: Floats, vectors: Floats, duals: Floats) -> Floats:
    """How fast each arm raises the duals' mean of the precisions 1/‖y‖², in coordinates where A = I.

    Precisions are concave and homogeneous in the weights, so no design's least precision exceeds the largest
    gain: its inverse is a lower bound on the optimum, whatever the weights and duals.
    """
    scaled = vectors.T / squared_norms(vectors)
    return np.vecdot(arms @ ((scaled * duals) @ scaled.T), arms)


def _batch(rank: int) -> int:
    return 20 + 5 * rank


def shortlist(scores: Floats, threshold: float, count: int) -> Ints:
    """Up to ``count`` places above the threshold: the highest, and a spread, as those may be near-copies."""
    above = np.flatnonzero(scores > threshold)
    if len(above) <= count:
        return above
    top = count // 2
    ranked = above[np.argpartition(-scores[above], top)]
    spread = np.random.default_rng(0).choice(ranked[top:], count - top, replace=False)
    return np.concatenate([ranked[:top], spread])


def _renew(
    members: Ints, shares: Floats, tolerance: float, room: int, new: Ints, dropped: Ints
) -> tuple[Ints, Ints]:
    """The next working set, and all that was ever dropped. Nothing is dropped twice, so the search ends."""
    least = max(0.1 * np.sqrt(tolerance) * (shares @ shares), np.sort(shares)[-room:][0])
    idle = (shares < least) & ~np.isin(members, dropped)
    return np.union1d(members[~idle], new), np.concatenate([dropped, members[idle]])
