"""Adjacency beside Appendix C's pairwise linear programs and, in low dimension, Qhull's bare hull."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial import ConvexHull

from adjbai import Adjacency, InputError, adjacency
from adjbai.core.arrays import Floats, Ints
from adjbai.core.geometry.families import circle, cube, factorial, gaussian, sphere
from adjbai.core.geometry.frame import frame_of
from adjbai.core.geometry.hull.pairwise import face_margin
from benchmarks import Timing, best_time

SAMPLE = 60


def pairwise_seconds(arms: Floats, vertices: Ints) -> float:
    """LP1 on every arm and LP2 on every pair of vertices, extrapolated from a random sample of each."""
    rng = np.random.default_rng(0)
    points = frame_of(arms).points

    def mean_seconds(among: Floats, size: int) -> float:
        start = time.perf_counter()
        for _ in range(SAMPLE):
            face = rng.choice(len(among), size, replace=False)
            face_margin(among[face], np.delete(among, face, axis=0))
        return (time.perf_counter() - start) / SAMPLE

    pairs = len(vertices) * (len(vertices) - 1) / 2
    return len(points) * mean_seconds(points, 1) + pairs * mean_seconds(points[vertices], 2)


def _timed(arms: Floats, tolerance: float | None = None) -> tuple[Adjacency, float]:
    """The hull and its time. Only a short call is repeated."""
    start = time.perf_counter()
    graph = adjacency(arms, tolerance=tolerance)
    seconds = time.perf_counter() - start
    return graph, seconds if seconds > 1 else best_time(partial(adjacency, arms, tolerance=tolerance), 2)


def run() -> Iterator[Timing]:
    adjacency(sphere(200, 8))  # this compiles or loads the kernel
    against_pairs = {
        "gaussian(K=200, d=5)": gaussian(200, 5),
        "sphere(K=200, d=10)": sphere(200, 10),
        "gaussian(K=500, d=10)": gaussian(500, 10),
        "sphere(K=500, d=20)": sphere(500, 20),
        "sphere(K=1200, d=18)": sphere(1200, 18),
        "sphere(K=2000, d=20)": sphere(2000, 20),
        "gaussian(K=2000, d=8)": gaussian(2000, 8),
        "gaussian(K=600, d=100)": gaussian(600, 100),
        "cube(d=10)": cube(10),
        "factorial 2⁸ with interactions": factorial([2] * 8, interactions=True),
    }
    against_qhull = {
        "gaussian(K=100000, d=2)": gaussian(100_000, 2),
        "circle(K=100000)": circle(100_000),
        "gaussian(K=100000, d=3)": gaussian(100_000, 3),
        "sphere(K=100000, d=3)": sphere(100_000, 3),
    }
    for case, arms in (against_pairs | against_qhull).items():
        graph, seconds = _timed(arms)
        remark = f"{len(graph.vertices):,} vertices, {len(graph.edges):,} edges"
        if case in against_pairs:
            yield Timing(case, seconds, "pairwise HiGHS", pairwise_seconds(arms, graph.vertices), remark)
        else:
            yield Timing(
                case, seconds, "Qhull, no edges", best_time(partial(ConvexHull, arms), repeats=2), remark
            )
    turn = np.linalg.qr(gaussian(9, 9))[0]
    for case, arms in {
        "gaussian(K=500, d=10), six decimals": gaussian(500, 10).round(6),
        "rotated cube(d=9), six decimals": (cube(9) @ turn).round(6),
        "sphere(K=100000, d=3), four decimals": sphere(100_000, 3).round(4),
    }.items():
        yield Timing(case, _timed(arms)[1], "as given", _timed(arms, tolerance=0)[1])
    seconds = best_time(partial(_refuse, gaussian(50_000, 12)))
    yield Timing("refusing gaussian(K=50000, d=12)", seconds, remark="too many vertices")


def _refuse(arms: Floats) -> None:
    with contextlib.suppress(InputError):
        adjacency(arms)
        raise AssertionError("the set was accepted")
