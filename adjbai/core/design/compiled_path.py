"""The interior point method compiled, with loops in place of the LAPACK calls that numba lacks."""

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design import cholesky, interior_point, variance
from adjbai.core.jit import callable_from_compiled, compiled, stands_for


@stands_for(cholesky.cholesky)
def _cholesky(matrix: Floats) -> tuple[Floats, int]:
    try:
        return np.ascontiguousarray(np.linalg.cholesky(matrix)).T, 0
    except Exception:  # numba cannot catch a narrower class
        return np.zeros(matrix.shape).T, 1


@stands_for(cholesky.cholesky_solve)
def _cholesky_solve(factor: Floats, right: Floats) -> Floats:
    solved = right.copy()
    for row in range(len(solved)):
        rest = solved[row]
        for inner in range(row):
            rest -= factor[inner, row] * solved[inner]
        solved[row] = rest / factor[row, row]
    for row in range(len(solved) - 1, -1, -1):
        solved[row] = known = solved[row] / factor[row, row]
        for inner in range(row):
            solved[inner] -= factor[inner, row] * known
    return solved


@stands_for(cholesky.invert_triangle)
def _invert_triangle(factor: Floats) -> Floats:
    inverse = np.zeros(factor.shape)
    for row in range(len(factor)):
        for column in range(row, len(factor)):
            rest = 1.0 * (row == column)
            for inner in range(column):
                rest -= inverse[row, inner] * factor[inner, column]
            inverse[row, column] = rest / factor[column, column]
    return inverse


@stands_for(variance.squared_norms)
def _squared_norms(rows: Floats) -> Floats:
    norms = np.zeros(len(rows))
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            norms[row] += rows[row, column] ** 2
    return norms


callable_from_compiled(cholesky.ridged_root)
callable_from_compiled(variance.reweighed)
follow_path = compiled(interior_point.follow_path)
