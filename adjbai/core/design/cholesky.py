"""Cholesky factors from LAPACK, without the checks that make SciPy's wrappers slow on small matrices."""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats, Ints


def cholesky(matrix: Floats) -> tuple[Floats, int]:
    """Returns the upper factor, and whether it failed. It may overwrite the matrix."""
    return lapack.dpotrf(matrix, overwrite_a=1)


def cholesky_solve(factor: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(factor, right)[0]


def invert_triangle(factor: Floats) -> Floats:
    return lapack.dtrtri(factor)[0]


def ridged_root(arms: Floats, weights: Floats | Ints, ridge: float) -> Floats:
    """W with WWᵀ = (A(w) + ridge·I)⁻¹. A direction that A cannot estimate gets a huge, finite variance."""
    factor, failed = cholesky(np.dot(arms.T * weights, arms) + ridge * np.eye(arms.shape[1]))
    assert not failed
    return invert_triangle(factor)
