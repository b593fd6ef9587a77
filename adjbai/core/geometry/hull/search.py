"""Finds the hull by one standard, with the method that suits the number of points and their dimension."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.geometry.frame import Frame
from adjbai.core.geometry.hull.doubts import stop_if_unclear
from adjbai.core.geometry.hull.exact import require_affordable
from adjbai.core.geometry.hull.graph import Graph, graph_from
from adjbai.core.geometry.hull.plain_edges import PlainEdges
from adjbai.core.geometry.hull.polygon import polygon_graph
from adjbai.core.geometry.hull.qhull import QHULL_SIZES, qhull_graph
from adjbai.core.geometry.hull.rays import NO_HINTS, Cones, classify
from adjbai.core.geometry.hull.relaxation import Relaxation
from adjbai.core.geometry.hull.verdicts import EXTREME, THIN, UNDECIDED, Standard, Verdicts
from adjbai.core.geometry.hull.vertex_limit import refuse_plain_excess
from adjbai.core.geometry.hull.vertices import vertices_among
from adjbai.core.waiting import report

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

CHUNK_WORK = 2_000_000  # a chunk with this many vertices² × dimension takes about half a second
_LEAST_SHARED_CHUNKS = 4  # fewer chunks are done sooner here than they are sent to other processes
_MOST_CHUNKS = 256  # each chunk is sent with all the points, so more would cost too much traffic


def search(frame: Frame, standard: Standard, mapper: Mapper) -> Graph:
    count, rank = frame.points.shape
    if is_simplex(frame):
        vertices = np.arange(count) if rank > 1 else np.sort([frame.given.argmin(), frame.given.argmax()])
        edges = vertices[np.column_stack(np.triu_indices(rank + 1, 1))]
        verdict = np.uint8(EXTREME)
        return Graph(vertices, edges, np.full(len(vertices), verdict), np.full(len(edges), verdict))
    if rank == 2:
        return polygon_graph(frame, standard)
    if count in QHULL_SIZES.get(rank, ()) and (graph := qhull_graph(frame, standard)):
        return graph
    return _graph_from_all_pairs(frame, standard, mapper)


def _graph_from_all_pairs(frame: Frame, standard: Standard, mapper: Mapper) -> Graph:
    count, rank = frame.points.shape
    refuse_plain_excess(frame.points, rank)
    vertices, vertex_verdicts, axes = vertices_among(frame, np.arange(count), standard)

    # A pair is usually tested from just one of its vertices. It is tested from the other too if one is barely
    # a vertex, since its thin edges do not look thin from there. Under a tolerance all pairs are, since each
    # vertex must keep enough edges to span its cone.
    is_tolerant = standard.noise > standard.close
    ask_again = (vertex_verdicts & THIN > 0) | is_tolerant
    points = frame.points[vertices]
    noise = max(standard.noise, standard.close, standard.precision, standard.doubt)
    plain_edges = PlainEdges(points, noise)
    # Under a tolerance, the order in which rays are tried decides borderline edges, so it is left alone.
    relaxation = None if is_tolerant else Relaxation(points, plain_edges.clearance)
    work = partial(_test_pairs, points, axes, ask_again, plain_edges, relaxation, standard)
    chunk_count = min(len(vertices) ** 2 * max(rank, 10) // CHUNK_WORK + 1, _MOST_CHUNKS)
    chunks = [np.arange(first, len(vertices), chunk_count) for first in range(chunk_count)]
    parts, undecided = [], 0
    report(activity := "the edges of the hull")
    for pairs, verdicts in (mapper if chunk_count >= _LEAST_SHARED_CHUNKS else map)(work, chunks):
        stop_if_unclear(verdicts, vertex_verdicts, standard)
        undecided += int(np.count_nonzero(verdicts & UNDECIDED))
        parts.append((pairs, verdicts))
        report(activity, len(parts) / chunk_count)
        require_affordable(undecided, len(vertices), rank)
    pairs, verdicts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return graph_from(frame, vertices, vertex_verdicts, pairs, verdicts)


def is_simplex(frame: Frame) -> bool:
    count, rank = frame.points.shape
    return count == rank + 1 or rank == 1


def _test_pairs(
    points: Floats,
    axes: Floats,
    ask_again: Bools,
    plain_edges: PlainEdges,
    relaxation: Relaxation | None,
    standard: Standard,
    tails: Ints,
) -> tuple[Ints, Verdicts]:
    """Tests the pairs (tail, head) for these tails. Returns those that may be edges, with verdicts."""
    everyone, others = np.arange(len(points)), np.arange(len(points) - 1)
    asked = ((everyone > tails[:, None]) | ask_again) & (everyone != tails[:, None])
    plain = np.array(list(map(plain_edges.at, tails, asked)))
    hints = NO_HINTS
    if relaxation and relaxation.pays:
        rows, heads = np.nonzero(asked & ~plain)
        proved, nearest = relaxation.search(np.column_stack([tails[rows], heads]))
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
