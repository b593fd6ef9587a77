"""Which generators of a cone are extreme: the one floating-point test behind both vertices and edges.

The edges at a vertex x are the extreme rays of the cone of y − x, and the vertices are those of the cone of
(y, 1). A ray is projected on the cone of the others by Lawson and Hanson's active-set method, which stops
once the residual vanishes or separates the ray from the rest. As in Clarkson's method, rays that have won a
full scan stand at the front and are tried first, so a ray that is not extreme seldom meets the others.

The loops are plain Python, and are compiled only once there is enough work to repay loading numba.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Bools, Floats, Ints

Verdicts = NDArray[np.uint8]
# A verdict is a sum of these flags, or 0 for a ray inside the cone of the others.
EXTREME = 1
THIN = 2  # within THIN_ANGLE of the others' cone
CLOSE = 4  # farther from it than rounding explains, but not by much
UNDECIDED = 8  # floating point cannot tell whether the ray is extreme
DOUBTFUL = 16  # so near to the others' cone that the last saved digit explains it
FAINT = 32  # farther than that, by at most FAINT_RANGE times
FLAG_BITS = 6
FAINT_RANGE = 10  # rounding explains no feature in this range, so their number shows what chance gives
THIN_ANGLE = 1e-4  # in radians; an edge this close to the cone of the others is reported as hair-thin
INTERPRETED_STEPS = 700_000  # about as long as numba takes to load
FIRST_SCANNED = 64  # a scan tries this many rays before the rest
NO_HINTS = np.zeros((0, 0), np.int64)


class Standard(NamedTuple):
    """What it takes to call a ray extreme or not."""

    noise: float  # nearer than this is inside; with 0, inside has to be proved
    close: float  # nearer than this is CLOSE
    shape: Floats  # both shrink in directions that this matrix shortens
    precision: float  # the error of a computed distance
    angle: float = THIN_ANGLE  # a separating plane ends the search once it proves this angle
    doubt: float = 0.0  # nearer than this is DOUBTFUL
    doubt_shape: Floats = np.zeros((0, 0))  # like `shape`


class Cones(NamedTuple):
    """Cone c is spanned by points[members[starts[c]:starts[c + 1]]] − apexes[c]."""

    points: Floats
    apexes: Floats
    axes: Floats  # for each cone a unit vector that makes an acute angle with all its rays
    starts: Ints
    members: Ints
    asked: Bools  # like `members`: whether to test that ray
    # For each asked ray in turn, the positions in its cone of the rays to try first. This affects only speed.
    hints: Ints = NO_HINTS


_interpreted_steps = 0


def classify(cones: Cones, standard: Standard, most: int = 2**62) -> tuple[Verdicts, Floats]:
    """A verdict for each asked ray, and for each point the normal of the last plane that set its ray apart.

    Once more than `most` rays of a cone stand at the front, the rest are left UNDECIDED.
    """
    global _interpreted_steps
    dimension, widest = cones.points.shape[1], int(np.diff(cones.starts).max())
    _interpreted_steps += len(cones.members) * dimension  # every ray is built, whether it is asked or not
    _interpreted_steps += int(cones.asked.sum()) * dimension * (widest + 4 * dimension)
    verdicts, normals = cones.asked * np.uint8(UNDECIDED), np.zeros_like(cones.points)
    run = _classify if _interpreted_steps < INTERPRETED_STEPS else _compiled()
    run(cones, standard, widest, most, verdicts, normals)
    return verdicts, normals


@cache
def _compiled() -> Callable[..., None]:
    from adjbai.core.compiled.jit import callable_from_compiled, vectorised

    steps = (_judge, _scan, _swap, _enter, _leave, _project_out, _residual)
    for helper in (*steps, _image_length, _inside_for_certain):
        callable_from_compiled(helper, allocates=False)
    return vectorised(_classify)


def _classify(
    cones: Cones, standard: Standard, widest: int, most: int, verdicts: Verdicts, normals: Floats
) -> None:
    """Fills in `verdicts` and `normals`.

    The columns of `rays` are reordered as it goes. The first `front` have won a scan or were hinted at, and
    those from `live` on are known to be inside. `entry_at` and `place_of` map columns to the cone's members
    and back.
    """
    points, apexes, axes, starts, members, asked, hints = cones
    precision = standard.precision
    d = points.shape[1]
    # Each column holds a ray scaled to height 1 along the axis, and then the height that it had.
    rays = np.empty((d + 1, widest))
    scores = np.empty(widest)
    entry_at, place_of = np.empty(widest, np.int64), np.empty(widest, np.int64)
    basis, triangle, work = np.empty((d, d)), np.empty((d, d + 2)), np.empty((4, d))
    tested = 0
    for cone in range(len(starts) - 1):
        start, count = starts[cone], starts[cone + 1] - starts[cone]
        lowest = math.inf
        for k in range(count):
            height = 0.0
            for c in range(d):
                rays[c, k] = points[members[start + k], c] - apexes[cone, c]
                height += rays[c, k] * axes[cone, c]
            lowest = min(lowest, height)
            if lowest <= precision:
                break
            for c in range(d):
                rays[c, k] /= height
            rays[d, k], entry_at[k], place_of[k] = height, k, k
        if lowest <= precision:
            continue
        front, live, axis = 0, count, axes[cone]
        for k in range(count):
            if not asked[start + k] or front > most:
                continue
            # The ray under test moves to the column just after the live ones, which it is compared with.
            live -= 1
            if place_of[k] < front:
                front -= 1
                _swap(rays, entry_at, place_of, place_of[k], front)
            _swap(rays, entry_at, place_of, place_of[k], live)
            for rank in range(hints.shape[1]):  # the hinted rays move to the first columns
                hint = hints[tested, rank]
                if front <= place_of[hint] < live:
                    _swap(rays, entry_at, place_of, place_of[hint], front)
                    front += 1
                if rank < place_of[hint] < live:
                    _swap(rays, entry_at, place_of, place_of[hint], rank)
            tested += 1
            verdict, front = _judge(
                rays, entry_at, place_of, front, live, axis, lowest, standard, scores, basis, triangle, work
            )
            verdicts[start + k] = verdict
            if verdict:
                for c in range(d):
                    normals[members[start + k], c] = work[0, c]
                _swap(rays, entry_at, place_of, front, live)
                front, live = front + 1, live + 1


def _judge(
    rays: Floats,
    entry_at: Ints,
    place_of: Ints,
    front: int,
    live: int,
    axis: Floats,
    lowest: float,
    standard: Standard,
    scores: Floats,
    basis: Floats,
    triangle: Floats,
    work: Floats,
) -> tuple[int, int]:
    """Returns the verdict on the ray in column `live`, and the new length of the front.

    The "active" rays are those that the current projection uses. Active ray k is triangle[k, :k + 1] in the
    orthonormal rows of `basis`. The last two columns of `triangle` hold its height and its weight.
    """
    noise, close, shape, precision, angle, doubt, doubt_shape = standard
    d = len(axis)
    residual, target, coordinates, scratch = work[0], work[1], work[2], work[3]
    height, length = rays[d, live], 0.0
    for c in range(d):
        target[c] = rays[c, live]
        length += target[c] ** 2
    length = math.sqrt(length)
    active, flags, faint = 0, 0, FAINT_RANGE * doubt
    for _ in range(100 + 30 * d):
        distance = _residual(basis, active, target, coordinates, residual) if active < d else 0.0
        if 0 < distance < 1e-3 * length:  # so much has cancelled that rounding error would turn it
            distance = _project_out(basis, active, residual, scratch)
        # Moving each point by δ moves the residual by up to δ times the sum of the weights.
        mass = 0.0
        for k in range(active):
            mass += triangle[k, d + 1] * height / triangle[k, d]
        margin = digit_margin = distance * height / max(mass, 1.0)
        if 0 < margin < max(noise, close):
            margin /= min(1.0, 2 * _image_length(shape, residual) / distance + 1e-300)
        if margin <= noise:
            if noise > 0 or (active == d and _inside_for_certain(triangle, precision, height, scratch)):
                return 0, front
            return UNDECIDED + THIN + DOUBTFUL * (doubt > 0), front
        flags = THIN * (distance < THIN_ANGLE * length) + CLOSE * (margin < close)
        if digit_margin < faint:
            digit_margin /= min(1.0, 2 * _image_length(doubt_shape, residual) / distance + 1e-300)
            flags += DOUBTFUL if digit_margin <= doubt else FAINT * (digit_margin < faint)

        own, along = 0.0, 0.0
        for c in range(d):
            own += residual[c] * target[c]
            along += residual[c] * axis[c]
        best, winner, scanned = -math.inf, -1, 0
        while best < own:
            # The plane with normal residual − t·axis separates the ray from the others if best < t < own. The
            # normal is treated as no shorter than the residual, whose length sets the rounding error.
            top = max(best, 0.0)
            least_distance = (own - top) / math.sqrt(distance**2 + max(top * (top - 2 * along), 0.0))
            middle = (own + top) / 2
            proved = lowest * (own - middle) / (distance + middle)
            clear = least_distance > angle * length and proved > max(noise, close, precision, faint)
            if not clear and least_distance < 0.9 * distance and winner >= 0:
                break
            if scanned == live:
                return flags + (EXTREME if proved > precision else UNDECIDED), front
            stop = min(front, 2 * scanned + FIRST_SCANNED) if scanned < front else live
            k = _scan(rays, residual, scanned, stop, scores)
            if scores[k] > best:
                best, winner = scores[k], k
            scanned = stop
        if winner < 0:
            break
        if winner >= front:
            _swap(rays, entry_at, place_of, winner, front)
            winner, front = front, front + 1
        active = _enter(rays, winner, active, basis, triangle, target, coordinates, scratch)
        if active < 0:
            break
    return flags + UNDECIDED, front


def _scan(rays: Floats, direction: Floats, start: int, stop: int, scores: Floats) -> int:
    """The column from `start` to `stop` that reaches farthest in this direction.

    It adds four coordinates at a time, which saves passes over `scores`.
    """
    out = scores[start:stop]
    for k in range(len(out)):
        out[k] = 0.0
    d = len(direction)
    for c in range(0, d - 3, 4):
        r0, r1 = rays[c, start:stop], rays[c + 1, start:stop]
        r2, r3 = rays[c + 2, start:stop], rays[c + 3, start:stop]
        w0, w1, w2, w3 = direction[c], direction[c + 1], direction[c + 2], direction[c + 3]
        for k in range(len(out)):
            out[k] += w0 * r0[k] + w1 * r1[k] + w2 * r2[k] + w3 * r3[k]
    for c in range(d - d % 4, d):
        r0, w0 = rays[c, start:stop], direction[c]
        for k in range(len(out)):
            out[k] += w0 * r0[k]
    best, winner = out[0], 0
    for k in range(len(out)):
        if out[k] > best:
            best, winner = out[k], k
    return start + winner


def _swap(rays: Floats, entry_at: Ints, place_of: Ints, a: int, b: int) -> None:
    for c in range(len(rays)):
        rays[c, a], rays[c, b] = rays[c, b], rays[c, a]
    entry_at[a], entry_at[b] = entry_at[b], entry_at[a]
    place_of[entry_at[a]], place_of[entry_at[b]] = a, b


def _project_out(basis: Floats, active: int, vector: Floats, parts: Floats) -> float:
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
        if left > 0.01 * removed:  # only cancellation calls for a second pass
            break
    return math.sqrt(left)


def _residual(basis: Floats, active: int, target: Floats, coordinates: Floats, residual: Floats) -> float:
    """Fills in the target less its parts along the first `active` rows, and returns the length left."""
    total = 0.0
    for c in range(len(target)):
        value = target[c]
        for k in range(active):
            value -= coordinates[k] * basis[k, c]
        residual[c] = value
        total += value**2
    return math.sqrt(total)


def _image_length(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for row in range(len(matrix)):
        value = 0.0
        for c in range(len(matrix)):
            value += matrix[row, c] * vector[c]
        total += value**2
    return math.sqrt(total)


def _enter(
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
    left = _project_out(basis, active, basis[active], triangle[active])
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
        _leave(leaving, active, basis, triangle, coordinates)


def _leave(gone: int, active: int, basis: Floats, triangle: Floats, coordinates: Floats) -> None:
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


def _inside_for_certain(triangle: Floats, precision: float, height: float, row: Floats) -> bool:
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
