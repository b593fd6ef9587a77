"""The matrix operations of the solver, in NumPy and LAPACK. ``compiled`` gives numba a version of each.

LAPACK is called directly, because the checks in SciPy's usual functions take longer than a small matrix does.
"""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats, Ints


def joined(first: Floats, second: Floats) -> Floats:
    return np.concatenate((first, second))


def product(first: Floats, second: Floats) -> Floats:
    return np.dot(first, second)


def row_combination(factors: Floats, rows: Floats) -> Floats:
    """The sum of the rows, each times its factor."""
    return np.dot(factors, rows)


def row_products(rows: Floats, vector: Floats) -> Floats:
    """The inner product of each row with the vector."""
    return np.dot(rows, vector)


def scaled_rows(rows: Floats, factors: Floats | Ints) -> Floats:
    return rows * factors[:, None]


def second_moment(rows: Floats, weights: Floats | Ints) -> Floats:
    """Σ w·xxᵀ over the rows x."""
    return product(rows.T, scaled_rows(rows, weights))


def multiply_entries(matrix: Floats, factors: Floats) -> None:
    matrix *= factors


def add_entries(matrix: Floats, terms: Floats) -> None:
    matrix += terms


def raise_diagonal(matrix: Floats, terms: Floats, factor: float) -> None:
    """Adds the terms to the diagonal, and then multiplies it by the factor."""
    diagonal = matrix.ravel()[:: len(matrix) + 1]
    diagonal += terms
    diagonal *= factor


def cholesky(matrix: Floats) -> tuple[Floats, bool]:
    """The upper triangle U with UᵀU = matrix, and whether there is none. It may overwrite the matrix."""
    return lapack.dpotrf(matrix.T, overwrite_a=1)


def cholesky_solve(factor: Floats, right: Floats) -> Floats:
    """The solution v of UᵀUv = right, where U is the factor."""
    return lapack.dpotrs(factor, right)[0]


def invert_triangle(factor: Floats) -> Floats:
    return lapack.dtrtri(factor)[0]


def ridged_root(arms: Floats, weights: Floats | Ints, ridge: float) -> tuple[Floats, bool]:
    """An upper triangle W with WWᵀ = (A(w) + ridge·I)⁻¹, and whether that matrix is singular.

    With a small positive ridge, a direction that A cannot estimate gets a huge but finite variance.
    """
    matrix = second_moment(arms, weights)
    if ridge:
        matrix += ridge * np.eye(len(matrix))
    factor, failed = cholesky(matrix)
    return invert_triangle(factor), failed
