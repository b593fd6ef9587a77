"""The products of Adjacent-P1 in which each trial has its own small matrices.

NumPy would spend far longer on calling BLAS for each of them than on the arithmetic. The ``edges`` are
(trial, rank, rival), and lead from each rival to the trial's leader.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.compiled.jit import inlined, vectorised


def _multiply(matrix: Floats, edges: Floats, products: Floats, variances: Floats) -> None:
    """Writes M·y and yᵀM·y for each of one trial's edges y."""
    variances[:] = 0.0
    for i in range(len(edges)):
        products[i] = 0.0
        for j in range(len(edges)):
            for rival in range(len(variances)):
                products[i, rival] += matrix[i, j] * edges[j, rival]
        for rival in range(len(variances)):
            variances[rival] += products[i, rival] * edges[i, rival]


inlined(_multiply, allocates=False)


@vectorised
def edges_over_gaps(
    vertices: Floats, leaders: Ints, rivals: Ints, thetas: Floats, covariances: Floats, caution: float
) -> Floats:
    """The edges, each divided by its estimated gap plus ``caution`` standard errors."""
    rank, width = vertices.shape[1], rivals.shape[1]
    edges, products, variances = (
        np.empty((len(leaders), rank, width)),
        np.empty((rank, width)),
        np.empty(width),
    )
    for trial, leader in enumerate(leaders):
        for i in range(rank):
            for rival in range(width):
                edges[trial, i, rival] = vertices[leader, i] - vertices[rivals[trial, rival], i]
        _multiply(covariances[trial], edges[trial], products, variances)
        for rival in range(width):
            gap = 0.0
            for i in range(rank):
                gap += thetas[trial, i] * edges[trial, i, rival]
            factor = 1 / (max(gap, 0.0) + caution * math.sqrt(variances[rival]))
            for i in range(rank):
                edges[trial, i, rival] *= factor
    return edges


@vectorised
def update_duals(inverses: Floats, edges: Floats, duals: Floats) -> Floats:
    """Multiplies each edge's dual by its variance yᵀA⁻¹y, and returns each trial's Σ dual·(A⁻¹y)(A⁻¹y)ᵀ."""
    _, rank, width = edges.shape
    sums, solved, variances = np.empty(inverses.shape), np.empty((rank, width)), np.empty(width)
    for trial in range(len(edges)):
        _multiply(inverses[trial], edges[trial], solved, variances)
        total = 0.0
        for rival in range(width):
            total += duals[trial, rival] * variances[rival]
        for rival in range(width):
            duals[trial, rival] *= variances[rival] / total
        for i in range(rank):
            for j in range(i + 1):
                entry = 0.0
                for rival in range(width):
                    entry += duals[trial, rival] * solved[i, rival] * solved[j, rival]
                sums[trial, i, j] = sums[trial, j, i] = entry
    return sums
