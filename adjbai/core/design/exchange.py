"""Improves a small allocation by moving single pulls between arms."""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.directions import Listed


def exchange(arms: Floats, weights: Floats, counts: Ints, directions: Listed) -> Ints:
    rank, budget = arms.shape[1], counts.sum()
    if directions.worst(arms, counts) < np.inf or budget < rank:
        return counts
    counts = np.zeros_like(counts)
    counts[lapack.dgeqp3(arms.T * np.sqrt(weights + 1e-9))[1][:rank] - 1] = 1
    for _ in range(budget - rank):
        counts[(budget * weights - counts).argmax()] += 1
    return counts
