"""The vertices and edges of an arm set's convex hull."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Bools, Floats, Ints, as_arms, as_positive, as_whole
from adjbai.core.errors import InputError
from adjbai.core.geometry.frame import frame_of
from adjbai.core.geometry.hull import Mapper, hull_graph
from adjbai.core.geometry.vertex_limit import refuse_before_whitening

NEARLY_FLAT = 1e-5  # of the columns' ranges


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The graph of the arms' convex hull, in row numbers of the arms."""

    vertices: Ints  # ascending; of a duplicated arm, the first copy
    edges: Ints  # (m, 2), i < j, sorted
    representative: Ints  # (K,) the row of each arm's first copy
    thin: Bools  # (m,) whether the edge is hair-thin

    def first_copy(self, row: object) -> int:
        number = as_whole(row, "an arm's row number", least=0)
        if number >= len(self.representative):
            raise InputError(f"there is no arm {number} (from 0) among {len(self.representative)}")
        return int(self.representative[number])

    def neighbours(self, vertex: int) -> Ints:
        """The vertices that share an edge with this arm (or its first copy), ascending."""
        starts, ends = self._neighbour_lists
        row = self.first_copy(vertex)
        return ends[starts[row] : starts[row + 1]].copy()

    @cached_property
    def most_neighbours(self) -> int:
        return int(np.bincount(self.edges.ravel()).max())

    @cached_property
    def _neighbour_lists(self) -> tuple[Ints, Ints]:
        tails, heads = np.vstack([self.edges[:, ::-1], self.edges]).T
        order = np.argsort(tails, kind="stable")
        return np.searchsorted(tails[order], np.arange(len(self.representative) + 1)), heads[order]


def adjacency(
    arms: ArrayLike, *, method: str = "auto", tolerance: float | None = None, mapper: Mapper = map
) -> Adjacency:
    """The vertices and edges of the convex hull of the rows of `arms`.

    Differences at the level of double rounding are ignored, and all others count. `tolerance` also ignores
    errors up to that share of each column's range: 1e-6 suits unit-length arms saved with six decimals.
    `method="lp"` is Appendix C's far slower procedure. A large job is cut into chunks and run through
    `mapper(function, chunks)`, which returns the results in order.
    """
    if method not in ("auto", "lp"):
        raise InputError(f'method must be "auto" or "lp", not {method!r}')
    tolerance = as_positive(tolerance, "tolerance") if tolerance not in (None, 0) else 0.0
    arms = as_arms(arms)
    if tolerance <= NEARLY_FLAT:
        refuse_before_whitening(arms)
    frame = frame_of(arms, tolerance)
    if method == "lp":
        from adjbai.core.geometry.pairwise import pairwise_graph

        graph = pairwise_graph(frame, tolerance > 0)
    else:
        graph = hull_graph(frame, tolerance > 0, mapper)
    edges, thin = frame.rows[graph.edges], graph.thin
    if frame.thickness < NEARLY_FLAT and not tolerance:
        thin = thin | _lost_when_flat(arms, edges, mapper)
    return Adjacency(frame.rows[graph.vertices], edges, frame.representative, thin)


def _lost_when_flat(arms: Floats, edges: Ints, mapper: Mapper) -> Bools:
    """Whitening magnifies a direction in which the arms barely vary, and hides how thin its edges are."""
    try:
        flat = adjacency(arms, tolerance=NEARLY_FLAT, mapper=mapper)
    except InputError:  # errors of that size leave no shape to speak of
        return np.ones(len(edges), dtype=bool)
    return ~np.isin(edges @ [len(arms), 1], flat.edges @ [len(arms), 1])
