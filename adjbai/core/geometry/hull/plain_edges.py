"""A quick proof that a pair of vertices is an edge. In many dimensions it succeeds for most pairs.

The proof tries one plane: of those through both vertices, the one farthest from the origin. Its normal is a
weighted mean of the two vertices, so only points with a large inner product with one of them can come near.
"""

import numpy as np

from adjbai.core.arrays import Bools, Floats

_LEAST_DIMENSION = 16  # below it, too few pairs pass to repay the test
_ALIGNED = 24  # the points with this many largest inner products are measured; one bound covers the rest
_CLEARANCE = 1e-3  # a proof needs this margin, ten times THIN_ANGLE, so that it passes no thin edge


class PlainEdges:
    """The points must lie in the unit ball. Distances up to ``noise`` count as zero."""

    def __init__(self, points: Floats, noise: float) -> None:
        self._points, self.clearance = points, max(_CLEARANCE, 10 * noise)
        self._applies = points.shape[1] >= _LEAST_DIMENSION and len(points) > _ALIGNED + 1
        if self._applies:
            gram = points @ points.T
            self._squares = gram.diagonal().copy()
            np.fill_diagonal(gram, -np.inf)
            self._aligned = np.argpartition(gram, -_ALIGNED, axis=1)[:, -_ALIGNED:].copy()
            self._overlaps = np.take_along_axis(gram, self._aligned, axis=1)  # the least comes first

    def at(self, tail: int, asked: Bools) -> Bools:
        """Which of the ``asked`` points plainly share an edge with this one."""
        plain, heads = np.zeros_like(asked), np.flatnonzero(asked)
        if not self._applies:
            return plain
        points, own, aligned = self._points, self._squares[tail], self._aligned
        products = points @ points[tail]
        squares = (own + self._squares[heads] - 2 * products[heads]).clip(min=1e-12)
        shares = (own - products[heads]) / squares

        def highest(with_tail: Floats, with_head: Floats, is_in_pair: Bools) -> Floats:
            heights = with_tail + shares[:, None] * (with_head - with_tail)
            return np.where(is_in_pair, -np.inf, heights).max(axis=1)

        near_tail = highest(
            self._overlaps[tail], points[heads] @ points[aligned[tail]].T, aligned[tail] == heads[:, None]
        )
        near_head = highest(products[aligned[heads]], self._overlaps[heads], aligned[heads] == tail)
        elsewhere = (1 - shares) * self._overlaps[tail, 0] + shares * self._overlaps[heads, 0]
        leads = own - shares**2 * squares - np.max([near_tail, near_head, elsewhere], axis=0)
        # The normal is at most 1 long, so no edge is nearer than lead · length / 2 to the cone of the others.
        plain[heads] = (shares >= 0) & (shares <= 1) & (leads * np.sqrt(squares) / 2 > self.clearance)
        return plain
