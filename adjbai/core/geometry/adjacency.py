"""The vertices and edges of an arm set's convex hull."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import (
    Bools,
    Floats,
    Ints,
    as_arms,
    as_whole,
    extras_of,
    frozen,
    is_arm_set,
    pair_numbers,
)
from adjbai.core.errors import InputError
from adjbai.core.geometry.digits import Rounding, rounding_of
from adjbai.core.geometry.flatness import as_tolerance, determining_columns
from adjbai.core.geometry.frame import frame_of
from adjbai.core.geometry.hull.search import Mapper
from adjbai.core.geometry.hull.standards import hull_graph, rounded_graph
from adjbai.core.geometry.hull.vertex_limit import refuse_before_whitening
from adjbai.core.limits import require_at_most
from adjbai.core.waiting import shows_progress

# A direction is nearly flat if the arms vary along it by less than this share of the columns' ranges.
# Whitening magnifies it, so edges that rest on it must be marked as thin by a check of their own.
NEARLY_FLAT = 1e-5


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The graph of the arms' convex hull, in row numbers of the arms. Its arrays are read-only.

    An edge is "hair-thin" if a very small change in the arms would remove it.

    >>> square = adjbai.adjacency([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> square.neighbours(0), square.most_neighbours
    (array([1, 3]), 2)
    """

    vertices: Ints  # in ascending order; a duplicated arm is represented by its first copy
    edges: Ints  # (m, 2), i < j, sorted
    representative: Ints  # (K,) the row of each arm's first copy
    thin: Bools  # (m,) whether the edge is hair-thin
    tolerance: float = 0.0  # the largest error that was allowed for, as a share of its column's range
    rounding: str = ""  # the digits that gave the tolerance, such as "6 decimals", unless the caller gave it
    changed: bool = False  # whether allowing for `rounding` removed a dimension, a vertex or an edge

    def __post_init__(self) -> None:
        for name in ("vertices", "edges", "representative", "thin"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    def first_copy(self, row: object) -> int:
        number = as_whole(row, "an arm's row number", least=0)
        if number >= len(self.representative):
            raise InputError(f"there is no arm {number} (from 0) among {len(self.representative)}")
        return int(self.representative[number])

    def neighbours(self, vertex: int) -> Ints:
        """The vertices that share an edge with this arm (or its first copy), ascending."""
        starts, neighbours = self._neighbour_lists
        row = self.first_copy(vertex)
        return neighbours[starts[row] : starts[row + 1]].copy()

    @cached_property
    def most_neighbours(self) -> int:
        return int(np.bincount(self.edges.ravel()).max())

    @cached_property
    def _neighbour_lists(self) -> tuple[Ints, Ints]:
        tails, heads = np.vstack([self.edges[:, ::-1], self.edges]).T
        order = np.argsort(tails, kind="stable")
        return np.searchsorted(tails[order], np.arange(len(self.representative) + 1)), heads[order]


@shows_progress
def adjacency(
    arms: ArrayLike, *, method: str = "auto", tolerance: float | None = None, mapper: Mapper = map
) -> Adjacency:
    """The vertices and edges of the convex hull of the rows of `arms`, or of an `ArmSet`'s candidates.

    By default, numbers that look rounded lose the dimensions, vertices and edges that their last digit
    explains. `tolerance=0` takes them as given, and a positive one allows for errors up to that share of
    each column's range. Differences at the level of double rounding never count.
    `method="lp"` is Appendix C's far slower procedure. A large job is cut into chunks and run through
    `mapper(function, chunks)`, which returns the results in order.

    >>> graph = adjbai.adjacency([[0, 0], [2, 0], [0, 2], [0.5, 0.5]])  # the last arm is inside
    >>> graph.vertices.tolist(), graph.edges.tolist()
    ([0, 1, 2], [[0, 1], [0, 2], [1, 2]])
    """
    if method not in ("auto", "lp"):
        raise InputError(f'method must be "auto" or "lp", not {method!r}')
    tolerance = tolerance_for(arms, None, tolerance)
    arms = as_arms(cast(Any, arms).given_candidates if extras_of(arms) else arms)
    if (tolerance or 0) <= NEARLY_FLAT:
        refuse_before_whitening(arms)
    rounding = rounding_of(arms) if tolerance is None else Rounding(np.zeros(arms.shape[1]))
    kept = determining_columns(arms, rounding.units) if rounding.description else slice(None)
    columns = arms[:, kept]
    frame = frame_of(columns, tolerance or 0.0, rounding.units[kept])
    if method == "lp":
        from adjbai.core.geometry.hull import pairwise

        require_at_most(len(frame.points), pairwise.MAX_LP_ARMS, 'distinct arms for method="lp"')
    if rounding.description:
        graph, smoothed = rounded_graph(frame, mapper)
    else:
        graph, smoothed = hull_graph(frame, bool(tolerance), mapper), False
    vertices, edges, thin = graph.vertices, graph.edges, graph.thin
    if method == "lp":
        vertices, edges, thin = pairwise.pairwise_graph(frame, graph)
    edges, thin = _in_order(frame.rows[edges], thin, len(arms))
    if frame.thickness < NEARLY_FLAT and not tolerance and not smoothed:
        thin = thin | _lost_when_flat(columns, edges, mapper)
    return Adjacency(
        np.sort(frame.rows[vertices]),
        edges,
        frame.representative,
        thin,
        tolerance=rounding.tolerance if tolerance is None else tolerance,
        rounding=rounding.description,
        changed=smoothed or columns.shape != arms.shape,
    )


def tolerance_for(arms: Any, graph: Adjacency | None, tolerance: float | None) -> float | None:
    """The caller's tolerance, or else the one that made the ``graph``, or else that of an ``ArmSet``."""
    if tolerance is not None:
        return as_tolerance(tolerance)
    if graph is not None:
        return None if graph.rounding else graph.tolerance
    return arms.tolerance if is_arm_set(arms) else None


def last_digit_units(arms: Floats, graph: Adjacency | None, tolerance: float | None) -> Floats:
    """A bound on the unit in each column's last digit, or zeros if the numbers count as exact.

    A graph still knows of the rounding after the arms have been flattened or stored.
    """
    if graph is None:
        share = rounding_of(arms).tolerance if tolerance is None else 0.0
    else:
        share = graph.tolerance if graph.rounding else 0.0
    return share * np.ptp(arms, axis=0) if share else np.zeros(arms.shape[1])


def _in_order(edges: Ints, thin: Bools, count: int) -> tuple[Ints, Bools]:
    """Sorts the edges, with i < j in each, and keeps each edge's mark in ``thin`` beside it."""
    keys = 2 * pair_numbers(edges[:, 0], edges[:, 1], count) + thin  # the last bit carries the mark
    numbers, marks = np.divmod(np.sort(keys), 2)
    return np.column_stack(np.divmod(numbers, count)), marks == 1


def _lost_when_flat(arms: Floats, edges: Ints, mapper: Mapper) -> Bools:
    """Which edges vanish when the nearly flat directions are dropped.

    Whitening magnifies those directions, so the hull's own test cannot see how thin these edges are.
    """
    try:
        flat = adjacency(arms, tolerance=NEARLY_FLAT, mapper=mapper)
    except InputError:  # without those directions, no hull is left
        return np.ones(len(edges), dtype=bool)
    return ~np.isin(edges @ [len(arms), 1], flat.edges @ [len(arms), 1])
