"""An order on the hull's edges that rests on the geometry, and not on the order of the arms' rows."""

from collections.abc import Iterator

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints, in_chunks
from adjbai.core.design.canonical import tie_ranks
from adjbai.core.design.variance import inverse_root, squared_norms

_ENTRIES_AT_ONCE = 1 << 16  # a few edge × arm tables of this size fit in the processor's cache
_LARGEST_TABLE = 1 << 24  # entries of a candidate × arm table, which take 130 MB


def both_ways(edges: Ints) -> Ints:
    return np.vstack([edges, edges[:, ::-1]])


def distinct_edges(arm_set: ArmSet, weights: Floats, edges: Ints) -> Ints:
    """One (best, rival) row of ``edges`` for each class of symmetric ones, in a canonical order.

    Edges count as symmetric if they agree in all of their invariants, which no rotation changes. The
    invariants also order the classes. Within a class, the edge with the greatest coordinates is taken.
    """
    classes = np.zeros(len(edges), dtype=np.int64)
    for values in (*_hull_invariants(arm_set, edges), *_design_invariants(arm_set, weights, edges)):
        if (ranks := tie_ranks(values)).any():  # each invariant splits the classes, greatest value first
            classes = np.unique(classes * len(edges) - ranks, return_inverse=True)[1]
    by_coordinates = np.lexsort(coordinate_ranks(arm_set.candidates)[edges].T[::-1])
    firsts = np.unique(classes[by_coordinates], return_index=True)[1]
    return edges[by_coordinates[firsts]]


def coordinate_ranks(arms: Floats) -> Ints:
    """Each arm's place when the arms are sorted by their coordinates, greatest first."""
    return np.argsort(np.lexsort(-arms.T[::-1]))


def influences(arm_set: ArmSet, weights: Floats, edges: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Yields chunks of edges, with xᵀA(w)⁻¹(rival − best)/σ_x² for each edge and each weighted arm x.

    That is the arm's "influence": the factor with which its rewards enter the estimate of the rival's lead.
    """
    played, points = influence_factors(arm_set, weights)
    played = played[weights > 0]
    table = points @ played.T if _table_pays(edges, len(points), len(played)) else None
    for part in in_chunks(edges, max(_ENTRIES_AT_ONCE // max(played.shape), 1)):
        best, rival = part.T
        yield part, (points[rival] - points[best]) @ played.T if table is None else table[rival] - table[best]


def influence_factors(arm_set: ArmSet, weights: Floats) -> tuple[Floats, Floats]:
    """The arms and the candidates, in coordinates in which an influence is their inner product."""
    root = inverse_root(arm_set.scaled_coordinates, weights)
    arms = arm_set.scaled_coordinates @ root / arm_set.noise_scales[:, None]
    return arms, arm_set.candidate_coordinates @ root


def _table_pays(edges: Ints, candidates: int, played: int) -> bool:
    """Whether to compute a row for each candidate once, and not again for each of its edges."""
    return len(edges) > 2 * candidates and candidates * played <= _LARGEST_TABLE


def _hull_invariants(arm_set: ArmSet, edges: Ints) -> Floats:
    """Rows that describe each edge and the cones at its two vertices, with a column per edge."""
    points = arm_set.candidates
    degrees, spreads, to_centre = np.zeros(len(points)), np.zeros(len(points)), np.zeros(points.shape)
    for vertex in np.unique(edges):
        steps = points[arm_set.graph.neighbours(vertex)] - points[vertex]
        degrees[vertex], spreads[vertex] = len(steps), np.vdot(steps, steps)
        to_centre[vertex] = steps.mean(axis=0)
    at_vertices = np.array([degrees, spreads, squared_norms(to_centre), squared_norms(points)])
    along = []
    for part in in_chunks(edges, _ENTRIES_AT_ONCE // points.shape[1]):
        steps = points[part[:, 1]] - points[part[:, 0]]
        # A sum of two steps from a vertex never vanishes, so rounding error cannot order these values.
        along.append([squared_norms(steps), squared_norms(steps + to_centre[part[:, 0]])])
    return np.vstack([at_vertices[:, edges[:, 0]], np.hstack(along), at_vertices[:, edges[:, 1]]])


def _design_invariants(arm_set: ArmSet, weights: Floats, edges: Ints) -> Floats:
    """Rows that say how each edge's variance is spread over the arms, with a column per edge."""
    arms, shares = arm_set.arms, weights[weights > 0]
    centred, played = arm_set.candidates - arms.mean(axis=0), arms[weights > 0] - arms.mean(axis=0)
    sizes, played_sizes = squared_norms(centred), squared_norms(played)
    sized_shares = shares * squared_norms(arms[weights > 0])

    def remoteness(vertices: Ints) -> Floats:
        """Each played arm's share, times the fourth power of its distance from each vertex."""
        return shares * (sizes[vertices, None] - 2 * centred[vertices] @ played.T + played_sizes) ** 2

    table = remoteness(np.arange(len(centred))) if _table_pays(edges, len(centred), len(played)) else None
    found = []
    for part, influence in influences(arm_set, weights, edges):
        squares = influence**2
        at_ends = [np.vecdot(squares, remoteness(ends) if table is None else table[ends]) for ends in part.T]
        found.append([squares @ shares, squares**2 @ shares, squares @ sized_shares, *at_ends])
    return np.hstack(found)
