"""Bounds on the optimal value, and a rough design, from compiled multiplicative updates.

Each update multiplies every direction's dual by its variance, and every arm's weight by a power of its gain
(see ``proof``). That is cheap and soon comes within a few percent of the optimum, but then slows down.

The arms are whitened. The directions are the rows of ``targets``, or all their differences if ``paired``.
They have the numbers that ``directions`` gives them: i for a row, and i·K + j for a pair of K rows.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.compiled.jit import callable_from_compiled, part_of_caller, vectorised
from adjbai.core.design.solver import compiled  # noqa: F401  # it lets compiled code call ``algebra``
from adjbai.core.design.solver.algebra import product, ridged_root, second_moment
from adjbai.core.design.variance import squared_norms

_RIDGE = 1e-12  # this keeps a singular A invertible
_LEAST = 1e-9  # weights and duals stay above this, since a multiplicative update cannot raise a zero
_ROUNDING = 1e-9  # variances that differ by a smaller share may be equal but for rounding error
# The rest affect only the speed.
_IDLE = 1e-4  # a scan drops the directions whose duals are below this
_STEPS_PER_SCAN = 6  # a scan of all directions costs far more than an update
_FEW_TARGETS = 64  # up to here, a scan visits every pair
_NEAR_WORST = 0.8  # with more targets, it skips pairs whose variance is below this share of the worst


@vectorised
def scan(targets: Floats, paired: bool, root: Floats, floor: float, partners: int) -> tuple[Ints, Floats]:
    """The numbers and variances of each target's worst directions, as far as they exceed ``floor``."""
    mapped, rank = product(targets, root), root.shape[1]
    rows, count = np.empty(len(targets), np.int64), len(targets)
    for row in range(count):
        rows[row] = row
    if paired and count > _FEW_TARGETS:
        count, floor = _keep_outer_rows(mapped, rows, floor)
    columns = np.empty((rank, count))  # in this layout, the loop over partners can use vector instructions
    for row in range(count):
        for axis in range(rank):
            columns[axis, row] = mapped[rows[row], axis]
    numbers, variances, length = np.empty(partners * count, np.int64), np.empty(partners * count), 0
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
            numbers[length] = rows[far] * len(targets) + rows[row] if paired else rows[row]
            variances[length], squares[far] = variance, 0.0
            length += 1
    return numbers[:length], variances[:length]


@part_of_caller
def _keep_outer_rows(mapped: Floats, rows: Ints, floor: float) -> tuple[int, float]:
    """Raises the floor to near the worst variance, and moves the rows that might exceed it to the front.

    Returns their number, and the floor. Two rows are no farther apart than the sum of their distances from
    the centre, which rules out those near the centre.
    """
    centre, outermost = np.zeros(mapped.shape[1]), 0
    for row in range(len(mapped)):
        for axis in range(len(centre)):
            centre[axis] += mapped[row, axis] / len(mapped)
    radii = _distances(mapped, centre)
    for row in range(len(mapped)):
        if radii[row] > radii[outermost]:
            outermost = row
    floor, count = max(floor, _NEAR_WORST * _largest(_distances(mapped, mapped[outermost])) ** 2), 0
    for row in range(len(mapped)):
        if radii[row] + radii[outermost] > math.sqrt(floor) * (1 - _ROUNDING):
            rows[count] = row
            count += 1
    return count, floor


@callable_from_compiled
def _distances(points: Floats, origin: Floats) -> Floats:
    distances = np.empty(len(points))
    for row in range(len(points)):
        square = 0.0
        for axis in range(len(origin)):
            square += (points[row, axis] - origin[axis]) ** 2
        distances[row] = math.sqrt(square)
    return distances


