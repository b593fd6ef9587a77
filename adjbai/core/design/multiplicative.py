"""Compiled bounds on a design's value, and a rough design, from multiplicative updates.

The arms have orthonormal columns. The directions are the rows of ``targets`` or, if ``paired``, their
differences. ``solver`` defines duals and gains, and ``variance.reweighed`` the updates.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.compiled.jit import part_of_caller, vectorised
from adjbai.core.design.compiled_algebra import (
    filled,
    inverse_root,
    largest,
    normalised,
    product,
    row_products,
    second_moment,
)

_RIDGE = 1e-12  # this keeps a singular A invertible
_LEAST = 1e-9  # weights and duals stay above this, since a multiplicative update cannot raise a zero
_IDLE = 1e-4  # a scan drops the directions whose duals are below this
_STEPS_PER_SCAN = 6  # a scan of all directions costs far more than an update
_FEW_TARGETS = 64  # up to here, a scan visits every pair


@vectorised
def scan(targets: Floats, paired: bool, root: Floats, floor: float, partners: int) -> tuple[Floats, Floats]:
    """Each target's worst directions with a variance above ``floor``, and their variances."""
    mapped, rank = product(targets, root), targets.shape[1]
    rows, count = np.empty(len(targets), np.int64), len(targets)
    for row in range(count):
        rows[row] = row
    if paired and count > _FEW_TARGETS:
        count, floor = _keep_outer_rows(mapped, rows, floor)
    columns = np.empty((rank, count))  # in this layout, the loop over partners can use vector instructions
    for row in range(count):
        for axis in range(rank):
            columns[axis, row] = mapped[rows[row], axis]
    found, variances, length = np.empty((partners * count, rank)), np.empty(partners * count), 0
    squares = np.empty(count)
    for row in range(count):
        others = row if paired else 1  # a target's partners are those before it, or else the origin
        for other in range(others):
            squares[other] = 0.0
        for axis in range(rank):
            for other in range(others):
                squares[other] += (columns[axis, row] - paired * columns[axis, other]) ** 2
        for _ in range(partners):
            far, variance = -1, floor
            # In a tie the nearest row wins, so that the targets do not all pick the first one.
            for other in range(others - 1, -1, -1):
                if squares[other] > variance:
                    far, variance = other, squares[other]
            if far < 0:
                break
            for axis in range(rank):
                found[length, axis] = targets[rows[row], axis] - paired * targets[rows[far], axis]
            variances[length], squares[far] = variance, 0.0
            length += 1
    return found[:length], variances[:length]


@part_of_caller
def _keep_outer_rows(mapped: Floats, rows: Ints, floor: float) -> tuple[int, float]:
    """Raises the floor to near the worst variance, and moves the rows that might exceed it to the front.

    Returns their number, and the floor.
    """
    centre, outermost = filled(mapped.shape[1], 0.0), 0
    for row in range(len(mapped)):
        for axis in range(len(centre)):
            centre[axis] += mapped[row, axis] / len(mapped)
    radii = _distances(mapped, centre)
    for row in range(len(mapped)):
        if radii[row] > radii[outermost]:
            outermost = row
    floor, count = max(floor, 0.8 * largest(_distances(mapped, mapped[outermost])) ** 2), 0
    for row in range(len(mapped)):
        if radii[row] + radii[outermost] > math.sqrt(floor) * (1 - 1e-9):
            rows[count] = row
            count += 1
    return count, floor


@vectorised
def _distances(points: Floats, origin: Floats) -> Floats:
    distances = np.empty(len(points))
    for row in range(len(points)):
        square = 0.0
        for axis in range(len(origin)):
            square += (points[row, axis] - origin[axis]) ** 2
        distances[row] = math.sqrt(square)
    return distances


def ridged_root(arms: Floats, weights: Floats) -> Floats:
    """W with WWᵀ = (A(w) + ridge·I)⁻¹. A direction that A cannot estimate gets a huge, finite variance."""
    root, failed = inverse_root(arms, weights, _RIDGE)
    assert not failed
    return root


_ridged_root = part_of_caller(ridged_root)


@vectorised
def approximate(
    arms: Floats, targets: Floats, paired: bool, scans: int, limit: float, gap: float
) -> tuple[float, float, Floats, Floats, Floats, Floats]:
    """Returns both bounds on the value, weights, a root of their A⁻¹, the worst directions and their duals.

    It stops early once ``limit``, which may be NaN, is outside the bounds, or they are within the relative
    ``gap``.
    """
    weights, low, high = filled(len(arms), 1 / len(arms)), 0.0, np.inf
    directions, duals = np.empty((0, arms.shape[1])), np.empty(0)
    partners = 3 if len(targets) <= _FEW_TARGETS else 1  # if pairs tie, one each is too few to balance them
    last_step = scans * _STEPS_PER_SCAN
    for step in range(last_step + 1):
        root = _ridged_root(arms, weights)
        mapped = product(directions, root)
        if step % _STEPS_PER_SCAN == 0:
            floor = largest(row_products(mapped, mapped)) * (1 + 1e-9)
            new, new_variances = scan(targets, paired, root, floor, partners)
            high = min(high, max(floor, largest(new_variances)))
            directions, duals = _renewed(directions, duals, new)
            mapped = product(directions, root)
        variances = row_products(mapped, mapped)
        for row in range(len(duals)):
            duals[row] = (duals[row] + _LEAST) * variances[row]
        duals = normalised(duals)
        solved, mean_variance = product(mapped, root.T), 0.0  # the rows A⁻¹y
        gains = row_products(product(arms, second_moment(solved, duals)), arms)
        for row in range(len(duals)):
            mean_variance += duals[row] * variances[row]
        bound = mean_variance**2 / largest(gains)
        low = max(low, bound)
        if step == last_step or high < limit or low > limit or low > high * (1 - gap):
            break
        for arm in range(len(weights)):
            # The factor is the gain to the power 3/4, since with a power of 1 the weights oscillate.
            half_power = math.sqrt(abs(gains[arm]) / bound)
            weights[arm] = weights[arm] * half_power * math.sqrt(half_power) + _LEAST
        weights = normalised(weights)
    return low, high, weights, root, directions, duals


@part_of_caller
def _renewed(directions: Floats, duals: Floats, new: Floats) -> tuple[Floats, Floats]:
    """The directions that are not idle, and then the new ones, each with about an average dual."""
    most, rank = len(directions) + len(new), new.shape[1]
    joined, joined_duals, kept = np.empty((most, rank)), np.empty(most), 0
    for row in range(len(directions)):
        if duals[row] > _IDLE:
            for axis in range(rank):
                joined[kept, axis] = directions[row, axis]
            joined_duals[kept] = duals[row]
            kept += 1
    for row in range(len(new)):
        for axis in range(rank):
            joined[kept + row, axis] = new[row, axis]
        joined_duals[kept + row] = 1 / max(kept, len(new))
    return joined[: kept + len(new)], joined_duals[: kept + len(new)]
