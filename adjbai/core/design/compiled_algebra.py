"""The matrix operations that the compiled design solvers share.

They are loops, since numba takes several times as long to compile NumPy's array expressions and reductions.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.compiled.jit import part_of_caller, vectorised


@vectorised
def filled(length: int, value: float) -> Floats:
    vector = np.empty(length)
    for entry in range(length):
        vector[entry] = value
    return vector


@vectorised
def normalised(shares: Floats) -> Floats:
    """The shares, scaled to sum to 1."""
    total, scaled = 0.0, np.empty(len(shares))
    for entry in range(len(shares)):
        total += shares[entry]
    for entry in range(len(shares)):
        scaled[entry] = shares[entry] / total
    return scaled


@vectorised
def largest(vector: Floats) -> float:
    """The largest of some numbers that are not negative, or 0 if there are none."""
    found = 0.0
    for entry in range(len(vector)):
        found = max(found, vector[entry])
    return found


@part_of_caller
def product(first: Floats, second: Floats) -> Floats:
    """The matrix product. numba compiles ``np.dot`` in a third of the time if it is given the output."""
    return np.dot(first, second, np.empty((len(first), second.shape[1])))


@vectorised
def row_products(first: Floats, second: Floats) -> Floats:
    """The inner product of each row of ``first`` with the same row of ``second``."""
    products = np.empty(len(first))
    for row in range(len(first)):
        total = 0.0
        for column in range(first.shape[1]):
            total += first[row, column] * second[row, column]
        products[row] = total
    return products


@vectorised
def second_moment(rows: Floats, weights: Floats) -> Floats:
    """Σ w·xxᵀ over the rows x."""
    weighed = np.empty(rows.shape)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            weighed[row, column] = weights[row] * rows[row, column]
    return product(rows.T, weighed)


@vectorised
def inverse_root(arms: Floats, weights: Floats, ridge: float) -> tuple[Floats, bool]:
    """An upper triangle W with WWᵀ = (A(w) + ridge·I)⁻¹, and whether that matrix is singular."""
    factor, rank = second_moment(arms, weights), arms.shape[1]
    root = np.empty((rank, rank))
    for row in range(rank):
        # This turns a row of A's lower triangle into that row of its Cholesky factor L.
        factor[row, row] += ridge
        for column in range(row + 1):
            rest = factor[row, column]
            for inner in range(column):
                rest -= factor[row, inner] * factor[column, inner]
            factor[row, column] = rest / factor[column, column] if column < row else math.sqrt(rest)
        if not factor[row, row] > 0:
            return root, True
        # This is the same row of L⁻¹, which is a column of W.
        for column in range(rank):
            rest = 1.0 if row == column else 0.0
            for inner in range(row):
                rest -= factor[row, inner] * root[column, inner]
            root[column, row] = rest / factor[row, row]
    return root, False
