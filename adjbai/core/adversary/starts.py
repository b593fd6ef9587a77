"""The attacks from which a search begins. Each aims at one edge, and hides that edge from the algorithm."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.worst_drift.drift import Drift, drift_covariance, reach
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.canonical import TIED, tie_ranks
from adjbai.core.environments.symmetry import (
    both_ways,
    coordinate_ranks,
    distinct_edges,
    influence_factors,
    influences,
)
from adjbai.core.environments.tight import tight_mean
from adjbai.core.errors import InfeasibleError

_MOST_EDGES = 8
_MOST_EDGES_TRIED = 64  # a tight mean takes long on a large hull, and many may lie outside the ball
_FAR_DECOYS, _UNHELPFUL_DECOYS = 2, 2  # pairs of arms, for each edge
# A mild lure moves θ this share of the way to the ball's surface, which leaves most of the ball to the swing.
_MILD = 0.3
_LONGEST = 0.9  # a mean's norm may have this share of the radius, so that θ can still drift


def starts(arm_set: ArmSet, gap: float, radius: float) -> list[Attack]:
    """Several attacks on each of the edges that are hardest to measure."""
    attacks = []
    for edge, mean in islice(_edges_with_means(arm_set, gap, radius), _MOST_EDGES):
        swing = radius * _noisiest_direction(arm_set, edge)
        attacks.append(Attack(Drift.still(mean), swing, radius))
        for lure in _lures(arm_set, edge):
            for strength in (_MILD, 1.0):
                shift = strength * reach(mean, lure, radius) * lure
                attacks.append(Attack(Drift.there_and_back(mean, shift, radius), swing, radius))
    return attacks


def _edges_with_means(arm_set: ArmSet, gap: float, radius: float) -> Iterator[tuple[Ints, Floats]]:
    """Yields (best, rival) and the tight mean, by falling variance under a mixture of two usual designs."""
    weights = _usual_weights(arm_set)
    variances = np.tile(arm_set.edge_variances(weights), 2)
    edges = both_ways(arm_set.graph.edges)
    variance_of = dict(zip(map(tuple, edges.tolist()), variances, strict=True))
    edges = distinct_edges(arm_set, weights, edges)
    order = np.argsort(
        -tie_ranks(np.array([variance_of[tuple(one)] for one in edges.tolist()])), kind="stable"
    )
    for edge in edges[order[:_MOST_EDGES_TRIED]]:
        with suppress(InfeasibleError):  # the edge is too thin
            mean = gap * tight_mean(arm_set, *edge)
            if np.linalg.norm(mean) < _LONGEST * radius:
                yield edge, mean


def _usual_weights(arm_set: ArmSet) -> Floats:
    return (arm_set.design("adjacent").weights + arm_set.design("g").weights) / 2


def _noisiest_direction(arm_set: ArmSet, edge: Ints) -> Floats:
    """The unit vector along which a swing adds most to the variance of the edge's estimated gap."""
    weights = _usual_weights(arm_set)
    ((_, (influence,)),) = influences(arm_set, weights, edge[None])
    covariance = drift_covariance(arm_set.arms[weights > 0], weights[weights > 0], influence)
    direction = np.linalg.eigh(covariance)[1][:, -1]
    return direction * np.sign(direction[np.abs(direction).argmax()])


def _lures(arm_set: ArmSet, edge: Ints) -> list[Floats]:
    """Directions in which the edge looks unimportant: one of its arms far ahead, or other arms ahead of both.

    Between two decoys that look tied, an algorithm spends its rounds on the wrong pair.
    """
    best, rival = arm_set.candidates[edge]
    lures = [rival - best, best - rival]
    for one, other in [*_far_decoys(arm_set, edge), *_unhelpful_decoys(arm_set, edge)]:
        with suppress(InfeasibleError):
            # The sum of the two tight means ties the decoys, ahead of all other arms.
            lures.append(tight_mean(arm_set, one, other) + tight_mean(arm_set, other, one))
    return [lure for lure in lures if lure.any()]


def _far_decoys(arm_set: ArmSet, edge: Ints) -> Iterator[tuple[int, int]]:
    """The vertices farthest from the edge, each with its farthest neighbour."""
    points, vertices = arm_set.candidates, arm_set.graph.vertices
    distances = np.linalg.norm(points[vertices] - points[edge].mean(axis=0), axis=1)
    farthest = vertices[np.lexsort((coordinate_ranks(points)[vertices], -tie_ranks(distances)))]
    for decoy in farthest[~np.isin(farthest, edge)][:_FAR_DECOYS]:
        yield decoy, farthest[np.isin(farthest, arm_set.graph.neighbours(decoy))][0]


def _unhelpful_decoys(arm_set: ArmSet, edge: Ints) -> Ints:
    """The edges whose two arms tell least about this edge's gap. Of edges that tie, one stands for all."""
    points, edges = influence_factors(arm_set, _usual_weights(arm_set))[1], arm_set.graph.edges
    told = (points @ (points[edge[0]] - points[edge[1]])) ** 2
    ranks = tie_ranks(told[edges].sum(axis=1), slack=TIED * told.max())
    order = np.lexsort((*np.sort(coordinate_ranks(arm_set.candidates)[edges]).T, ranks))
    firsts = np.unique(ranks[order], return_index=True)[1]
    return edges[order[firsts[:_UNHELPFUL_DECOYS]]]
