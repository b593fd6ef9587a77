"""The vertices and edges of an arm set's convex hull."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Bools, Ints, as_arms

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The graph of the arms' convex hull, in row numbers of the arms."""

    vertices: Ints  # ascending; of a duplicated arm, the first copy
    edges: Ints  # (m, 2), i < j, sorted
    representative: Ints  # (K,) the row of each arm's first copy
    thin: Bools  # (m,) whether the edge is hair-thin

    def neighbours(self, vertex: int) -> Ints:
        """The vertices that share an edge with this arm (or its first copy), ascending."""
        starts, ends = self._neighbour_lists
        row = self.representative[vertex]
        return ends[starts[row] : starts[row + 1]].copy()

    @cached_property
    def _neighbour_lists(self) -> tuple[Ints, Ints]:
        tails, heads = np.vstack([self.edges[:, ::-1], self.edges]).T
        order = np.argsort(tails, kind="stable")
        return np.searchsorted(tails[order], np.arange(len(self.representative) + 1)), heads[order]


def adjacency(
    arms: ArrayLike, *, method: str = "auto", tolerance: float | None = None, mapper: Mapper = map
) -> Adjacency:
    """The vertices and edges of the arms' convex hull."""
    from scipy.optimize import nnls

    arms = as_arms(arms)
    _, first, inverse = np.unique(arms.round(13) + 0.0, axis=0, return_index=True, return_inverse=True)
    rows = np.sort(first)
    left, spread, _ = np.linalg.svd(arms[rows] - arms[rows].mean(axis=0), full_matrices=False)
    points = left[:, spread > 1e-12 * spread[0]]

    def exposed(face: list[int], among: list[int]) -> bool:
        others = points[[k for k in among if k not in face]] - points[face[0]]
        if len(face) == 2:
            along = points[face[1]] - points[face[0]]
            others = others - np.outer(others @ along, along) / (along @ along)
        target = np.append(np.zeros(points.shape[1]), 1)
        return not len(others) or nnls(np.vstack([others.T, np.ones(len(others))]), target)[1] > 1e-12

    vertices = [i for i in range(len(rows)) if exposed([i], list(range(len(rows))))]
    edges = rows[np.array([pair for pair in combinations(vertices, 2) if exposed(list(pair), vertices)])]
    return Adjacency(rows[vertices], edges, first[inverse], np.zeros(len(edges), dtype=bool))
