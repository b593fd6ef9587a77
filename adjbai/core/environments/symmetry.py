"""An order on the hull's edges that rests on the geometry, and not on the order of the arms' rows."""

from collections.abc import Iterator

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.variance import inverse_root, squared_norms

TIED = 1e-5  # relative; above the designs' own tolerance
_ENTRIES_AT_ONCE = 1 << 17  # of an edge × arm table, which then stays in the processor's cache


def tie_ranks(values: Floats) -> Ints:
    """Each non-negative value's rank, from 0 for the least. Values that nearly agree share a rank."""
    order = np.argsort(values)
    ranks = np.zeros(len(values), dtype=np.int64)
    ranks[order[1:]] = np.cumsum(values[order[:-1]] < values[order[1:]] * (1 - TIED))
    return ranks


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


def whitened_arms(arm_set: ArmSet, weights: Floats) -> Floats:
    """The arms in coordinates in which A(w) is the identity."""
    return arm_set.coordinates @ inverse_root(arm_set.coordinates, weights)


def influences(arm_set: ArmSet, weights: Floats, edges: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Some edges at a time, with xᵀA(w)⁻¹(rival − best) for each edge and each weighted arm x.

    That is the factor with which a reward of x enters the estimate of the rival's lead.
    """
    whitened = whitened_arms(arm_set, weights)
    played = whitened[weights > 0]
    for part in _parts(edges, max(played.shape)):
        yield part, (whitened[part[:, 1]] - whitened[part[:, 0]]) @ played.T


def _parts(edges: Ints, columns: int) -> list[Ints]:
    step = max(_ENTRIES_AT_ONCE // columns, 1)
    return np.split(edges, range(step, len(edges), step))


def _hull_invariants(arm_set: ArmSet, edges: Ints) -> Floats:
    """Rows that describe each edge and the cones at its two ends, with a column per edge."""
    arms = arm_set.arms
    degrees, spreads, to_centre = np.zeros(len(arms)), np.zeros(len(arms)), np.zeros(arms.shape)
    for vertex in np.unique(edges):
        steps = arms[arm_set.graph.neighbours(vertex)] - arms[vertex]
        degrees[vertex], spreads[vertex], to_centre[vertex] = len(steps), np.sum(steps**2), steps.mean(axis=0)
    at_ends = np.array([degrees, spreads, squared_norms(to_centre), squared_norms(arms)])
    along = []
    for part in _parts(edges, arms.shape[1]):
        steps = arms[part[:, 1]] - arms[part[:, 0]]
        # A sum of two steps from a vertex never vanishes, so rounding error cannot order these values.
        along.append([squared_norms(steps), squared_norms(steps + to_centre[part[:, 0]])])
    return np.vstack([at_ends[:, edges[:, 0]], np.hstack(along), at_ends[:, edges[:, 1]]])


def _design_invariants(arm_set: ArmSet, weights: Floats, edges: Ints) -> Floats:
    """Rows that say how each edge's variance is spread over the arms, with a column per edge."""
    arms, shares = arm_set.arms, weights[weights > 0]
    centred = arms - arms.mean(axis=0)
    sizes, played = squared_norms(centred), centred[weights > 0]
    found = []
    for part, influence in influences(arm_set, weights, edges):
        squares = influence**2
        rows = [squares @ shares, squares**2 @ shares, squares @ (shares * squared_norms(arms[weights > 0]))]
        for end in part.T:
            squared_distances = sizes[end, None] - 2 * centred[end] @ played.T + sizes[weights > 0]
            rows.append((squares * squared_distances**2) @ shares)
        found.append(rows)
    return np.hstack(found)
