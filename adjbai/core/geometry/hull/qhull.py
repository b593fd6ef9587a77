"""The hull of many points in few dimensions, with Qhull's help.

Qhull cuts flat faces into triangles, so not all of its edges are real. It only names the pairs to test.
"""

import contextlib

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.doubts import stop_if_unclear
from adjbai.core.geometry.hull.graph import Graph, graph_from
from adjbai.core.geometry.hull.rays import Cones, classify
from adjbai.core.geometry.hull.verdicts import EXTREME, Standard
from adjbai.core.geometry.hull.vertices import inward_axes, lifted_cones, vertices_among

# By dimension, the numbers of points for which Qhull beats testing pairs and its facets fit in memory.
QHULL_SIZES = {3: range(300, 2**62), 4: range(500, 200_001), 5: range(1500, 50_001)}
_MANY_NEIGHBOURS = 256  # a test from a vertex with more is slow, so the edge is tested from its other vertex
_SAMPLE = 200  # a sample of about this many points shows whether the facets would exhaust memory
_MOST_SAMPLE_FACETS = 15_000  # scattered points give the sample fewer facets, and points on a curve more


def qhull_graph(frame: Frame, standard: Standard) -> Graph | None:
    """Tests points only against their neighbours in Qhull's triangulation. None if that is not enough."""
    as_given = standard.noise == 0
    vertices = np.arange(len(frame.points))
    for is_second_pass in (False, True):
        facets = _triangulation(frame.points.take(vertices, axis=0), as_given)
        if facets is None:
            return None
        on_hull = np.bincount(facets.ravel(), minlength=len(vertices)) > 0
        vertices = vertices[on_hull]
        points = frame.points[vertices]
        tails, heads = _shared_facets((np.cumsum(on_hull) - 1)[facets], len(vertices))
        starts = np.searchsorted(tails, np.arange(len(vertices) + 1))
        # The second pass asks for less, so that a borderline vertex is not doubted again.
        rule = standard._replace(angle=1.0, noise=standard.noise / (4 if is_second_pass else 1))
        verdicts, normals = classify(lifted_cones(points, starts, heads, tails == heads), rule)
        stop_if_unclear(verdicts, verdicts, standard)
        vertex_verdicts = verdicts[tails == heads]
        known = vertex_verdicts & EXTREME > 0
        if known.all():
            break
        if as_given or is_second_pass:
            return None
        vertices = vertices_among(frame, vertices, standard, known)[0]

    tails, heads = tails[tails != heads], heads[tails != heads]
    starts -= np.arange(len(starts))
    degree = np.diff(starts)
    asked = degree[tails] <= np.maximum(degree[heads], _MANY_NEIGHBOURS)
    verdicts, _ = classify(Cones(points, points, inward_axes(normals), starts, heads, asked), standard)
    stop_if_unclear(verdicts, vertex_verdicts, standard)
    if as_given and (verdicts[asked] & EXTREME == 0).any():
        return None
    pairs = np.column_stack([tails, heads])
    return graph_from(frame, vertices, vertex_verdicts, pairs[verdicts > 0], verdicts[verdicts > 0])


def _triangulation(points: Floats, strict: bool) -> Ints | None:
    """Qhull's facets. None if it fails, would exhaust memory or, if `strict`, skips a point."""
    from scipy.spatial import ConvexHull, QhullError

    count, rank = points.shape
    with contextlib.suppress(QhullError):
        # Above three dimensions, points on a curve have quadratically many facets. A sample shows it.
        if rank > 3 and count > 2 * _SAMPLE:
            sample = ConvexHull(points[:: count // _SAMPLE], qhull_options="QJ")
            if len(sample.simplices) > _MOST_SAMPLE_FACETS:
                return None
        hull = ConvexHull(points, qhull_options="Qc" if strict else "")
        return None if strict and len(hull.coplanar) else hull.simplices
    return None


def _shared_facets(facets: Ints, count: int) -> tuple[Ints, Ints]:
    """The sorted pairs of points on a common facet, both ways round, and each point with itself."""
    from scipy.sparse import csr_array

    starts = np.arange(len(facets) + 1) * facets.shape[1]
    incidence = csr_array((np.ones(facets.size, dtype=bool), facets.ravel(), starts), (len(facets), count))
    shared = (incidence.T @ incidence).tocsr()
    return np.repeat(np.arange(count), np.diff(shared.indptr)), shared.indices.astype(np.int64)
