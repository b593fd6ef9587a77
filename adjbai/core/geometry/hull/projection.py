"""The steps of Lawson and Hanson's method, which projects a target on the cone of some rays.

The *active* rays are those that the current projection uses. The first ``active`` rows of ``basis`` are an
orthonormal basis of their span, and active ray k has the coordinates triangle[k, :k + 1] in it. The last two
columns of ``triangle`` hold each active ray's height along the cone's axis and its weight in the projection.
``coordinates`` are those of the target in the basis, and the *residual* is the rest of the target.

These are plain loops, which ``rays`` compiles when there is enough work.
"""

import math

from adjbai.core.arrays import Floats

_CANCELLED = 0.01  # if less than this share of a squared length is left, rounding calls for a second pass


def project_out(basis: Floats, active: int, vector: Floats, parts: Floats) -> float:
    """Moves the vector's parts along the first `active` rows into `parts`, and returns the length left."""
    for k in range(active):
        parts[k] = 0.0
    left = 0.0
    for _ in range(2):
        removed = 0.0
        for k in range(active):
            part = 0.0
            for c in range(len(vector)):
                part += basis[k, c] * vector[c]
            for c in range(len(vector)):
                vector[c] -= part * basis[k, c]
            parts[k] += part
            removed += part**2
        left = 0.0
        for c in range(len(vector)):
            left += vector[c] ** 2
        if left > _CANCELLED * removed:
            break
    return math.sqrt(left)


def fill_residual(basis: Floats, active: int, target: Floats, coordinates: Floats, residual: Floats) -> float:
    """Fills in the target less its parts along the first `active` rows, and returns the length left."""
    total = 0.0
    for c in range(len(target)):
        value = target[c]
        for k in range(active):
            value -= coordinates[k] * basis[k, c]
        residual[c] = value
        total += value**2
    return math.sqrt(total)


def enter(
    rays: Floats,
    column: int,
    active: int,
    basis: Floats,
    triangle: Floats,
    target: Floats,
    coordinates: Floats,
    solution: Floats,
) -> int:
    """Adds a ray and drops those whose weight falls to zero. Returns the number active, or −1 on a stall."""
    d = len(target)
    for c in range(d):
        basis[active, c] = rays[c, column]
    left = project_out(basis, active, basis[active], triangle[active])
    if left == 0:
        return -1
    coordinates[active] = 0.0
    for c in range(d):
        basis[active, c] /= left
        coordinates[active] += basis[active, c] * target[c]
    if coordinates[active] <= 0:
        return -1
    triangle[active, active], triangle[active, d], triangle[active, d + 1] = left, rays[d, column], 0.0
    active += 1
    while True:
        for k in range(active):
            solution[k] = coordinates[k]
        step, leaving = 1.0, -1
        for k in range(active - 1, -1, -1):
            value = solution[k] = solution[k] / triangle[k, k]
            for c in range(k):
                solution[c] -= value * triangle[k, c]
            weight = triangle[k, d + 1]
            if value < 0 and weight <= step * (weight - value):
                step, leaving = weight / (weight - value), k
        for k in range(active):
            triangle[k, d + 1] = max((1 - step) * triangle[k, d + 1] + step * solution[k], 0.0)
        if leaving < 0:
            return active
        active -= 1
        leave(leaving, active, basis, triangle, coordinates)


def leave(gone: int, active: int, basis: Floats, triangle: Floats, coordinates: Floats) -> None:
    """Removes the active ray `gone`, and restores the triangle by Givens rotations."""
    for k in range(gone, active):
        for c in range(triangle.shape[1]):
            triangle[k, c] = triangle[k + 1, c]
    for k in range(gone, active):
        norm = math.sqrt(triangle[k, k] ** 2 + triangle[k, k + 1] ** 2)
        cos, sin = triangle[k, k] / norm, triangle[k, k + 1] / norm
        for row in range(k, active):
            a, b = triangle[row, k], triangle[row, k + 1]
            triangle[row, k], triangle[row, k + 1] = cos * a + sin * b, cos * b - sin * a
        for c in range(basis.shape[1]):
            a, b = basis[k, c], basis[k + 1, c]
            basis[k, c], basis[k + 1, c] = cos * a + sin * b, cos * b - sin * a
        a, b = coordinates[k], coordinates[k + 1]
        coordinates[k], coordinates[k + 1] = cos * a + sin * b, cos * b - sin * a


def is_inside_for_certain(triangle: Floats, precision: float, height: float, row: Floats) -> bool:
    """Whether the weights of a full basis stay positive when every ray moves by `precision`."""
    d = len(triangle)
    largest = 0.0  # the largest ratio of a weight's sensitivity to the weight
    total = 1 / height
    for k in range(d):
        weight, sensitivity = triangle[k, d + 1], 0.0
        if weight <= 0:
            return False
        for i in range(k, d):  # row k of the inverse
            value = 1.0 if i == k else 0.0
            for c in range(k, i):
                value -= row[c] * triangle[i, c]
            row[i] = value / triangle[i, i]
            sensitivity += row[i] ** 2
        largest = max(largest, math.sqrt(sensitivity) / weight)
        total += weight / triangle[k, d]
    return 4 * precision * total * largest < 1
