"""The hull of arms that span a plane."""

from functools import cache

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.doubts import NoClearGap
from adjbai.core.geometry.hull.exact import exact_rows
from adjbai.core.geometry.hull.graph import Graph, graph_from
from adjbai.core.geometry.hull.verdicts import (
    DOUBTFUL,
    EXTREME,
    FAINT,
    FAINT_RANGE,
    THIN,
    THIN_ANGLE,
    Standard,
)
from adjbai.core.geometry.hull.vertices import vertices_among


def polygon_graph(frame: Frame, standard: Standard) -> Graph:
    ring = corners(frame, standard.noise)
    margins, angles = bends(frame.points[ring])
    if ((margins > standard.noise) & (margins < standard.close)).any():
        raise NoClearGap
    if standard.noise and (margins <= standard.noise).any():
        ring = ring[np.isin(ring, vertices_among(frame, ring, standard, known=margins > standard.noise)[0])]
        margins, angles = bends(frame.points[ring])
    flat = angles < THIN_ANGLE / 10  # so strict that a regular polygon needs 600,000 corners to look thin
    vertices, places = np.unique(ring, return_inverse=True)
    verdicts = (EXTREME + THIN * (flat | np.roll(flat, -1))).astype(np.uint8)
    sizes = np.select([margins <= standard.doubt, margins < FAINT_RANGE * standard.doubt], [DOUBTFUL, FAINT])
    corner_verdicts = np.empty(len(ring), np.uint8)
    corner_verdicts[places] = EXTREME + sizes
    return graph_from(
        frame, vertices, corner_verdicts, np.column_stack([places, np.roll(places, -1)]), verdicts
    )


def corners(frame: Frame, noise: float) -> Ints:
    """The vertices of the numbers as given, in order around the hull (Andrew's monotone chain).

    Points within `noise` of a side may be left out.
    """
    outer = _outer_points(frame, noise)
    outer = outer[np.argsort(frame.given[outer] @ [1, 1j])]  # complex numbers sort lexicographically
    xs, ys = frame.points[outer].T.tolist()
    exact = cache(lambda: exact_rows(frame.given))  # built only if some turn is too slight for floating point
    doubt = 2 * frame.precision

    def chain(order: range) -> list[int]:
        kept: list[int] = []
        for c in order:
            while len(kept) > 1:
                a, b = kept[-2], kept[-1]
                ux, uy, vx, vy = xs[b] - xs[a], ys[b] - ys[a], xs[c] - xs[a], ys[c] - ys[a]
                turn = ux * vy - uy * vx
                if abs(turn) <= doubt * (abs(ux) + abs(uy) + abs(vx) + abs(vy) + doubt):
                    (ax, ay), (bx, by), (cx, cy) = map(exact(), outer[[a, b, c]].tolist())
                    turn = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
                if turn > 0:
                    break
                kept.pop()
            kept.append(c)
        return kept[:-1]

    return outer[chain(range(len(outer))) + chain(range(len(outer) - 1, -1, -1))]


def bends(ring: Floats) -> tuple[Floats, Floats]:
    """Each corner's distance from the line through its neighbours, and the angle that it turns."""
    at = ring @ [1, 1j]
    before, after = at - np.roll(at, 1), np.roll(at, -1) - at
    turn = after * before.conj()
    # A sharp corner is as far from the others as its shorter side is long.
    sides = np.minimum(np.abs(before), np.abs(after))
    return np.where(turn.real < 0, sides, np.abs(turn.imag / np.abs(before + after))), np.abs(np.angle(turn))


def _outer_points(frame: Frame, noise: float) -> Ints:
    """Drops the points inside a polygon of a few extreme ones (Akl and Toussaint's filter)."""
    outer, columns = np.arange(len(frame.points)), np.ascontiguousarray(frame.points.T)
    for sides in (6, 24):
        angles = 2 * np.pi * (np.arange(sides) + 0.3) / sides
        extremes = [(np.array([np.cos(a), np.sin(a)]) @ columns).argmax() for a in angles]
        ring = columns[:, extremes].T
        inside = np.ones(len(outer), dtype=bool)
        for start, (dx, dy) in zip(ring, np.roll(ring, -1, axis=0) - ring, strict=True):
            if dx or dy:
                inward = np.array([-dy, dx])
                depth = -noise * np.hypot(dx, dy) / 2 if noise else 8 * frame.precision
                inside &= inward @ columns > inward @ start + depth
        inside[extremes] = False
        outer, columns = outer[~inside], columns.compress(~inside, axis=1)
    return outer
