"""The directions whose variances a design keeps small. Differences of arms are never all held at once."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.span import RANGE_TOLERANCE, Span
from adjbai.core.design.variance import root_and_kernel, squared_norms, variances_under
from adjbai.core.errors import InfeasibleError

_CHUNK = 1 << 18  # numbers held at a time, which stay in cache
_FEW_ARMS = 64


@dataclass(frozen=True)
class Differences:
    """x_i − x_j for each row (i, j) of ``pairs``, or for all pairs of arms when that is None."""

    pairs: Ints | None = None


Directions = Floats | Differences


class Listed:
    """Directions in whitened coordinates, each known by a number."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors = vectors
        self.count = len(vectors)

    def vectors(self, numbers: Ints) -> Floats:
        return self._vectors[numbers]

    def scan(self, root: Floats, kernel: Floats) -> tuple[Ints, Floats]:
        """The numbers and variances of some directions, a worst one among them."""
        numbers = np.arange(self.count)
        step = max(1, _CHUNK // len(root))
        parts = [
            variances_under(self.vectors(numbers[start : start + step]), root, kernel)
            for start in range(0, self.count, step)
        ]
        return numbers, np.concatenate(parts)

    def worst(self, coordinates: Floats, weights: Floats) -> float:
        return float(self.scan(*root_and_kernel(coordinates, weights))[1].max())


class _Pairs(Listed):
    def __init__(self, coordinates: Floats, pairs: Ints) -> None:
        self._points = coordinates
        self._first, self._second = np.ascontiguousarray(pairs.T)
        self.count = len(pairs)

    def vectors(self, numbers: Ints) -> Floats:
        return self._points.take(self._first[numbers], 0) - self._points.take(self._second[numbers], 0)


class _AllPairs(Listed):
    """The pair i < j has the number i·K + j. A scan pairs each arm with the one farthest from it."""

    def __init__(self, coordinates: Floats) -> None:
        self._points = coordinates
        self.count = len(coordinates) ** 2

    def vectors(self, numbers: Ints) -> Floats:
        first, second = np.divmod(numbers, len(self._points))
        return self._points[first] - self._points[second]

    def scan(self, root: Floats, kernel: Floats) -> tuple[Ints, Floats]:
        centred = self._points - self._points.mean(axis=0)
        outside = centred @ kernel
        escapes = squared_norms(outside).max() > RANGE_TOLERANCE**2 * squared_norms(centred).max()
        first, second = _far_pairs(outside if escapes else centred @ root)
        numbers = np.unique(np.minimum(first, second) * len(centred) + np.maximum(first, second))
        return numbers, variances_under(self.vectors(numbers), root, kernel)


def _far_pairs(points: Floats) -> tuple[Ints, Ints]:
    """Pairs of far-apart rows, the farthest pair among them."""
    halves = squared_norms(points) / 2
    step = max(1, _CHUNK // len(points))
    partners = [
        (halves - points[start : start + step] @ points.T).argmax(axis=1)
        for start in range(0, len(points), step)
    ]
    return np.arange(len(points)), np.concatenate(partners)


def in_span(directions: Directions, span: Span) -> Listed:
    """The directions in the span's coordinates."""
    points = span.coordinates
    if not isinstance(directions, Differences):
        held = span.holds(directions)
        if not held.all():
            raise InfeasibleError(
                f"direction {held.argmin()} (from 0) is no combination of the arms, so no design can estimate it"
            )
        return Listed(directions @ span.transform)
    if directions.pairs is not None:
        return _Pairs(points, directions.pairs)
    if len(points) <= _FEW_ARMS:
        return _Pairs(points, np.argwhere(np.tri(len(points), k=-1)))
    return _AllPairs(points)
