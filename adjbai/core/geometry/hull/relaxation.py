"""A search for a plane that proves a pair of vertices to be an edge, where the one in ``plain_edges`` fails.

It starts from that plane and turns it again and again, until it passes just above the highest other point.
This is the relaxation method of Agmon, Motzkin and Schoenberg. Many pairs are searched at once, by matrix
products in single precision. Where no proof is found, the points nearest to the last plane are nearly always
those that decide the pair, so the test in ``rays`` tries them first.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Bools, Floats, Ints, in_chunks
from adjbai.core.geometry.hull.rays import FIRST_SCANNED

Singles = NDArray[np.float32]

# These constants affect only the speed, since a pair without a proof goes on to the test in ``rays``.
_LEAST_DIMENSION, _LEAST_POINTS = 10, 150  # below either, the test in ``rays`` is as quick by itself
_SAMPLE = 200  # this many random pairs show whether the search is worth running on all
_LEAST_PROVED = 0.4  # it is worth running if it proves this share of them
_OVERSHOOT = 0.03  # a turn puts the highest point below the plane by this share of the plane's height
_LONGEST_TURN = 0.3  # for a normal of length 1; a pair that needs a longer one is probably no edge
_MOST_TURNS = 12  # a pair that needs more is left to the test
_PAIRS_AT_ONCE = 8192  # this bounds the memory
_HEIGHTS_AT_ONCE = 1 << 16  # this many fit in the processor's cache


class Relaxation:
    """The points must lie in the unit ball. ``clearance`` is the margin that a proof needs.

    It must be far above the error of single precision, which is at most 3e-5 in 500 dimensions.
    """

    def __init__(self, points: Floats, clearance: float) -> None:
        self._points, self._clearance = points.astype(np.float32), clearance
        count, dimension = points.shape
        self.pays = dimension >= _LEAST_DIMENSION and count >= _LEAST_POINTS
        if self.pays:
            tails, steps = np.random.default_rng(0).integers(1, count, (2, _SAMPLE))
            proved, _ = self._turn(np.column_stack([tails, (tails + steps) % count]))
            self.pays = proved.mean() >= _LEAST_PROVED

    def search(self, pairs: Ints) -> tuple[Bools, Ints]:
        """Which pairs are proved to be edges and, for each of the others, the points nearest to its plane."""
        proved, nearest = [np.empty(0, bool)], [np.empty((0, FIRST_SCANNED), np.int64)]
        for part in in_chunks(pairs, _PAIRS_AT_ONCE):
            is_edge, normals = self._turn(part)
            proved.append(is_edge)
            for heights in self._heights(part[~is_edge], normals[~is_edge]):
                nearest.append(np.argpartition(heights, -FIRST_SCANNED)[:, -FIRST_SCANNED:].copy())
        return np.concatenate(proved), np.concatenate(nearest)

    def _turn(self, pairs: Ints) -> tuple[Bools, Singles]:
        """Which pairs are proved to be edges, and the normal of each pair's last plane."""
        tails, heads = self._points[pairs.T]
        along, lengths = _units(heads - tails)
        outward, levels = _units(_without(tails, along))
        normals, last_turns = outward.copy(), np.zeros_like(outward)
        proved, rows = np.zeros(len(pairs), bool), np.arange(len(pairs))
        for _ in range(_MOST_TURNS):
            current = normals[rows]
            winners = [heights.argmax(axis=1) for heights in self._heights(pairs[rows], current)]
            highest = self._points[np.concatenate(winners)]
            leads = np.vecdot(tails[rows] - highest, current)
            # An edge is at least this far from the cone of the others. Rounding may leave the plane sloping.
            margins = lengths[rows] * (leads / 2 - np.abs(np.vecdot(along[rows], current)))
            is_edge = margins > self._clearance * np.sqrt(np.vecdot(current, current))
            proved[rows[is_edge]] = True
            rows, highest, leads = rows[~is_edge], highest[~is_edge], leads[~is_edge]

            # A turn keeps both vertices at their height, and undoes no part of the last turn.
            turns, last = _without(_without(highest, along[rows]), outward[rows]), last_turns[rows]
            turns, reach = _units(turns - np.vecdot(turns, last).clip(max=0)[:, None] * last)
            drops = _OVERSHOOT * levels[rows] - leads
            goes_on = (drops > 0) & (drops < _LONGEST_TURN * reach)
            if not goes_on.any():
                break
            rows, turns = rows[goes_on], turns[goes_on]
            normals[rows] -= (drops[goes_on] / reach[goes_on])[:, None] * turns
            last_turns[rows] = turns
        return proved, normals

    def _heights(self, pairs: Ints, normals: Singles) -> Iterator[Singles]:
        """Yields how far the other points reach along each pair's normal, for a few pairs at a time."""
        size = max(_HEIGHTS_AT_ONCE // len(self._points), 32)
        for part, directions in zip(in_chunks(pairs, size), in_chunks(normals, size), strict=True):
            heights = directions @ self._points.T
            heights[np.arange(len(part))[:, None], part] = -np.inf
            yield heights


def _units(vectors: Singles) -> tuple[Singles, Singles]:
    """The rows scaled to length 1, unless they are zero, and the lengths that they had."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return vectors / lengths.clip(min=1e-20)[:, None], lengths


def _without(vectors: Singles, units: Singles) -> Singles:
    """Each row without its part along the matching unit vector."""
    return vectors - np.vecdot(vectors, units)[:, None] * units
