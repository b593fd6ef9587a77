"""Compiled bounds on a design's value, and a rough design, from multiplicative updates.

The arms have orthonormal columns. Directions are the rows of ``ends`` or, if ``paired``, their differences.
"""

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design import compiled_path  # noqa: F401 (it makes the next two imports callable here)
from adjbai.core.design.cholesky import ridged_root
from adjbai.core.design.variance import reweighed, squared_norms
from adjbai.core.jit import callable_from_compiled, vectorised

_RIDGE = 1e-12
_LEAST = 1e-9  # weight or attention, from which it can still recover
_STEPS_PER_SCAN = 6
_FEW_ENDS = 64


@callable_from_compiled
def _outer_ends(ends: Floats, root: Floats, floor: float) -> tuple[Floats, float]:
    """The floor, raised to near the worst variance, and the ends far enough from the centre to pass it."""
    mapped = np.dot(ends, root)
    radii = np.sqrt(squared_norms(mapped - np.dot(np.full(len(ends), 1 / len(ends)), mapped)))
    outermost = radii.argmax()
    floor = max(floor, 0.8 * squared_norms(mapped - mapped[outermost]).max())
    return ends[np.flatnonzero(radii + radii[outermost] > np.sqrt(floor) * (1 - 1e-9))], floor


@vectorised
def scan(ends: Floats, paired: bool, root: Floats, floor: float) -> tuple[Floats, float]:
    """Directions with a variance above ``floor``, the worst few for each end, and the greatest of all."""
    if paired and len(ends) > _FEW_ENDS:
        ends, floor = _outer_ends(ends, root, floor)
    columns, (count, rank) = np.dot(root.T, ends.T), ends.shape
    partners = 3 if count <= _FEW_ENDS else 1  # where pairs tie, one each is too few to balance them
    variances, found, rows, worst = np.empty(count), np.empty((partners * count, rank)), 0, floor
    for end in range(count):
        others = variances[: count - end - 1 if paired else 1]
        others[:] = 0.0 if paired else squared_norms(columns[:, end : end + 1].T)[0]
        for axis in range(rank * paired):
            later, own = columns[axis, end + 1 :], columns[axis, end]
            for other in range(len(others)):
                others[other] += (later[other] - own) ** 2
        above = 0
        for other in range(len(others)):
            above += others[other] > floor
        for _ in range(min(above, partners)):
            far = others.argmax()
            for axis in range(rank):
                found[rows, axis] = ends[end, axis] - (ends[end + 1 + far, axis] if paired else 0.0)
            rows, worst, others[far] = rows + 1, max(worst, others[far]), 0.0
    return found[:rows], worst


@callable_from_compiled
def _gains_and_bound(arms: Floats, root: Floats, mapped: Floats, attention: Floats) -> tuple[Floats, float]:
    """How fast each arm lowers the attended mean of the variances, and the lower bound that follows.

    ``mapped`` is the directions times ``root``.
    """
    solved = np.dot(mapped, root.T)
    weighed, gains = np.dot(arms, np.dot(solved.T * attention, solved)), np.zeros(len(arms))
    for arm in range(len(arms)):
        for axis in range(len(root)):
            gains[arm] += weighed[arm, axis] * arms[arm, axis]
    return gains, np.dot(attention, squared_norms(mapped)) ** 2 / attention.sum() / gains.max()


@vectorised
def approximate(
    arms: Floats, ends: Floats, paired: bool, scans: int, limit: float, gap: float
) -> tuple[float, float, Floats, Floats, Floats]:
    """Bounds on the value, the weights, the directions that matter, and the attention that those get.

    It stops early once the bounds leave out ``limit``, which may be NaN, or are within the relative ``gap``.
    """
    weights, low, high = np.full(len(arms), 1 / len(arms)), 0.0, np.inf
    directions, attention = np.empty((0, arms.shape[1])), np.empty(0)
    for step in range(scans * _STEPS_PER_SCAN + 1):
        root = ridged_root(arms, weights, _RIDGE)
        mapped = np.dot(directions, root)
        variances = squared_norms(mapped)
        if step % _STEPS_PER_SCAN == 0:
            new, worst = scan(ends, paired, root, variances.max() * (1 + 1e-9) if step else 0.0)
            high, kept = min(high, worst), np.flatnonzero(attention > 1e-4)
            directions = np.concatenate((directions[kept], new))
            attention = np.concatenate((attention[kept], np.full(len(new), 1 / max(len(kept), len(new), 1))))
            mapped = np.dot(directions, root)
            variances = squared_norms(mapped)
        attention = reweighed(attention + _LEAST, variances)
        gains, bound = _gains_and_bound(arms, root, mapped, attention)
        low = max(low, bound)
        if high < limit or low > limit or low > high * (1 - gap):
            break
        halves = np.sqrt(np.abs(gains) / bound)
        weights = reweighed(weights, halves * np.sqrt(halves) + _LEAST / weights)  # a power of 1 oscillates
    return low, high, weights, directions, attention


@vectorised
def review(
    arms: Floats, ends: Floats, paired: bool, weights: Floats, directions: Floats, duals: Floats, share: float
) -> tuple[float, float, Floats, Floats, Floats, Floats]:
    """Checks an interior point solution on some ``directions`` against all arms and directions.

    Returns a lower bound, the value of the weights, each arm's gain, A⁻¹y for the given directions, the
    directions with at least ``share`` of the worst variance among those given, and their variances.
    """
    root = ridged_root(arms, weights, _RIDGE)
    mapped = np.dot(directions, root)
    variances = squared_norms(mapped)
    worst = variances.max()
    new, value = scan(ends, paired, root, share * worst)
    gains, bound = _gains_and_bound(arms, root, mapped, duals * (worst / variances) ** 2)
    return bound, value, gains, np.dot(mapped, root.T), new, squared_norms(np.dot(new, root))
