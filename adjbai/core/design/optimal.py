"""The Adjacent, XY and G designs (Eq. 35, 34 and 8), and designs for any other directions."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, as_arms, as_finite, as_scale, extras_of
from adjbai.core.design.canonical import canonical_order, reordered
from adjbai.core.design.directions import Differences, Directions, Listed, in_span, require_in_span
from adjbai.core.design.solver.determinant import ascend_again, greatest_determinant
from adjbai.core.design.solver.entropy import greatest_entropy, greatest_entropy_within, is_unique
from adjbai.core.design.solver.equal_weights import equal_weights
from adjbai.core.design.solver.proof import CERTIFIED_GAP, TARGET_GAP, Proof, Solution
from adjbai.core.design.solver.pruning import pruned
from adjbai.core.design.solver.search import Goal, blind_start, search
from adjbai.core.design.span import onto_span, whiten
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import rounding_doubt
from adjbai.core.errors import InputError, RunError
from adjbai.core.geometry.adjacency import Adjacency, adjacency, last_digit_units, tolerance_for
from adjbai.core.geometry.flatness import flatten
from adjbai.core.limits import require_at_most
from adjbai.core.one_thread import one_thread

DESIGN_KINDS = ("adjacent", "xy", "g")
MAX_SUPPORT = 5_000  # a design may need at most this many arms, since the work grows with their cube
_MOST_PRUNED = 5_000  # with more arms, a search is quicker than pruning equal weights down to few arms


@dataclass(frozen=True)
class Design:
    """Shares of the budget, one per arm. The least possible worst variance lies in [lower_bound, value].

    >>> design = adjbai.optimal_design([[1, 0], [0, 1]])
    >>> design.weights, round(design.lower_bound, 6), round(design.value, 6)
    (array([0.5, 0.5]), 4.0, 4.0)
    """

    weights: Floats
    value: float
    lower_bound: float


def directions_of(arms: Floats, kind: str, graph: Adjacency | None) -> Directions:
    """The directions that a kind of design is for. Only the Adjacent design needs the ``graph``."""
    if not isinstance(kind, str) or kind not in DESIGN_KINDS:
        raise InputError(f"unknown design {kind!r}; choose from {', '.join(DESIGN_KINDS)}")
    if kind == "g":
        return arms
    if kind == "xy":
        return Differences()
    assert graph is not None
    if len(graph.representative) != len(arms):
        raise InputError(
            f"graph is the adjacency of {len(graph.representative)} arms, not of these {len(arms)}"
        )
    return Differences(graph.edges)


@one_thread()
def optimal_design(
    arms: ArrayLike,
    kind: str | None = None,
    *,
    directions: ArrayLike | Differences | None = None,
    graph: Adjacency | None = None,
    sparse: bool = False,
    tolerance: float | None = None,
) -> Design:
    """The weights λ that minimise max_y yᵀA(λ)⁻¹y, certified to a relative gap of 1e-6.

    The directions y are the hull's edges for ``kind="adjacent"`` (the default), all differences of arms for
    ``"xy"``, the arms for ``"g"``, or the rows of ``directions``. ``graph`` saves computing the adjacency
    again. ``tolerance`` is that of ``adjacency``, and defaults to that of ``graph``. An ``ArmSet`` brings
    its own candidates, which then give the directions, and its noise scales, which weigh A(λ).

    Of several optimal designs, this is the one of greatest entropy, which neither the order of the rows nor
    an invertible linear map changes. With ``sparse``, it is one on at most r(r+1)/2 + 1 arms, r being the
    dimension of their span. Where the numbers look rounded, a tie that only their last digit breaks still
    counts as one. The gap is then as large as that digit explains, and at most 1e-3.

    >>> square = [[1, 0], [0, 1], [-1, 0], [0, -1]]
    >>> design = adjbai.optimal_design(square, "g")
    >>> design.weights, round(design.value, 6)
    (array([0.25, 0.25, 0.25, 0.25]), 2.0)
    """
    if extras_of(arms):
        arm_set = cast(Any, arms)
        if directions is None:
            kind, directions = None, arm_set.directions("adjacent" if kind is None else kind)
        arms, graph, tolerance = arm_set.scaled_arms, None, 0
    given, tolerance = as_arms(arms), tolerance_for(arms, graph, tolerance)
    arms = flatten(given, tolerance)
    if min(len(arms), matrix_entries(arms.shape[1])) > MAX_SUPPORT:  # the rank may still be low enough
        require_design_size(*whiten(arms).coordinates.shape)
    if directions is None and graph is None and kind in (None, "adjacent"):
        graph = adjacency(given, tolerance=tolerance)
    if directions is None:
        directions = directions_of(arms, "adjacent" if kind is None else kind, graph)
    elif kind is not None:
        raise InputError("give either a kind of design or directions, not both")
    elif not isinstance(directions, Differences):
        directions = _as_vectors(directions, arms.shape[1])
        if arms is not given:
            directions = onto_span(directions, arms)
    elif directions.points is not None and arms is not given:
        directions = replace(directions, points=onto_span(directions.points, arms))
    if sparse:
        span = whiten(arms)
        return _solve(span.coordinates, in_span(directions, span), kind, sparse=True)[0]
    order = canonical_order(arms)
    span = whiten(arms[order])
    require_in_span(directions, span)  # before sorting, so that an error names the caller's row
    targets = in_span(reordered(directions, order), span)
    design, proof = _solve(span.coordinates, targets, kind, sparse=False)
    # Directions that are no differences of arms have any scale, so an arm's own length stands in for theirs.
    variance = design.value if isinstance(directions, Differences) else 1.0
    units = last_digit_units(given, graph, tolerance)
    doubt = rounding_doubt(span, units, design.weights, variance)
    if doubt > CERTIFIED_GAP and np.ptp(design.weights) > 0:
        weights = greatest_entropy_within(span.coordinates, targets, design.weights, proof, doubt)
        value = targets.worst(span.coordinates, weights)
        design = Design(weights, value, min(design.lower_bound, value))
    return replace(design, weights=design.weights[np.argsort(order)])


def _solve(arms: Floats, directions: Listed, kind: str | None, sparse: bool) -> tuple[Design, Proof]:
    found = equal_weights(arms, directions)
    if sparse or not found.is_within(TARGET_GAP):
        found = _sparse_optimum(arms, directions, kind, found)
        if not found.is_within(CERTIFIED_GAP):
            raise RunError(
                "the design could not be certified: "
                f"the optimum lies between {found.proof.bound:.9g} and {found.value:.9g}"
            )
        if not (sparse or is_unique(arms, found.weights, found.proof)):
            weights = greatest_entropy(arms, directions, found.weights, found.proof)
            found = found._replace(weights=weights, value=directions.worst(arms, weights))
    return Design(found.weights, found.value, min(found.proof.bound, found.value)), found.proof


def _sparse_optimum(arms: Floats, directions: Listed, kind: str | None, equal: Solution) -> Solution:
    """An optimal design on few arms, from the cheapest start that suits the problem."""
    if equal.is_within(TARGET_GAP):
        if len(arms) <= _MOST_PRUNED:
            return pruned(arms, directions, equal)
    elif kind == "g" and (found := greatest_determinant(arms)):
        return pruned(arms, directions, found, ascend_again)
    start = blind_start(arms, directions, equal.directions)
    return pruned(arms, directions, search(arms, directions, start, Goal()))


def require_design_size(arms: int, rank: int) -> None:
    most = min(arms, matrix_entries(rank))
    require_at_most(most, MAX_SUPPORT, "arms in a design (the lesser of K and d(d+1)/2)")


def _as_vectors(directions: ArrayLike, dimension: int) -> Floats:
    vectors = np.atleast_2d(as_finite(directions, "directions"))
    if vectors.shape[1:] != (dimension,):
        raise InputError(f"directions must be rows of {dimension} numbers, not of shape {vectors.shape}")
    if not vectors.any():
        raise InputError("at least one direction must differ from zero")
    return vectors


def inverse_square(delta: float) -> float:
    """1/Δ², which turns a design's value into a complexity."""
    return as_scale(delta, "delta") ** -2
