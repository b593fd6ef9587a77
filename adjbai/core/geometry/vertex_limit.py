"""How many vertices can be tested in pairs, and quick proofs that a set has more."""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError

MAX_PAIR_WORK = 5e12  # vertices³ × dimension: each pair of vertices may meet all the others
_LOW_DIMENSION = 5  # up to here, Qhull may spare the pairs
_SLOW_TO_WHITEN = 2_000_000  # arms × dimension


def most_vertices(rank: int) -> int:
    return int((MAX_PAIR_WORK / max(rank, _LOW_DIMENSION)) ** (1 / 3) + 0.5)


def require_few(vertices: int, rank: int) -> None:
    if vertices > (most := most_vertices(rank)):
        raise InputError(f"too many vertices to test every pair: the limit in {rank} dimensions is {most:,}")


def refuse_before_whitening(arms: Floats) -> None:
    """A sample bounds the dimension from below, and standardised columns are often round enough."""
    if arms.size < _SLOW_TO_WHITEN or arms.shape[1] <= _LOW_DIMENSION:
        return
    sample = arms[np.random.default_rng(0).choice(len(arms), 2000)]
    centre, ranges = sample.mean(axis=0), np.ptp(sample, axis=0)
    ranges[ranges <= 1e-6 * np.abs(sample).max()] = np.inf
    sample = (sample - centre) / ranges
    rank = int(np.linalg.matrix_rank(sample.T @ sample, rtol=1e-6, hermitian=True))
    if rank > _LOW_DIMENSION:
        points = arms - centre
        points /= ranges
        refuse_plain_excess(points, rank)


def refuse_plain_excess(points: Floats, rank: int) -> None:
    """Counts the points that reach clearly farther in their own direction than any longer point does."""
    most, count = most_vertices(rank), 0
    if len(points) <= most:
        return
    longest = points[longest_first(points)[: 2 * most]]
    longest = (longest / np.linalg.norm(longest[0])).astype(np.float32)
    for start in range(0, len(longest), 128):
        reach = longest[start : start + 128] @ longest[: start + 128].T
        own = np.arange(len(reach))
        reach[own, start + own] *= 1 - 1e-4
        count += int((reach.argmax(axis=1) == start + own).sum())
        require_few(count, rank)


def longest_first(points: Floats) -> Ints:
    return np.argsort(-np.einsum("kc,kc->k", points, points))
