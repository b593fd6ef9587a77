"""Solves a design problem of any size through working sets of arms and directions, and certifies it."""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design import interior_point
from adjbai.core.design.directions import Listed
from adjbai.core.design.support import reduce_support
from adjbai.core.design.variance import root_and_kernel, squared_norms

_TARGET = 1e-10
_ACCEPTED = 1e-8


def minimise_worst_variance(arms: Floats, directions: Listed) -> tuple[Floats, float, float]:
    """Weights of small support on whitened arms, their worst variance, and a lower bound on the optimum."""
    weights, bound = _solve(arms, directions)
    dense = directions.worst(arms, weights)
    for dust in (1e-4, 1e-6, 1e-8, 1e-10, 0):
        sparse = np.where(weights > dust * weights.max(), weights, 0)
        sparse /= sparse.sum()
        value = directions.worst(arms, sparse)
        if dense * (1 + _ACCEPTED) < value < dense * 1.1:
            kept = np.flatnonzero(sparse)
            sparse[kept] = _solve(arms[kept], directions)[0]
            sparse[sparse < 1e-9] = 0
            sparse /= sparse.sum()
            value = directions.worst(arms, sparse)
        if value <= dense * (1 + _ACCEPTED):
            break
    weights = reduce_support(arms, sparse)
    return weights, directions.worst(arms, weights), bound


def _solve(arms: Floats, directions: Listed) -> tuple[Floats, float]:
    weights = np.full(len(arms), 1 / len(arms))
    basis, kernel = root_and_kernel(arms, weights)
    numbers, variances = directions.scan(basis, kernel)
    rank = basis.shape[1]
    batch = 40 + 6 * rank
    points = arms @ basis
    spanning = lapack.dgeqp3(points.T)[1][:rank] - 1
    working_arms = np.union1d(spanning, _select(squared_norms(points), -1, 2 * batch))
    working = numbers[_select(variances, 1e-24 * variances.max(), 2 * batch)]
    whole = len(working_arms) == len(arms) and len(numbers) == directions.count <= 2 * batch
    tolerance = _TARGET if whole else 1e-2
    best, value, bound = weights, variances.max(), 0.0
    for _ in range(200):
        vectors = directions.vectors(working)
        found = interior_point.solve(points[working_arms], vectors @ basis, tolerance)
        weights = np.zeros(len(arms))
        weights[working_arms] = found.weights
        root, kernel = root_and_kernel(arms, weights)
        numbers, variances = directions.scan(root, kernel)
        vectors = vectors @ root
        moment = (vectors.T * (found.duals / squared_norms(vectors) ** 2)) @ vectors
        whitened = arms @ root
        gains = np.einsum("ij,ij->i", whitened @ moment, whitened)
        bound = max(bound, 1 / gains.max())
        if variances.max() < value:
            best, value = weights, variances.max()
        gap = 1 - bound / value
        new_arms = _select(gains, gains[working_arms].max() * (1 + _TARGET), batch)
        new = numbers[_select(variances, squared_norms(vectors).max() * (1 + _TARGET), batch)]
        if gap <= 10 * _TARGET or (tolerance == _TARGET and not len(new_arms) + len(new)):
            break
        working_arms, working = np.union1d(working_arms, new_arms), np.union1d(working, new)
        tolerance = max(_TARGET, min(tolerance, gap / 100)) if len(new_arms) + len(new) else _TARGET
    return best, bound


def _select(scores: Floats, threshold: float, count: int) -> Ints:
    """Up to ``count`` places above the threshold: the highest, and a spread, as those may be near-copies."""
    above = np.flatnonzero(scores > threshold)
    if len(above) <= count:
        return above
    ranked = above[np.argsort(-scores[above], kind="stable")]
    top = 3 * count // 4
    return np.concatenate([ranked[:top], ranked[top :: -(-(len(ranked) - top) // (count - top))]])
