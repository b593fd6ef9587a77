"""Inverses of many small positive definite matrices."""

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.compiled.jit import vectorised

_AT_ONCE = 32  # this many matrices are processed side by side, so that they fit in the processor's cache


@vectorised
def invert_each(matrices: Floats) -> Floats:
    """Replaces each matrix by its inverse, using the sweep operator on its upper triangle.

    The innermost loops run across matrices, so that they can use vector instructions.
    """
    rank = matrices.shape[1]
    for first in range(0, len(matrices), _AT_ONCE):
        batch = matrices[first : first + _AT_ONCE]
        count = len(batch)
        swept, column, scale = np.empty((rank, rank, count)), np.empty((rank, count)), np.empty(count)
        for i in range(rank):
            for j in range(i, rank):
                for one in range(count):
                    swept[i, j, one] = batch[one, i, j]
        for pivot in range(rank):
            for one in range(count):
                scale[one] = 1 / swept[pivot, pivot, one]
            # With the pivot's row cleared, and −1 in its place in the column, one update does every entry.
            for i in range(rank):
                entries = swept[min(i, pivot), max(i, pivot)]
                for one in range(count):
                    column[i, one], entries[one] = -1.0 if i == pivot else entries[one], 0.0
            for i in range(rank):
                for j in range(i, rank):
                    for one in range(count):
                        swept[i, j, one] -= column[i, one] * column[j, one] * scale[one]
        for i in range(rank):
            for j in range(i, rank):
                for one in range(count):
                    batch[one, i, j] = batch[one, j, i] = -swept[i, j, one]
    return matrices
