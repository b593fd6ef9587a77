"""Arms whose numbers were rounded: whether H_Adjacent rests on the errors, and the arm set without them."""

from collections.abc import Sequence

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, as_positive
from adjbai.core.design.directions import Differences
from adjbai.core.design.optimal import CERTIFIED_GAP, optimal_design, require_design_size
from adjbai.core.design.span import flatten, whiten
from adjbai.core.geometry.adjacency import NEARLY_FLAT, adjacency


def within_tolerance(arms: Floats, tolerance: float | None, names: Sequence[str] | None = None) -> ArmSet:
    """The arm set without the dimensions, vertices and edges that errors within the tolerance explain."""
    flat = flatten(arms, as_positive(tolerance, "tolerance")) if tolerance else arms
    require_design_size(*whiten(flat).coordinates.shape)  # before the hull, which takes long on such a set
    return ArmSet(flat, adjacency(arms, tolerance=tolerance), names=names)


def thin_free_share(arm_set: ArmSet) -> float | None:
    """The share of H_Adjacent that is left without hair-thin edges and dimensions, if H rests on them."""
    flat, graph = flatten(arm_set.arms, NEARLY_FLAT), arm_set.graph
    if graph.thin.all() or flat is arm_set.arms or whiten(flat).coordinates.shape[1] == arm_set.rank:
        return arm_set.thin_free_share
    value = optimal_design(flat, directions=Differences(graph.edges[~graph.thin])).value
    share = value / arm_set.design("adjacent").value
    return share if share < 1 - 100 * CERTIFIED_GAP else None
