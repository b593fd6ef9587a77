"""Adjacency beside Appendix C's pairwise linear programs and, in low dimension, Qhull's bare hull."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial import ConvexHull

from adjbai import InputError, adjacency
from adjbai.core.arrays import Floats, Ints
from adjbai.core.geometry.families import circle, cube, factorial, gaussian, sphere, top_k
from adjbai.core.geometry.frame import frame_of
from adjbai.core.geometry.pairwise import face_margin
from benchmarks import Row, best_time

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


def run() -> Iterator[Row]:
    against_pairs = {
        "gaussian(K=200, d=5)": gaussian(200, 5),
        "sphere(K=200, d=5)": sphere(200, 5),
        "sphere(K=200, d=10)": sphere(200, 10),
        "sphere(K=200, d=14)": sphere(200, 14),
        "gaussian(K=200, d=20)": gaussian(200, 20),
        "gaussian(K=500, d=10)": gaussian(500, 10),
        "sphere(K=500, d=20)": sphere(500, 20),
        "gaussian(K=2000, d=8)": gaussian(2000, 8),
        "gaussian(K=600, d=100)": gaussian(600, 100),
        "cube(d=10)": cube(10),
        "top-k(d=12, k=4)": top_k(12, 4),
        "factorial 3⁵": factorial([3] * 5),
        "factorial 2⁸ with interactions": factorial([2] * 8, interactions=True),
    }
    against_qhull = {
        "gaussian(K=100000, d=2)": gaussian(100_000, 2),
        "sphere(K=100000, d=2)": sphere(100_000, 2),
        "circle(K=100000)": circle(100_000),
        "gaussian(K=100000, d=3)": gaussian(100_000, 3),
        "sphere(K=100000, d=3)": sphere(100_000, 3),
        "47³ grid": np.indices([47] * 3, dtype=float).reshape(3, -1).T.copy(),
    }
    for case, arms in (against_pairs | against_qhull).items():
        graph = adjacency(arms)
        seconds = best_time(partial(adjacency, arms), repeats=2)
        remark = f"{len(graph.vertices):,} vertices, {len(graph.edges):,} edges"
        if case in against_pairs:
            yield Row(case, seconds, "pairwise HiGHS", pairwise_seconds(arms, graph.vertices), remark)
        else:
            yield Row(
                case, seconds, "Qhull, no edges", best_time(partial(ConvexHull, arms), repeats=2), remark
            )
    turn = np.linalg.qr(gaussian(10, 10))[0]
    for case, arms in {
        "gaussian(K=500, d=10)": gaussian(500, 10),
        "rotated cube(d=10)": cube(10) @ turn,
        "gaussian(K=100000, d=3)": gaussian(100_000, 3),
        "circle(K=100000)": circle(100_000),
    }.items():
        calls = [partial(adjacency, arms.round(6), tolerance=tolerance) for tolerance in (None, 0)]
        seconds, as_given = (best_time(call, repeats=2) for call in calls)
        yield Row(f"{case}, six decimals", seconds, "as given", as_given)
    for case, arms in {
        "gaussian(K=50000, d=12)": gaussian(50_000, 12),
        "sphere(K=50000, d=8)": sphere(50_000, 8),
    }.items():
        yield Row(f"refusing {case}", best_time(partial(_refuse, arms)), remark="too many vertices")


def _refuse(arms: Floats) -> None:
    with contextlib.suppress(InputError):
        adjacency(arms)
        raise AssertionError("the set was accepted")
