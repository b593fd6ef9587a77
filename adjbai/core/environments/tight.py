"""The "tight mean": the shortest θ whose min-gap lies on the edge that a design measures worst."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.design.canonical import TIED, tie_ranks
from adjbai.core.design.variance import rounding_doubt
from adjbai.core.environments.symmetry import both_ways, distinct_edges
from adjbai.core.errors import InfeasibleError
from adjbai.core.geometry.adjacency import last_digit_units
from adjbai.core.geometry.least_norm import least_norm

_LARGEST_MISS = 1e-6  # of a lead of 1; a solve that is further off has lost its digits to a thin edge


class TightEdge(NamedTuple):
    best: int
    rival: int
    mean: Floats  # the tight mean at Δ = 1; it is proportional to Δ


def least_norm_on_edge(edge: Floats, rows: Floats, bounds: Floats) -> Floats:
    """The shortest θ with ``rows @ θ ≥ bounds`` and ``edge @ θ = 1``."""
    along, across = edge / (edge @ edge), np.linalg.svd(edge[None])[2][1:].T
    theta = along + across @ least_norm(rows @ across, bounds - rows @ along)
    if not (abs(edge @ theta - 1) < _LARGEST_MISS and (rows @ theta > bounds - _LARGEST_MISS).all()):
        raise InfeasibleError(
            "the hardest edge is too thin to place a gap on it; give the arm set a `tolerance`"
        )
    return theta


def leads(arm_set: ArmSet, vertex: int, without: int = -1) -> Floats:
    """x − y for the neighbours y of x. By Lemma 1, a lead over these is a lead over every vertex."""
    neighbours = arm_set.graph.neighbours(vertex)
    return arm_set.candidates[vertex] - arm_set.candidates[neighbours[neighbours != without]]


def with_min_gap(mean: Floats, rows: Floats, delta: float) -> Floats:
    """A mean near this one whose least lead is ``delta``. Smaller leads come back to exactly that value."""
    mean = mean + least_norm(rows, delta - rows @ mean)
    return mean * delta / (rows @ mean).min()


def shortest_mean(arm_set: ArmSet, best: int) -> Floats:
    """The shortest θ under which this vertex leads every other by at least 1."""
    rows = leads(arm_set, best)
    return least_norm(rows, np.ones(len(rows)))


def tight_mean(arm_set: ArmSet, best: int, rival: int) -> Floats:
    """The shortest θ under which ``best`` leads ``rival`` by exactly 1, and the others by at least 1."""
    others = leads(arm_set, best, without=rival)
    edge = arm_set.candidates[best] - arm_set.candidates[rival]
    return least_norm_on_edge(edge, others, np.ones(len(others)))


def tight_edge(arm_set: ArmSet, weights: Floats | None = None) -> TightEdge:
    """Among the edges of greatest variance under ``weights``, the one with the shortest tight mean.

    The default is the Adjacent design. Remaining ties go to the first in the order of ``distinct_edges``.
    """
    weights = arm_set.design("adjacent").weights if weights is None else weights
    return _tight_edge(arm_set, weights.tobytes())


@lru_cache(maxsize=32)
def _tight_edge(arm_set: ArmSet, weight_bytes: bytes) -> TightEdge:
    weights = np.frombuffer(weight_bytes)
    spread = arm_set.edge_variances(weights)
    units = last_digit_units(arm_set.candidates, arm_set.graph, arm_set.tolerance)
    # Only the paper's setting has designs that allow for the arms' last digit.
    tie = TIED if arm_set.extras else max(TIED, rounding_doubt(arm_set.span, units, weights, spread.max()))
    edges = arm_set.graph.edges[spread >= spread.max() * (1 - tie)]
    edges = distinct_edges(arm_set, weights, both_ways(edges))
    # A vertex's shortest mean is a lower bound for the tight means of its edges, which spares most of them.
    vertices, position = np.unique(edges[:, 0], return_inverse=True)
    floors = np.array([np.linalg.norm(shortest_mean(arm_set, vertex)) for vertex in vertices])[position]
    found, shortest = [], np.inf
    for index in np.argsort(tie_ranks(floors), kind="stable"):
        if floors[index] >= shortest * (1 - TIED):
            break
        best, rival = map(int, edges[index])
        mean = tight_mean(arm_set, best, rival)
        if np.linalg.norm(mean) < shortest * (1 - TIED):
            found.append(TightEdge(best, rival, mean))
            shortest = float(np.linalg.norm(mean))
    return found[-1]
