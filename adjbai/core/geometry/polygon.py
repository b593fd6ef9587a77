"""The hull of arms that span a plane."""

from functools import cache

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.geometry.exact import as_integers
from adjbai.core.geometry.frame import Frame


def exact_corners(frame: Frame) -> Ints:
    """The vertices of the numbers as given, in order around the hull (Andrew's monotone chain)."""
    outer = _outer_points(frame)
    outer = outer[np.argsort(frame.given[outer] @ [1, 1j])]  # complex numbers sort lexicographically
    xs, ys = frame.points[outer].T.tolist()
    integers = cache(lambda: as_integers(frame.given[outer]).tolist())
    doubt = 2 * frame.precision

    def chain(order: range) -> list[int]:
        kept: list[int] = []
        for c in order:
            while len(kept) > 1:
                a, b = kept[-2], kept[-1]
                ux, uy, vx, vy = xs[b] - xs[a], ys[b] - ys[a], xs[c] - xs[a], ys[c] - ys[a]
                turn = ux * vy - uy * vx
                if abs(turn) <= doubt * (abs(ux) + abs(uy) + abs(vx) + abs(vy) + doubt):
                    (ax, ay), (bx, by), (cx, cy) = integers()[a], integers()[b], integers()[c]
                    turn = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
                if turn > 0:
                    break
                kept.pop()
            kept.append(c)
        return kept[:-1]

    return outer[chain(range(len(outer))) + chain(range(len(outer) - 1, -1, -1))]


def bends(ring: Floats) -> tuple[Floats, Floats]:
    """Each corner's distance from the line through its neighbours, and the angle that it turns."""
    corners = ring @ [1, 1j]
    before, after = corners - np.roll(corners, 1), np.roll(corners, -1) - corners
    turn = after * before.conj()
    # A sharp corner is as far from the others as its shorter side is long.
    sides = np.minimum(np.abs(before), np.abs(after))
    return np.where(turn.real < 0, sides, np.abs(turn.imag / np.abs(before + after))), np.abs(np.angle(turn))


def _outer_points(frame: Frame) -> Ints:
    """All points but those well inside a polygon of extreme ones (Akl and Toussaint's filter)."""
    outer, columns = np.arange(len(frame.points)), np.ascontiguousarray(frame.points.T)
    for sides in (6, 24):
        angles = 2 * np.pi * np.arange(sides) / sides
        ring = columns[:, [(np.array([np.cos(a), np.sin(a)]) @ columns).argmax() for a in angles]].T
        inside = np.ones(len(outer), dtype=bool)
        for start, (dx, dy) in zip(ring, np.roll(ring, -1, axis=0) - ring, strict=True):
            if dx or dy:
                inward = np.array([-dy, dx])
                inside &= inward @ columns > inward @ start + 8 * frame.precision
        outer, columns = outer[~inside], columns.compress(~inside, axis=1)
    return outer
