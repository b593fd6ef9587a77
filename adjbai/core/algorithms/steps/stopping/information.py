"""The information matrix Σ w·xxᵀ and its inverse, in plain loops that allocate nothing."""

import math

from adjbai.core.arrays import Floats

# A singular matrix is lifted by these shares of each diagonal entry and of the trace. A direction that the
# arms do not span then gets a huge variance, and the others keep about twelve digits.
_OF_ENTRY, _OF_TRACE = 1e-12, 1e-24


def fill_information(arms: Floats, weights: Floats, matrix: Floats) -> None:
    """Writes the lower triangle."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = 0.0
            for k in range(len(weights)):
                total += weights[k] * arms[k, i] * arms[k, j]
            matrix[i, j] = total


def factor_information(arms: Floats, weights: Floats, factor: Floats) -> None:
    """Writes the lower triangle L of Cholesky's factorisation LLᵀ."""
    fill_information(arms, weights, factor)
    trace = 0.0
    for i in range(len(factor)):
        trace += factor[i, i]
    for i in range(len(factor)):
        lift = _OF_ENTRY * factor[i, i] + _OF_TRACE * trace
        for j in range(i + 1):
            rest = factor[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest / factor[j, j] if j < i else math.sqrt(max(rest, 0.0) + lift)


def solve_lower(factor: Floats, vector: Floats) -> float:
    """Replaces y by L⁻¹y, and returns its squared length, which is the variance of y."""
    variance = 0.0
    for i in range(len(factor)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]
        variance += vector[i] ** 2
    return variance


def solve_upper(factor: Floats, vector: Floats) -> None:
    """Replaces y by L⁻ᵀy. After ``solve_lower``, that gives the inverse matrix times y."""
    for i in range(len(factor) - 1, -1, -1):
        rest = vector[i]
        for k in range(i + 1, len(factor)):
            rest -= factor[k, i] * vector[k]
        vector[i] = rest / factor[i, i]


def dot(first: Floats, second: Floats) -> float:
    """The inner product, over the length of the first vector."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
