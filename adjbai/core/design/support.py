"""Carathéodory's reduction: the same A(w) from at most r(r+1)/2 + 1 arms."""

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design.variance import inverse_root


def reduce_support(coordinates: Floats, weights: Floats) -> Floats:
    """Weights with the same sum and the same A, on arms whose matrices xxᵀ are affinely independent."""
    support = np.flatnonzero(weights)
    points = coordinates[support] @ inverse_root(coordinates, weights)
    if len(support) == points.shape[1]:
        return weights
    rows, columns = np.triu_indices(points.shape[1])
    moments = np.vstack([(points[:, rows] * points[:, columns]).T, np.ones(len(support))])
    from scipy.optimize import nnls

    reduced = np.zeros_like(weights)
    reduced[support] = nnls(moments, moments @ weights[support], maxiter=50 * len(support))[0]
    reduced[reduced < 1e-13] = 0
    return reduced / reduced.sum()
