"""The directions whose variances a design keeps small. Differences are never all held at once."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Floats, Ints, in_chunks, pair_numbers
from adjbai.core.design.span import Span, sticks_out
from adjbai.core.design.variance import root_and_kernel, squared_norms, variances_under
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import require_at_most

# These four affect only the speed.
_CHUNK = 1 << 18  # this many numbers are held at a time, so that they fit in the processor's cache
_FEW_POINTS = 64  # up to here, it is cheapest to list all pairs
_MANY_POINTS = 512  # beyond this, a scan skips the points that cannot be in the farthest pair
_TREE_DIMENSION = 5  # above this, a k-d tree no longer speeds up the search for far pairs
MAX_XY_ARMS = 50_000  # above that dimension a scan may visit every pair, so more arms would take too long


@dataclass(frozen=True)
class Differences:
    """z_i − z_j for each row (i, j) of ``pairs``, or for all pairs when that is None.

    The z are the rows of ``points``, which have the same columns as the arms. By default they are the arms.
    """

    pairs: Ints | None = None
    points: Floats | None = None


Directions = Floats | Differences
NO_KERNEL = np.empty((0, 0))  # the kernel of an invertible A


class Listed:
    """Directions in whitened coordinates, each known by a number. Here they are the rows of ``points``."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self.count = len(points)

    def vectors(self, numbers: Ints) -> Floats:
        return self._from(self._points, numbers)

    def mapped(self, matrix: Floats) -> "Listed":
        """The directions yᵀ·matrix, with the same numbers."""
        mapped = copy.copy(self)
        mapped._points = self._points @ matrix
        return mapped

    def scan(self, root: Floats, kernel: Floats = NO_KERNEL) -> tuple[Ints, Floats]:
        """The numbers and variances of some directions, including one of greatest variance.

        ``root`` and ``kernel`` describe A, as ``root_and_kernel`` gives them.
        """
        if kernel.size:
            parts = [variances_under(vectors, root, kernel) for vectors in self._chunks(self._points)]
        else:
            parts = [squared_norms(vectors) for vectors in self._chunks(self._points @ root)]
        return np.arange(self.count), np.concatenate(parts)

    def worst(self, coordinates: Floats, weights: Floats | Ints) -> float:
        """The greatest variance of any direction under these weights."""
        return float(self.scan(*root_and_kernel(coordinates, weights))[1].max())

    def mean_square(self, root: Floats, floor: float) -> Floats:
        """The mean of yyᵀ over the directions y with ‖y‖² ≥ ``floor``, once mapped by the square ``root``."""
        total, count = np.zeros_like(root), 0
        for vectors in self._chunks(self._points @ root):
            long = vectors[squared_norms(vectors) >= floor]
            total, count = total + long.T @ long, count + len(long)
        return total / count

    def _from(self, points: Floats, numbers: Ints) -> Floats:
        return points.take(numbers, 0)

    def _chunks(self, points: Floats) -> Iterator[Floats]:
        for numbers in in_chunks(np.arange(self.count), _CHUNK // self._points.shape[1]):
            yield self._from(points, numbers)


class _Pairs(Listed):
    def __init__(self, points: Floats, pairs: Ints) -> None:
        self._points, self.count = points, len(pairs)
        self._first, self._second = pairs.T

    def _from(self, points: Floats, numbers: Ints) -> Floats:
        return points.take(self._first[numbers], 0) - points.take(self._second[numbers], 0)


class AllPairs(Listed):
    """All differences, with the number i·K + j for i < j. A scan pairs each point with the farthest one."""

    def __init__(self, points: Floats) -> None:
        self._points, self.count = points, len(points) ** 2

    def _from(self, points: Floats, numbers: Ints) -> Floats:
        first, second = np.divmod(numbers, len(points))
        return points[first] - points[second]

    def mean_square(self, root: Floats, floor: float) -> Floats:
        points = (self._points - self._points.mean(axis=0)) @ root
        squares, total, count = squared_norms(points), np.zeros_like(root), 0
        for rows in in_chunks(points, max(8, _CHUNK // len(points))):
            long = squared_norms(rows)[:, None] + squares - 2 * rows @ points.T >= floor
            # Each pair comes up once for each of its points, and x(x − x′)ᵀ + x′(x′ − x)ᵀ is its yyᵀ.
            total += rows.T @ (rows * long.sum(axis=1)[:, None] - long @ points)
            count += long.sum()
        return 2 * total / count

    def scan(self, root: Floats, kernel: Floats = NO_KERNEL) -> tuple[Ints, Floats]:
        centred = self._points - self._points.mean(axis=0)
        escapes = kernel.size and sticks_out(centred @ kernel, centred).any()
        first, second = _far_pairs(centred @ (kernel if escapes else root))
        # Where pairs nearly tie, all points pick the same partner. Pairing each point with the one before it
        # as well gives the solver a more varied choice.
        ring = np.arange(min(len(centred), _MANY_POINTS))
        first, second = np.append(first, ring), np.append(second, np.roll(ring, 1))
        numbers = np.unique(pair_numbers(first, second, len(centred)))
        return numbers, variances_under(self.vectors(numbers), root, kernel)


def _far_pairs(points: Floats) -> tuple[Ints, Ints]:
    """Pairs of rows that are far apart, including the farthest pair."""
    squares = squared_norms(points)
    order = np.argsort(-squares, kind="stable")
    points, squares = points[order], squares[order]
    lengths = np.sqrt(squares)
    lifted = np.column_stack([points, squares])
    probes = np.column_stack([-2 * points, np.ones(len(points))])
    partners, start, widest = [], 0, 0.0
    # The longer row of a pair is at least half as long as the pair, so short rows need no search.
    while start < len(points) and (start < _MANY_POINTS or 2 * lengths[start] >= widest):
        if start >= _MANY_POINTS and points.shape[1] <= _TREE_DIMENSION:
            partners.append(_farthest_by_tree(points, squares, points[start:][2 * lengths[start:] >= widest]))
            break
        rows = slice(start, start + max(8, _CHUNK // len(points)))
        distances = probes[rows] @ lifted.T
        partners.append(distances.argmax(axis=1))
        widest = max(widest, np.linalg.norm(points[rows] - points[partners[-1]], axis=1).max())
        start = rows.stop
    found = np.concatenate(partners)
    return order[: len(found)], order[found]


def _farthest_by_tree(points: Floats, squares: Floats, queries: Floats) -> Ints:
    """The point farthest from each query, by a search for nearest neighbours.

    ‖a − b‖² = 2‖a‖² + 2‖b‖² − ‖a + b‖², so with one more coordinate the farthest b is the one nearest to −a.
    """
    from scipy.spatial import KDTree

    tree = KDTree(np.column_stack([points, np.sqrt(2 * (squares.max() - squares))]))
    return tree.query(np.column_stack([-queries, np.zeros(len(queries))]))[1]


def require_in_span(directions: Directions, span: Span) -> None:
    """Raises an error if no combination of the arms gives one of the directions."""
    if not isinstance(directions, Differences):
        missed = span.misses(directions)
    elif directions.points is None:
        return
    elif directions.pairs is None:  # all differences are combinations of those from the first point
        missed = span.misses(directions.points - directions.points[0])
    else:
        first, second = directions.pairs.T
        missed = span.misses(directions.points[first] - directions.points[second])
    if missed.any():
        raise InfeasibleError(
            f"direction {missed.argmax()} (from 0) is no combination of the arms, so nothing estimates it"
        )


def in_span(directions: Directions, span: Span) -> Listed:
    """The directions in the coordinates of the arms' span."""
    require_in_span(directions, span)
    if not isinstance(directions, Differences):
        return Listed(span.express(directions))
    points = span.coordinates if directions.points is None else span.express(directions.points)
    return all_pairs(points) if directions.pairs is None else _Pairs(points, directions.pairs)


def all_pairs(points: Floats) -> Listed:
    """The differences between whitened points."""
    if len(points) <= _FEW_POINTS:
        return _Pairs(points, np.argwhere(np.tri(len(points), k=-1)))
    if points.shape[1] > _TREE_DIMENSION:
        require_at_most(len(points), MAX_XY_ARMS, f"arms for an XY design above {_TREE_DIMENSION} dimensions")
    return AllPairs(points)
