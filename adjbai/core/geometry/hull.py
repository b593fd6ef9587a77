"""The default method for vertices and edges.

It chooses which points the test in ``rays`` compares, and settles in integer arithmetic what that test leaves
open. A "feature" is a vertex or an edge, and its size is how far it stands out from the hull of the rest.
``rays`` defines the flags DOUBTFUL and FAINT, which mark small features.
"""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints, pair_numbers
from adjbai.core.errors import InputError
from adjbai.core.geometry.exact import as_integers, in_cone, require_affordable
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.plain_edges import PlainEdges
from adjbai.core.geometry.polygon import bends, corners
from adjbai.core.geometry.rays import (
    CLOSE,
    DOUBTFUL,
    EXTREME,
    FAINT,
    FAINT_RANGE,
    FIRST_SCANNED,
    FLAG_BITS,
    NO_HINTS,
    THIN,
    THIN_ANGLE,
    UNDECIDED,
    Cones,
    Standard,
    Verdicts,
    classify,
)
from adjbai.core.geometry.tilting import Tilting
from adjbai.core.geometry.vertex_limit import longest_first, most_vertices, refuse_plain_excess, require_few

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

# By dimension, the numbers of points for which Qhull beats testing pairs and its facets fit in memory.
QHULL_SIZES = {3: range(300, 2**62), 4: range(500, 200_001), 5: range(1500, 50_001)}
ROUNDING_GAP = 100  # rounding is recognised as such only when real features are this many times larger
CHUNK_WORK = 2_000_000  # a chunk with this many vertices² × dimension takes about half a second
PLAINLY_MANY = 30  # chance does not leave this many doubtful or faint features in one part of the search
DENSELY_MANY = 10_000  # with more points that rounding leaves in doubt, finding the nearest ones saves time


class Graph(NamedTuple):
    """A hull in the frame's point numbers. The edges have i < j and are sorted."""

    vertices: Ints
    edges: Ints
    vertex_verdicts: Verdicts
    edge_verdicts: Verdicts

    @property
    def thin(self) -> Bools:
        return self.edge_verdicts & THIN > 0


class _NoClearGap(Exception):
    """Some real features are nearly as small as floating-point error, so none may be dismissed."""


class _BentFaces(Exception):
    """So much of the hull is doubtful that rounding must have bent its faces."""


def hull_graph(frame: Frame, tolerant: bool, mapper: Mapper) -> Graph:
    """The hull of the numbers as given or, if `tolerant`, without what the frame's noise explains."""
    exact = Standard(0.0, 0.0, frame.noise_shape, frame.precision)
    if not tolerant:
        return _as_given(frame, exact, mapper)
    if frame.noise > 0.25 and not _is_simplex(frame):
        raise InputError(
            "the tolerance is close to the arm set's own thickness: raise it if the arms are meant to be "
            "flat in their narrowest direction, and lower it if not"
        )
    return _search(frame, exact._replace(noise=frame.noise), mapper)


def rounded_graph(frame: Frame, mapper: Mapper) -> tuple[Graph, bool]:
    """The hull without what the last saved digit explains, and whether that differs from the hull as given.

    Rounding gives a flat face many features below its own size and none just above. Scattered points and
    densely sampled curves have features of every size, which are real, so these sets stay as given.
    """
    if FAINT_RANGE * frame.digit_noise > 1:  # no feature could stand out from errors so large
        return hull_graph(frame, False, mapper), False
    noise, shape = frame.digit_noise, frame.digit_shape
    exact = Standard(0.0, 0.0, frame.noise_shape, frame.precision, doubt=noise, doubt_shape=shape)
    given = None
    # Rounding alone can make a hull too large or too hard, so a refusal here is not final.
    with contextlib.suppress(_BentFaces, InputError):
        given = _as_given(frame, exact, mapper)
        verdicts = np.concatenate([given.vertex_verdicts, given.edge_verdicts])
        if _excess_doubt(verdicts) <= 0 or _is_plainly_curved(given.vertex_verdicts):
            return given, False
    outer = given.vertices if given else np.arange(len(frame.points))
    outer_frame = replace(frame, rows=frame.rows[outer], given=frame.given[outer], points=frame.points[outer])
    try:
        smooth = _search(outer_frame, exact._replace(noise=noise, shape=shape), mapper)
    except InputError:  # there are too many pairs, but Qhull may manage the numbers as given
        if given is None and frame.points.shape[1] not in QHULL_SIZES:
            raise
        return given or hull_graph(frame, False, mapper), False
    smooth = smooth._replace(vertices=outer[smooth.vertices], edges=outer[smooth.edges])
    if _is_curved(smooth.vertex_verdicts):  # then real vertices may have been dropped
        with contextlib.suppress(InputError):
            given = given or hull_graph(frame, False, mapper)
            if len(given.vertices) > len(smooth.vertices):
                return given, False
    return smooth, given is None or not np.array_equal(given.edges, smooth.edges)


