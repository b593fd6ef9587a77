"""The interior point method, compiled. Importing this module loads numba.

numba cannot call SciPy's LAPACK, and it is slow with NumPy's broadcasting. So each operation of ``algebra``
has a stand-in here, which compiled code calls in its place.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.compiled.jit import callable_from_compiled, stands_for, vectorised
from adjbai.core.design.solver import algebra, interior_point
from adjbai.core.design.variance import squared_norms

for helper in (algebra.second_moment, *interior_point.HELPERS):
    callable_from_compiled(helper)
follow_path = vectorised(interior_point.follow_path, also_from=[__name__])


@stands_for(algebra.joined)
def _joined(first: Floats, second: Floats) -> Floats:
    both = np.empty(len(first) + len(second))
    for entry in range(len(first)):
        both[entry] = first[entry]
    for entry in range(len(second)):
        both[len(first) + entry] = second[entry]
    return both


@stands_for(algebra.product)
def _product(first: Floats, second: Floats) -> Floats:
    # numba compiles np.dot in a third of the time if it is given the output.
    return np.dot(first, second, np.empty((len(first), second.shape[1])))


@stands_for(algebra.row_combination)
def _row_combination(factors: Floats, rows: Floats) -> Floats:
    total = np.zeros(rows.shape[1])
    for row in range(len(rows)):
        for column in range(len(total)):
            total[column] += factors[row] * rows[row, column]
    return total


@stands_for(algebra.row_products)
def _row_products(rows: Floats, vector: Floats) -> Floats:
    products = np.empty(len(rows))
    for row in range(len(rows)):
        total = 0.0
        for column in range(len(vector)):
            total += rows[row, column] * vector[column]
        products[row] = total
    return products


@stands_for(squared_norms)
def _squared_norms(rows: Floats) -> Floats:
    squares = np.empty(len(rows))
    for row in range(len(rows)):
        total = 0.0
        for column in range(rows.shape[1]):
            total += rows[row, column] ** 2
        squares[row] = total
    return squares


@stands_for(algebra.scaled_rows)
def _scaled_rows(rows: Floats, factors: Floats) -> Floats:
    scaled = np.empty(rows.shape)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            scaled[row, column] = factors[row] * rows[row, column]
    return scaled


@stands_for(algebra.multiply_entries)
def _multiply_entries(matrix: Floats, factors: Floats) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[row, column] *= factors[row, column]


@stands_for(algebra.add_entries)
def _add_entries(matrix: Floats, terms: Floats) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[row, column] += terms[row, column]


@stands_for(algebra.raise_diagonal)
def _raise_diagonal(matrix: Floats, terms: Floats, factor: float) -> None:
    for row in range(len(matrix)):
        matrix[row, row] = (matrix[row, row] + terms[row]) * factor


@stands_for(algebra.cholesky)
def _cholesky(matrix: Floats) -> tuple[Floats, bool]:
    try:
        return np.linalg.cholesky(matrix).T, False  # type: ignore[return-value]  # it keeps the dtype
    except Exception:  # numba cannot catch a narrower class
        return matrix.T, True


@stands_for(algebra.cholesky_solve)
def _cholesky_solve(factor: Floats, right: Floats) -> Floats:
    solution = np.empty(len(right))
    for column in range(len(factor)):
        rest = right[column]
        for row in range(column):
            rest -= factor[row, column] * solution[row]
        solution[column] = rest / factor[column, column]
    for column in range(len(factor) - 1, -1, -1):
        solution[column] = known = solution[column] / factor[column, column]
        for row in range(column):
            solution[row] -= factor[row, column] * known
    return solution


@stands_for(algebra.ridged_root)
def _ridged_root(arms: Floats, weights: Floats, ridge: float) -> tuple[Floats, bool]:
    factor, rank = algebra.second_moment(arms, weights), arms.shape[1]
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
