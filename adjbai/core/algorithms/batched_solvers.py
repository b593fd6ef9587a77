"""Two compiled ways to solve many small least-squares problems. Importing this module loads numba."""

import numpy as np

from adjbai.core.arrays import Bools, Floats
from adjbai.core.compiled.jit import inlined, vectorised
from adjbai.core.design.variance import RANK_TOLERANCE

# The normal equations square the condition number. With no pivot below this share of the trace, they still
# leave about ten correct digits.
_LEAST_PIVOT = 1e-5


@vectorised
def by_cholesky(lower: Floats, vectors: Floats, is_accurate: Bools) -> None:
    """Replaces each column b of ``vectors`` by A⁻¹b, and notes whether A was far enough from singular.

    The same column of ``lower`` holds A's lower triangle, row after row, and is overwritten. The innermost
    loops run across the columns, so that they can use vector instructions.
    """
    rank, count = vectors.shape
    least = np.zeros(count)
    for i in range(rank):
        for one in range(count):
            least[one] += _LEAST_PIVOT * lower[_start(i) + i, one]
    is_accurate[:] = True
    for i in range(rank):
        for j in range(i + 1):
            entry, reciprocal = lower[_start(i) + j], lower[_start(j) + j]
            for k in range(j):
                _subtract_products(entry, lower[_start(i) + k], lower[_start(j) + k])
            if j < i:
                _multiply(entry, reciprocal)
                continue
            for one in range(count):  # The diagonal keeps reciprocals, which saves later divisions.
                is_accurate[one] &= entry[one] > least[one]
                entry[one] = 1 / np.sqrt(entry[one])
    for i in range(rank):
        for k in range(i):
            _subtract_products(vectors[i], lower[_start(i) + k], vectors[k])
        _multiply(vectors[i], lower[_start(i) + i])
    for i in range(rank - 1, -1, -1):
        for k in range(i + 1, rank):
            _subtract_products(vectors[i], lower[_start(k) + i], vectors[k])
        _multiply(vectors[i], lower[_start(i) + i])


@vectorised
def by_gram_schmidt(points: Floats, to_theta: Floats, counts: Floats, sums: Floats, thetas: Floats) -> None:
    """Writes the shortest θ that fits each row of ``counts`` and ``sums``, whatever the rank of its pulls.

    Row j of ``to_theta`` is the θ whose means are column j of ``points``. Modified Gram–Schmidt makes those
    columns orthogonal over the trial's pulls, and each θ follows its column. A column that vanishes then has
    a θ that the pulls cannot see.
    """
    arms, rank = points.shape
    columns, vectors = np.empty((rank, arms)), np.empty(to_theta.shape)
    pulls, residuals, ones = np.empty(arms), np.empty(arms), np.ones(to_theta.shape[1])
    is_left = np.empty(rank, np.bool_)
    for trial in range(len(counts)):
        theta, played, largest = thetas[trial], 0, 0.0
        for arm in range(arms):
            if counts[trial, arm] > 0:
                pulls[played], residuals[played] = counts[trial, arm], sums[trial, arm] / counts[trial, arm]
                for j in range(rank):
                    columns[j, played], largest = points[arm, j], max(largest, abs(points[arm, j]))
                played += 1
        weights = pulls[:played]
        theta[:], is_left[:] = 0.0, True
        for j in range(rank):
            for i in range(len(theta)):
                vectors[j, i] = to_theta[j, i]

        for _ in range(rank):
            pivot = _longest(columns, is_left, weights, RANK_TOLERANCE * largest)
            if pivot < 0:
                break
            column, is_left[pivot] = columns[pivot, :played], False
            length = _inner(column, column, weights)
            _add(theta, _remove(residuals, column, weights, length), vectors[pivot])
            for j in range(rank):
                if is_left[j]:
                    _add(vectors[j], -_remove(columns[j], column, weights, length), vectors[pivot])

        for unseen in range(rank):
            if is_left[unseen]:
                length = _inner(vectors[unseen], vectors[unseen], ones)
                _remove(theta, vectors[unseen], ones, length)
                for j in range(unseen + 1, rank):
                    if is_left[j]:
                        _remove(vectors[j], vectors[unseen], ones, length)


def _longest(columns: Floats, is_left: Bools, weights: Floats, negligible: float) -> int:
    """The longest of the columns that are left, or −1 if they have all vanished.

    That is judged without the weights, so that an arm with few pulls is not taken for one with none.
    """
    found, longest = -1, 0.0
    for j in range(len(columns)):
        if is_left[j]:
            weighted = plain = 0.0
            for i in range(len(weights)):
                weighted += weights[i] * columns[j, i] ** 2
                plain += columns[j, i] ** 2
            if plain > negligible**2 and weighted > longest:
                found, longest = j, weighted
    return found


def _remove(target: Floats, direction: Floats, weights: Floats, squared_length: float) -> float:
    """Makes ``target`` orthogonal to ``direction``, and returns the multiple of it that was subtracted."""
    multiple = _inner(target, direction, weights) / squared_length
    _add(target, -multiple, direction)
    return multiple


def _inner(first: Floats, second: Floats, weights: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * first[i] * second[i]
    return total


def _add(target: Floats, multiple: float, vector: Floats) -> None:
    for i in range(len(vector)):
        target[i] += multiple * vector[i]


def _start(row: int) -> int:
    """Where this row of a lower triangle begins."""
    return row * (row + 1) // 2


def _subtract_products(target: Floats, first: Floats, second: Floats) -> None:
    for i in range(len(target)):
        target[i] -= first[i] * second[i]


def _multiply(target: Floats, factors: Floats) -> None:
    for i in range(len(target)):
        target[i] *= factors[i]


for helper in (_longest, _remove, _inner, _add, _start, _subtract_products, _multiply):
    inlined(helper, allocates=False)