def _excess_doubt(verdicts: Verdicts) -> float:
    """Positive if there are more doubtful features than chance explains.

    Features of evenly spread sizes give one doubtful for every nine faint ones. The test allows one for two.
    """
    doubtful = np.count_nonzero(verdicts & DOUBTFUL)
    return float(doubtful - np.count_nonzero(verdicts & (DOUBTFUL | FAINT) == FAINT) / 2)


def _is_curved(vertex_verdicts: Verdicts) -> bool:
    """Whether most vertices barely stand out from their neighbours."""
    return bool(
        2 * np.count_nonzero(vertex_verdicts & (DOUBTFUL | FAINT)) > np.count_nonzero(vertex_verdicts)
    )


def _is_plainly_curved(vertex_verdicts: Verdicts) -> bool:
    """Whether the hull as given is clearly a dense curve. This spares a slow second search."""
    many_faint = np.count_nonzero(vertex_verdicts & FAINT) > PLAINLY_MANY
    return bool(many_faint and (vertex_verdicts & DOUBTFUL).any() and _is_curved(vertex_verdicts))


def _as_given(frame: Frame, exact: Standard, mapper: Mapper) -> Graph:
    """Ignores floating-point error if real features are clearly larger, and else ignores nothing."""
    if ROUNDING_GAP * frame.noise < 1:
        with contextlib.suppress(_NoClearGap):
            return _search(frame, exact._replace(noise=frame.noise, close=ROUNDING_GAP * frame.noise), mapper)
    return _search(frame, exact, mapper)


def _is_simplex(frame: Frame) -> bool:
    count, rank = frame.points.shape
    return count == rank + 1 or rank == 1


