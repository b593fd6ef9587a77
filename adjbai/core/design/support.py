"""Carathéodory's reduction: the same A(w) from at most r(r+1)/2 + 1 arms."""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats
from adjbai.core.design.variance import inverse_root


def matrix_entries(rank: int) -> int:
    """The free entries of a symmetric matrix, and so the most arms that an optimal design needs."""
    return rank * (rank + 1) // 2


def reduce_support(coordinates: Floats, weights: Floats) -> Floats:
    """Weights with the same sum and the same A, on arms whose matrices xxᵀ are affinely independent."""
    support = np.flatnonzero(weights)
    points = coordinates[support] @ inverse_root(coordinates, weights)
    count, rank = points.shape
    entries = matrix_entries(rank)
    if count <= entries:
        gram = (points @ points.T) ** 2
        factor, failed = lapack.dpotrf(gram)
        if not failed and (factor.diagonal() ** 2 > 1e-10 * gram.diagonal()).all():
            return weights
    random = np.random.default_rng(0)
    if entries <= 2 * count:
        rows, columns = np.triu_indices(rank)
        moments = points[:, rows] * points[:, columns]
    else:
        # Generic quadratic forms, more of them than arms, have the same dependencies as all the entries.
        moments = (points @ random.normal(size=(rank, 2 * count))) ** 2 / rank
    system = np.vstack([moments.T, np.ones(count)])

    from scipy.optimize import nnls  # slow to import, and seldom reached

    # NNLS is greedy, and would end on ever smaller weights if uneven scales did not blur its choices.
    scales = random.lognormal(size=count)
    reduced = np.zeros_like(weights)
    reduced[support] = scales * nnls(system * scales, system @ weights[support], maxiter=50 * count)[0]
    return reduced
