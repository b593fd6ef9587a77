"""Carathéodory's reduction: the same A(w) from at most r(r+1)/2 + 1 arms."""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats
from adjbai.core.design.variance import inverse_root, squared_norms

_FEW_ARMS = 100
_MANY_ENTRIES = 500


def matrix_entries(rank: int) -> int:
    """The free entries of a symmetric matrix, and so the most arms that an optimal design needs."""
    return rank * (rank + 1) // 2


def reduce_support(coordinates: Floats, weights: Floats) -> Floats:
    """Weights with the same sum and the same A, on at most ``matrix_entries`` + 1 arms."""
    support = np.flatnonzero(weights)
    points = coordinates[support] @ inverse_root(coordinates, weights)
    count, rank = points.shape
    # A support within the limit is reduced further only where that is quick: a few copies of arms, say.
    if count <= matrix_entries(rank) and (count > _FEW_ARMS or _independent(points)):
        return weights
    reduced, random = np.zeros_like(weights), np.random.default_rng(0)
    if matrix_entries(rank) > _MANY_ENTRIES:
        sample = random.choice(count, min(count, matrix_entries(rank)), replace=False)
        if (even := _even_weights(points[sample])) is not None:
            reduced[support[sample]] = even
            return reduced
    rows, columns = np.triu_indices(rank)
    system = np.vstack([(points[:, rows] * points[:, columns]).T, np.ones(count)])

    from scipy.optimize import nnls  # slow to import, and seldom reached

    # NNLS is greedy, and would end on ever smaller weights if uneven scales did not blur its choices.
    scales = random.lognormal(size=count)
    reduced[support] = scales * nnls(system * scales, system @ weights[support], maxiter=50 * count)[0]
    return reduced


def _even_weights(points: Floats) -> Floats | None:
    """The least-norm weights with A = I, if they are a design.

    A factorial's matrices xxᵀ span far fewer dimensions than they have entries, so a sample of its arms has
    room to spare. This takes a second where NNLS would take a minute.
    """
    gram = (points @ points.T) ** 2
    gram.flat[:: len(gram) + 1] *= 1 + 1e-11
    _, weights, failed = lapack.dposv(gram.T, squared_norms(points), overwrite_a=1)
    error = np.abs((points.T * weights) @ points - np.eye(points.shape[1])).max() + abs(weights.sum() - 1)
    return weights if not failed and error < 1e-9 and weights.min() > 1e-4 * weights.max() else None


def _independent(points: Floats) -> bool:
    """Whether the matrices xxᵀ clearly are, by their inner products."""
    gram = (points @ points.T) ** 2
    factor, failed = lapack.dpotrf(gram)
    return not failed and bool((factor.diagonal() ** 2 > 1e-10 * gram.diagonal()).all())
