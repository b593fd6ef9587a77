"""Which points are vertices of the hull."""

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.doubts import stop_if_unclear
from adjbai.core.geometry.hull.exact import as_integers, in_cone, require_affordable
from adjbai.core.geometry.hull.rays import FIRST_SCANNED, Cones, classify
from adjbai.core.geometry.hull.verdicts import UNDECIDED, Standard, Verdicts
from adjbai.core.geometry.hull.vertex_limit import longest_first, most_vertices, require_few

DENSELY_MANY = 10_000  # with more points that rounding leaves in doubt, finding the nearest ones saves time


def vertices_among(
    frame: Frame, rows: Ints, standard: Standard, known: Bools | None = None
) -> tuple[Ints, Verdicts, Floats]:
    """The vertices among `rows`, with the verdict and the cone's axis of each that was not known."""
    points, rank = frame.points[rows], frame.points.shape[1]
    members = longest_first(points)
    # The first pass keeps every point that is outermost in some direction, and the second drops those that
    # barely are. In a single pass, many small removals would add up and shrink a dense curve.
    for rule in (standard._replace(close=0.0, angle=0.0, doubt=0.0), standard._replace(angle=1.0)):
        asked = np.ones(len(members), dtype=bool) if known is None else ~known[members]
        cones = lifted_cones(points, np.array([0, len(members)]), members, asked)
        if known is not None and standard.doubt and np.count_nonzero(asked) > DENSELY_MANY:
            cones = cones._replace(hints=_nearest(points[members], asked))
        verdicts, normals = classify(cones, rule, most_vertices(rank) if known is None else len(members))
        stop_if_unclear(verdicts, verdicts, standard)
        kept = (verdicts > 0) | ~asked
        members, verdicts = members[kept], verdicts[kept]
        if known is None:
            require_few(len(members), rank)

    undecided = np.flatnonzero(verdicts & UNDECIDED)
    if len(undecided):
        require_affordable(len(undecided), len(members), rank + 1)
        rays = np.column_stack([as_integers(frame.given, rows[members]), np.ones(len(members), object)])
        inside = [k for k in undecided if in_cone(rays[k], np.delete(rays, k, axis=0))]
        members, verdicts = np.delete(members, inside), np.delete(verdicts, inside)
    order = np.argsort(rows[members])
    return rows[members[order]], verdicts[order], inward_axes(normals[members[order]])


def lifted_cones(points: Floats, starts: Ints, members: Ints, asked: Bools) -> Cones:
    """For each group of points y, the cone of (y, 1), whose extreme rays are the group's vertices."""
    lifted = np.column_stack([points, np.ones(len(points))])
    apexes = np.zeros((len(starts) - 1, lifted.shape[1]))
    return Cones(lifted, apexes, apexes + np.eye(lifted.shape[1])[-1], starts, members, asked)


def inward_axes(normals: Floats) -> Floats:
    """An axis for the cone at each vertex, from the normal of the plane that separated that vertex."""
    return -normals[:, :-1] / np.maximum(np.linalg.norm(normals[:, :-1], axis=1, keepdims=True), 1e-300)


def _nearest(points: Floats, asked: Bools) -> Ints:
    """The points nearest to each asked one. On a densely sampled surface, they decide if it is a vertex."""
    from scipy.spatial import KDTree

    return KDTree(points).query(points[asked], FIRST_SCANNED)[1]