@vectorised
def approximate(
    arms: Floats, targets: Floats, paired: bool, scans: int, limit: float, gap: float
) -> tuple[float, float, Floats, Floats, Ints, Floats]:
    """Returns both bounds on the value, weights, a root of their A⁻¹, the worst directions and their duals.

    It stops early once ``limit``, which may be NaN, is outside the bounds, or they are within ``gap``.
    """
    weights, low, high = np.ones(len(arms)), 0.0, np.inf
    numbers, directions, duals = np.empty(0, np.int64), np.empty((0, arms.shape[1])), np.empty(0)
    partners = 3 if len(targets) <= _FEW_TARGETS else 1  # if pairs tie, one each is too few to balance them
    last_step = scans * _STEPS_PER_SCAN
    for step in range(last_step + 1):
        _normalise(weights)
        root, failed = ridged_root(arms, weights, _RIDGE)
        assert not failed
        mapped = product(directions, root)
        if step % _STEPS_PER_SCAN == 0:
            floor = _largest(squared_norms(mapped)) * (1 + _ROUNDING)
            new, new_variances = scan(targets, paired, root, floor, partners)
            high = min(high, max(floor, _largest(new_variances)))
            numbers, duals = _renewed(numbers, duals, new)
            directions = _vectors(targets, paired, numbers)
            mapped = product(directions, root)
        variances, mean_variance = squared_norms(mapped), 0.0
        for row in range(len(duals)):
            duals[row] = (duals[row] + _LEAST) * variances[row]
        _normalise(duals)
        for row in range(len(duals)):
            mean_variance += duals[row] * variances[row]
        # This is the bound of ``proof``, for duals in proportion to these times the squared variances.
        gains = _quadratic_forms(arms, second_moment(product(mapped, root.T), duals))
        bound = mean_variance**2 / _largest(gains)
        low = max(low, bound)
        if step == last_step or high < limit or low > limit or low > high * (1 - gap):
            break
        for arm in range(len(weights)):
            # The factor is the gain to the power 3/4, since with a power of 1 the weights oscillate.
            half_power = math.sqrt(abs(gains[arm]) / bound)
            weights[arm] = weights[arm] * half_power * math.sqrt(half_power) + _LEAST
    return low, high, weights, root, numbers, duals


@part_of_caller
def _renewed(numbers: Ints, duals: Floats, new: Ints) -> tuple[Ints, Floats]:
    """The directions that are not idle, and then the new ones, each with about an average dual."""
    joined, joined_duals, kept = np.empty(len(duals) + len(new), np.int64), np.empty(len(duals) + len(new)), 0
    for row in range(len(numbers)):
        if duals[row] > _IDLE:
            joined[kept], joined_duals[kept] = numbers[row], duals[row]
            kept += 1
    for row in range(len(new)):
        joined[kept + row], joined_duals[kept + row] = new[row], 1 / max(kept, len(new))
    return joined[: kept + len(new)], joined_duals[: kept + len(new)]


@part_of_caller
def _vectors(targets: Floats, paired: bool, numbers: Ints) -> Floats:
    vectors = np.empty((len(numbers), targets.shape[1]))
    for row in range(len(numbers)):
        first, second = divmod(numbers[row], len(targets))
        for axis in range(targets.shape[1]):
            vectors[row, axis] = targets[second, axis] - paired * targets[first, axis]
    return vectors


@part_of_caller
def _quadratic_forms(rows: Floats, matrix: Floats) -> Floats:
    """xᵀMx for each row x."""
    mapped, forms = product(rows, matrix), np.empty(len(rows))
    for row in range(len(rows)):
        total = 0.0
        for axis in range(rows.shape[1]):
            total += mapped[row, axis] * rows[row, axis]
        forms[row] = total
    return forms


@callable_from_compiled
def _normalise(shares: Floats) -> None:
    total = shares.sum()
    for entry in range(len(shares)):
        shares[entry] /= total


@callable_from_compiled
def _largest(vector: Floats) -> float:
    """The largest of some numbers that are not negative, or 0 if there are none."""
    found = 0.0
    for entry in range(len(vector)):
        found = max(found, vector[entry])
    return found
