"""The hull's graph in the form in which an algorithm walks along it."""

from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Ints
from adjbai.core.design.canonical import canonical_order
from adjbai.core.environments.symmetry import both_ways


class VertexGraph(NamedTuple):
    """Vertex v is the candidate ``rows[v]``, and has the ``neighbours[starts[v] : starts[v + 1]]``."""

    rows: Ints  # in canonical order
    starts: Ints
    neighbours: Ints

    @classmethod
    def of(cls, arm_set: ArmSet) -> Self:
        graph = arm_set.graph
        rows = graph.vertices[canonical_order(arm_set.candidates[graph.vertices])].astype(np.int64)
        numbers = np.zeros(len(arm_set.candidates), np.int64)
        numbers[rows] = np.arange(len(rows))
        tails, heads = numbers[both_ways(graph.edges)].T
        order = np.lexsort([heads, tails])
        return cls(rows, tails[order].searchsorted(np.arange(len(rows) + 1)), heads[order])

    def padded_neighbours(self, vertices: Ints) -> Ints:
        """A row for each of these vertices. A short row repeats its last neighbour."""
        firsts, ends = self.starts[vertices, None], self.starts[vertices + 1, None]
        return self.neighbours[np.minimum(firsts + np.arange((ends - firsts).max()), ends - 1)]
