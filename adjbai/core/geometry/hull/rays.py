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

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.geometry.hull.projection import (
    enter,
    fill_residual,
    is_inside_for_certain,
    leave,
    project_out,
)
from adjbai.core.geometry.hull.verdicts import (
    CLOSE,
    DOUBTFUL,
    EXTREME,
    FAINT,
    FAINT_RANGE,
    THIN,
    THIN_ANGLE,
    UNDECIDED,
    Standard,
    Verdicts,
)

INTERPRETED_STEPS = 700_000  # Python takes about as long for this many steps as numba takes to load
FIRST_SCANNED = 64  # a scan tries this many rays before the rest, which affects only the speed
NO_HINTS = np.zeros((0, 0), np.int64)
_CANCELLED = 1e-3  # rounding error would turn a residual that is shorter than this share of its ray
_NEARLY_PROJECTED = 0.9  # a plane that proves less than this share of the distance is improved on first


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

    steps = (_judge, _scan, _swap, enter, leave, project_out, fill_residual)
    for helper in (*steps, _image_length, is_inside_for_certain):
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

    ``projection`` explains `basis`, `triangle` and the active rays.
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
    for _ in range(100 + 30 * d):  # rounding error could make the method cycle; the ray is then UNDECIDED
        distance = fill_residual(basis, active, target, coordinates, residual) if active < d else 0.0
        if 0 < distance < _CANCELLED * length:
            distance = project_out(basis, active, residual, scratch)
        # Moving each point by δ moves the residual by up to δ times the sum of the weights.
        mass = 0.0
        for k in range(active):
            mass += triangle[k, d + 1] * height / triangle[k, d]
        margin = digit_margin = distance * height / max(mass, 1.0)
        if 0 < margin < max(noise, close):
            margin /= min(1.0, 2 * _image_length(shape, residual) / distance + 1e-300)
        if margin <= noise:
            if noise > 0 or (active == d and is_inside_for_certain(triangle, precision, height, scratch)):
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
            if not clear and least_distance < _NEARLY_PROJECTED * distance and winner >= 0:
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
        active = enter(rays, winner, active, basis, triangle, target, coordinates, scratch)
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


def _image_length(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for row in range(len(matrix)):
        value = 0.0
        for c in range(len(matrix)):
            value += matrix[row, c] * vector[c]
        total += value**2
    return math.sqrt(total)