def _search(frame: Frame, standard: Standard, mapper: Mapper) -> Graph:
    count, rank = frame.points.shape
    if _is_simplex(frame):
        vertices = np.arange(count) if rank > 1 else np.sort([frame.given.argmin(), frame.given.argmax()])
        edges = vertices[np.column_stack(np.triu_indices(rank + 1, 1))]
        verdict = np.uint8(EXTREME)
        return Graph(vertices, edges, np.full(len(vertices), verdict), np.full(len(edges), verdict))
    if rank == 2:
        return _polygon_graph(frame, standard)
    if count in QHULL_SIZES.get(rank, ()) and (graph := _qhull_graph(frame, standard)):
        return graph
    refuse_plain_excess(frame.points, rank)
    vertices, vertex_verdicts, axes = _vertices(frame, np.arange(count), standard)

    # A pair is usually tested from just one of its vertices. It is tested from the other too if one is barely
    # a vertex, since its thin edges do not look thin from there. Under a tolerance all pairs are, since each
    # vertex must keep enough edges to span its cone.
    is_tolerant = standard.noise > standard.close
    ask_again = (vertex_verdicts & THIN > 0) | is_tolerant
    points = frame.points[vertices]
    noise = max(standard.noise, standard.close, standard.precision, standard.doubt)
    plain_edges = PlainEdges(points, noise)
    # Under a tolerance, the order in which rays are tried decides borderline edges, so it is left alone.
    tilting = None if is_tolerant else Tilting(points, plain_edges.clearance)
    work = partial(_test_pairs, points, axes, ask_again, plain_edges, tilting, standard)
    chunk_count = min(len(vertices) ** 2 * max(rank, 10) // CHUNK_WORK + 1, 256)
    chunks = [np.arange(first, len(vertices), chunk_count) for first in range(chunk_count)]
    parts, undecided = [], 0
    for pairs, verdicts in (mapper if chunk_count >= 4 else map)(work, chunks):
        _stop_if_unclear(verdicts, vertex_verdicts, standard)
        undecided += int(np.count_nonzero(verdicts & UNDECIDED))
        parts.append((pairs, verdicts))
        require_affordable(undecided, len(vertices), rank)
    pairs, verdicts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return _graph(frame, vertices, vertex_verdicts, pairs, verdicts)


def _stop_if_unclear(verdicts: Verdicts, vertex_verdicts: Verdicts, standard: Standard) -> None:
    """Abandons a search as soon as its verdicts show that it needs another standard."""
    is_bent = standard.doubt > standard.noise and _excess_doubt(verdicts) > PLAINLY_MANY
    if is_bent and not _is_plainly_curved(vertex_verdicts):
        raise _BentFaces
    if (verdicts & CLOSE).any():
        raise _NoClearGap


def _lifted(points: Floats, starts: Ints, members: Ints, asked: Bools) -> Cones:
    """For each group of points y, the cone of (y, 1), whose extreme rays are the group's vertices."""
    lifted = np.column_stack([points, np.ones(len(points))])
    apexes = np.zeros((len(starts) - 1, lifted.shape[1]))
    return Cones(lifted, apexes, apexes + np.eye(lifted.shape[1])[-1], starts, members, asked)


def _inward(normals: Floats) -> Floats:
    """An axis for the cone at each vertex, from the normal of the plane that separated that vertex."""
    return -normals[:, :-1] / np.maximum(np.linalg.norm(normals[:, :-1], axis=1, keepdims=True), 1e-300)


def _vertices(
    frame: Frame, candidates: Ints, standard: Standard, known: Bools | None = None
) -> tuple[Ints, Verdicts, Floats]:
    """The vertices among the candidates, with the verdict and the cone's axis of each that was not known."""
    points, rank = frame.points[candidates], frame.points.shape[1]
    members = longest_first(points)
    # The first pass keeps every point that is outermost in some direction, and the second drops those that
    # barely are. In a single pass, many small removals would add up and shrink a dense curve.
    for rule in (standard._replace(close=0.0, angle=0.0, doubt=0.0), standard._replace(angle=1.0)):
        asked = np.ones(len(members), dtype=bool) if known is None else ~known[members]
        cones = _lifted(points, np.array([0, len(members)]), members, asked)
        if known is not None and standard.doubt and np.count_nonzero(asked) > DENSELY_MANY:
            cones = cones._replace(hints=_nearest(points[members], asked))
        verdicts, normals = classify(cones, rule, most_vertices(rank) if known is None else len(members))
        _stop_if_unclear(verdicts, verdicts, standard)
        kept = (verdicts > 0) | ~asked
        members, verdicts = members[kept], verdicts[kept]
        if known is None:
            require_few(len(members), rank)

    undecided = np.flatnonzero(verdicts & UNDECIDED)
    if len(undecided):
        require_affordable(len(undecided), len(members), rank + 1)
        rays = np.column_stack([as_integers(frame.given, candidates[members]), np.ones(len(members), object)])
        inside = [k for k in undecided if in_cone(rays[k], np.delete(rays, k, axis=0))]
        members, verdicts = np.delete(members, inside), np.delete(verdicts, inside)
    order = np.argsort(candidates[members])
    return candidates[members[order]], verdicts[order], _inward(normals[members[order]])


def _nearest(points: Floats, asked: Bools) -> Ints:
    """The points nearest to each asked one. On a densely sampled surface, they decide if it is a vertex."""
    from scipy.spatial import KDTree

    return KDTree(points).query(points[asked], FIRST_SCANNED)[1]


def _test_pairs(
    points: Floats,
    axes: Floats,
    ask_again: Bools,
    plain_edges: PlainEdges,
    tilting: Tilting | None,
    standard: Standard,
    tails: Ints,
) -> tuple[Ints, Verdicts]:
    """Tests the pairs (tail, head) for these tails. Returns those that may be edges, with verdicts."""
    everyone, others = np.arange(len(points)), np.arange(len(points) - 1)
    asked = ((everyone > tails[:, None]) | ask_again) & (everyone != tails[:, None])
    plain = np.array(list(map(plain_edges.at, tails, asked)))
    hints = NO_HINTS
    if tilting and tilting.pays:
        rows, heads = np.nonzero(asked & ~plain)
        proved, nearest = tilting.search(np.column_stack([tails[rows], heads]))
        plain[rows[proved], heads[proved]] = True
        hints = nearest - (nearest > tails[rows[~proved], None])  # a cone's members skip its own tail
    heads = others + (others >= tails[:, None])
    asked, plain = (np.take_along_axis(one, heads, axis=1).ravel() for one in (asked, plain))
    starts = np.arange(len(tails) + 1) * len(others)
    cones = Cones(points, points[tails], axes[tails], starts, heads.ravel(), asked & ~plain, hints)
    verdicts, _ = classify(cones, standard)
    verdicts[plain] = EXTREME
    found = np.flatnonzero(verdicts)
    return np.column_stack([tails[found // len(others)], cones.members[found]]), verdicts[found]


def _graph(frame: Frame, vertices: Ints, vertex_verdicts: Verdicts, pairs: Ints, verdicts: Verdicts) -> Graph:
    """Merges the two verdicts on each pair of positions in `vertices`, and settles undecided pairs."""
    numbers = pair_numbers(pairs[:, 0], pairs[:, 1], len(vertices))
    keys = np.sort((numbers << FLAG_BITS) + verdicts)  # the last bits carry the verdict through the sort
    firsts = np.flatnonzero(np.diff(keys >> FLAG_BITS, prepend=-1))
    verdicts = np.bitwise_or.reduceat(keys & (2**FLAG_BITS - 1), firsts).astype(np.uint8)
    pairs = np.column_stack(np.divmod(keys[firsts] >> FLAG_BITS, len(vertices)))

    undecided = np.flatnonzero(verdicts & EXTREME == 0)
    if len(undecided):
        require_affordable(len(undecided), len(vertices), frame.points.shape[1])
        whole = as_integers(frame.given, vertices)
        inside = [
            k
            for k, (i, j) in zip(undecided, pairs[undecided], strict=True)
            if in_cone(whole[j] - whole[i], np.delete(whole, [i, j], axis=0) - whole[i])
        ]
        verdicts[undecided] |= THIN
        pairs, verdicts = np.delete(pairs, inside, axis=0), np.delete(verdicts, inside)
    return Graph(vertices, vertices[pairs], vertex_verdicts, verdicts)


def _polygon_graph(frame: Frame, standard: Standard) -> Graph:
    ring = corners(frame, standard.noise)
    margins, angles = bends(frame.points[ring])
    if ((margins > standard.noise) & (margins < standard.close)).any():
        raise _NoClearGap
    if standard.noise and (margins <= standard.noise).any():
        ring = ring[np.isin(ring, _vertices(frame, ring, standard, known=margins > standard.noise)[0])]
        margins, angles = bends(frame.points[ring])
    flat = angles < THIN_ANGLE / 10  # a regular polygon gets there at 600,000 corners
    vertices, places = np.unique(ring, return_inverse=True)
    verdicts = (EXTREME + THIN * (flat | np.roll(flat, -1))).astype(np.uint8)
    sizes = np.select([margins <= standard.doubt, margins < FAINT_RANGE * standard.doubt], [DOUBTFUL, FAINT])
    corner_verdicts = np.empty(len(ring), np.uint8)
    corner_verdicts[places] = EXTREME + sizes
    return _graph(frame, vertices, corner_verdicts, np.column_stack([places, np.roll(places, -1)]), verdicts)


def _qhull_graph(frame: Frame, standard: Standard) -> Graph | None:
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
        verdicts, normals = classify(_lifted(points, starts, heads, tails == heads), rule)
        _stop_if_unclear(verdicts, verdicts, standard)
        vertex_verdicts = verdicts[tails == heads]
        known = vertex_verdicts & EXTREME > 0
        if known.all():
            break
        if as_given or is_second_pass:
            return None
        vertices = _vertices(frame, vertices, standard, known)[0]

    tails, heads = tails[tails != heads], heads[tails != heads]
    starts -= np.arange(len(starts))
    degree = np.diff(starts)
    # A test from a vertex with very many neighbours is slow, so such an edge is tested from its other vertex.
    asked = degree[tails] <= np.maximum(degree[heads], 256)
    verdicts, _ = classify(Cones(points, points, _inward(normals), starts, heads, asked), standard)
    _stop_if_unclear(verdicts, vertex_verdicts, standard)
    if as_given and (verdicts[asked] & EXTREME == 0).any():
        return None
    pairs = np.column_stack([tails, heads])
    return _graph(frame, vertices, vertex_verdicts, pairs[verdicts > 0], verdicts[verdicts > 0])


def _triangulation(points: Floats, strict: bool) -> Ints | None:
    """Qhull's facets. None if it fails, would exhaust memory or, if `strict`, skips a point."""
    from scipy.spatial import ConvexHull, QhullError

    count, rank = points.shape
    with contextlib.suppress(QhullError):
        # Above three dimensions, points on a curve have quadratically many facets. A sample shows it.
        if rank > 3 and count > 400:
            sample = ConvexHull(points[:: count // 200], qhull_options="QJ")
            if len(sample.simplices) > 15_000:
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
