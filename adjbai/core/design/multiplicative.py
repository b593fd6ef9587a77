"""Compiled bounds on a design's value, and a rough design, from multiplicative updates.

The arms have orthonormal columns. The directions are the rows of ``targets`` or, if ``paired``, their
differences. ``solver`` defines duals and gains.
"""

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design import compiled_path  # noqa: F401 (it makes the next two imports callable here)
from adjbai.core.design.cholesky import ridged_root
from adjbai.core.design.variance import reweighed, squared_norms
from adjbai.core.jit import callable_from_compiled, vectorised

_RIDGE = 1e-12  # this keeps a singular A invertible
_LEAST = 1e-9  # weights and duals stay above this, since a multiplicative update cannot raise a zero
_STEPS_PER_SCAN = 6  # a scan of all directions costs far more than an update
_FEW_TARGETS = 64  # up to here, a scan visits every pair


@callable_from_compiled
def _outer_targets(targets: Floats, root: Floats, floor: float) -> tuple[Floats, float]:
    """Raises the floor to near the worst variance, and drops targets too central to exceed it."""
    mapped = np.dot(targets, root)
    radii = np.sqrt(squared_norms(mapped - np.dot(np.full(len(targets), 1 / len(targets)), mapped)))
    outermost = radii.argmax()
    floor = max(floor, 0.8 * squared_norms(mapped - mapped[outermost]).max())
    return targets[np.flatnonzero(radii + radii[outermost] > np.sqrt(floor) * (1 - 1e-9))], floor


@vectorised
def scan(targets: Floats, paired: bool, root: Floats, floor: float) -> tuple[Floats, float]:
    """Returns each target's worst few directions with a variance above ``floor``, and the worst variance."""
    if paired and len(targets) > _FEW_TARGETS:
        targets, floor = _outer_targets(targets, root, floor)
    columns, (count, rank) = np.dot(root.T, targets.T), targets.shape
    partners = 3 if count <= _FEW_TARGETS else 1  # if pairs tie, one each is too few to balance them
    variances, found, filled, worst = np.empty(count), np.empty((partners * count, rank)), 0, floor
    for row in range(count):
        others = variances[: count - row - 1 if paired else 1]
        others[:] = 0.0 if paired else squared_norms(columns[:, row : row + 1].T)[0]
        for axis in range(rank * paired):
            later, own = columns[axis, row + 1 :], columns[axis, row]
            for other in range(len(others)):
                others[other] += (later[other] - own) ** 2
        above = 0
        for other in range(len(others)):
            above += others[other] > floor
        for _ in range(min(above, partners)):
            far = others.argmax()
            for axis in range(rank):
                found[filled, axis] = targets[row, axis] - (targets[row + 1 + far, axis] if paired else 0.0)
            filled, worst = filled + 1, max(worst, others[far])
            others[far] = 0.0
    return found[:filled], worst


@callable_from_compiled
def _gains_and_bound(arms: Floats, root: Floats, mapped: Floats, duals: Floats) -> tuple[Floats, float]:
    """Each arm's gain, and the lower bound that follows. ``mapped`` is directions @ ``root``."""
    solved = np.dot(mapped, root.T)
    weighed, gains = np.dot(arms, np.dot(solved.T * duals, solved)), np.zeros(len(arms))
    for arm in range(len(arms)):
        for axis in range(len(root)):
            gains[arm] += weighed[arm, axis] * arms[arm, axis]
    return gains, np.dot(duals, squared_norms(mapped)) ** 2 / duals.sum() / gains.max()


@vectorised
def approximate(
    arms: Floats, targets: Floats, paired: bool, scans: int, limit: float, gap: float
) -> tuple[float, float, Floats, Floats, Floats]:
    """Returns lower and upper bounds on the value, weights, the worst directions and their duals.

    It stops early once ``limit``, which may be NaN, is outside the bounds, or they are within the relative
    ``gap``.
    """
    weights, low, high = np.full(len(arms), 1 / len(arms)), 0.0, np.inf
    directions, duals = np.empty((0, arms.shape[1])), np.empty(0)
    for step in range(scans * _STEPS_PER_SCAN + 1):
        root = ridged_root(arms, weights, _RIDGE)
        mapped = np.dot(directions, root)
        variances = squared_norms(mapped)
        if step % _STEPS_PER_SCAN == 0:
            new, worst = scan(targets, paired, root, variances.max() * (1 + 1e-9) if step else 0.0)
            high, kept = min(high, worst), np.flatnonzero(duals > 1e-4)
            directions = np.concatenate((directions[kept], new))
            duals = np.concatenate((duals[kept], np.full(len(new), 1 / max(len(kept), len(new), 1))))
            mapped = np.dot(directions, root)
            variances = squared_norms(mapped)
        duals = reweighed(duals + _LEAST, variances)
        gains, bound = _gains_and_bound(arms, root, mapped, duals)
        low = max(low, bound)
        if high < limit or low > limit or low > high * (1 - gap):
            break
        roots = np.sqrt(np.abs(gains) / bound)
        # The factor is the gain to the power 3/4, since with a power of 1 the weights oscillate.
        weights = reweighed(weights, roots * np.sqrt(roots) + _LEAST / weights)
    return low, high, weights, directions, duals


@vectorised
def review(
    arms: Floats,
    targets: Floats,
    paired: bool,
    weights: Floats,
    directions: Floats,
    duals: Floats,
    share: float,
) -> tuple[float, float, Floats, Floats, Floats, Floats]:
    """Checks an interior point solution on some ``directions`` against all arms and directions.

    Returns a lower bound, the value of the weights, each arm's gain, A⁻¹y for the given directions, the
    directions with at least ``share`` of the worst variance among those given, and their variances.
    """
    root = ridged_root(arms, weights, _RIDGE)
    mapped = np.dot(directions, root)
    variances = squared_norms(mapped)
    worst = variances.max()
    new, value = scan(targets, paired, root, share * worst)
    gains, bound = _gains_and_bound(arms, root, mapped, duals * (worst / variances) ** 2)
    return bound, value, gains, np.dot(mapped, root.T), new, squared_norms(np.dot(new, root))
