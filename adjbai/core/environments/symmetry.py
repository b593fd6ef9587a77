"""An order on the hull's edges that rests on the geometry, and not on the order of the arms' rows."""

from collections.abc import Iterator

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints, in_chunks
from adjbai.core.design.canonical import tie_ranks
from adjbai.core.design.variance import squared_norms, whitened

_ENTRIES_AT_ONCE = 1 << 17  # an edge × arm table of this size fits in the processor's cache


def both_ways(edges: Ints) -> Ints:
    return np.vstack([edges, edges[:, ::-1]])


def distinct_edges(arm_set: ArmSet, weights: Floats, edges: Ints) -> Ints:
    """One (best, rival) row of ``edges`` for each class of symmetric ones, in a canonical order.

    Edges count as symmetric if they agree in all of their invariants, which no rotation changes. The
    invariants also order the classes. Within a class, the edge with the greatest coordinates is taken.
    """
    invariants = [*_hull_invariants(arm_set, edges), *_design_invariants(arm_set, weights, edges)]
    classes = np.column_stack([-tie_ranks(values) for values in invariants])
    by_coordinates = np.lexsort(coordinate_ranks(arm_set.arms)[edges].T[::-1])
    firsts = np.unique(classes[by_coordinates], axis=0, return_index=True)[1]
    return edges[by_coordinates[firsts]]


def coordinate_ranks(arms: Floats) -> Ints:
    """Each arm's place when the arms are sorted by their coordinates, greatest first."""
    return np.argsort(np.lexsort(-arms.T[::-1]))


def influences(arm_set: ArmSet, weights: Floats, edges: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Yields chunks of edges, with xᵀA(w)⁻¹(rival − best) for each edge and each weighted arm x.

    That is the arm's "influence": the factor with which its rewards enter the estimate of the rival's lead.
    """
    points = whitened(arm_set.coordinates, weights)
    played = points[weights > 0]
    for part in in_chunks(edges, max(_ENTRIES_AT_ONCE // max(played.shape), 1)):
        yield part, (points[part[:, 1]] - points[part[:, 0]]) @ played.T


def _hull_invariants(arm_set: ArmSet, edges: Ints) -> Floats:
    """Rows that describe each edge and the cones at its two vertices, with a column per edge."""
    arms = arm_set.arms
    degrees, spreads, to_centre = np.zeros(len(arms)), np.zeros(len(arms)), np.zeros(arms.shape)
    for vertex in np.unique(edges):
        steps = arms[arm_set.graph.neighbours(vertex)] - arms[vertex]
        degrees[vertex], spreads[vertex], to_centre[vertex] = len(steps), np.sum(steps**2), steps.mean(axis=0)
    at_vertices = np.array([degrees, spreads, squared_norms(to_centre), squared_norms(arms)])
    along = []
    for part in in_chunks(edges, _ENTRIES_AT_ONCE // arms.shape[1]):
        steps = arms[part[:, 1]] - arms[part[:, 0]]
        # A sum of two steps from a vertex never vanishes, so rounding error cannot order these values.
        along.append([squared_norms(steps), squared_norms(steps + to_centre[part[:, 0]])])
    return np.vstack([at_vertices[:, edges[:, 0]], np.hstack(along), at_vertices[:, edges[:, 1]]])


def _design_invariants(arm_set: ArmSet, weights: Floats, edges: Ints) -> Floats:
    """Rows that say how each edge's variance is spread over the arms, with a column per edge."""
    arms, shares = arm_set.arms, weights[weights > 0]
    centred = arms - arms.mean(axis=0)
    sizes, played = squared_norms(centred), centred[weights > 0]
    found = []
    for part, influence in influences(arm_set, weights, edges):
        squares = influence**2
        rows = [squares @ shares, squares**2 @ shares, squares @ (shares * squared_norms(arms[weights > 0]))]
        for vertices in part.T:
            squared_distances = sizes[vertices, None] - 2 * centred[vertices] @ played.T + sizes[weights > 0]
            rows.append((squares * squared_distances**2) @ shares)
        found.append(rows)
    return np.hstack(found)
