"""How many vertices can be tested in pairs, and quick proofs that a set has more."""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError

MAX_PAIR_WORK = 5e12  # this limits the time, vertices³ × dimension, as each pair may meet every vertex
_LOW_DIMENSION = 5  # up to this dimension, Qhull may make it unnecessary to test all pairs
# The next four affect only how soon a set is refused, and never whether it is.
_TURNS = 3  # how often a point that loses in its direction tries again in another
_AT_ONCE = 64  # directions in one matrix product
_NUDGE = 0.1  # how far past a tie a direction is turned
_SLOW_TO_WHITEN = 2_000_000  # from this many arms × dimensions on, whitening would delay a refusal
_CLEAR_SPREAD = 1e-6  # a sample's smaller spread may be rounding error, and must not count as a dimension
_CLEAR_LEAD = 1e-4  # a point must win by this share, so that single precision cannot make it a vertex


def most_vertices(rank: int) -> int:
    return int((MAX_PAIR_WORK / max(rank, _LOW_DIMENSION)) ** (1 / 3) + 0.5)


def require_few(vertices: int, rank: int) -> None:
    if vertices > (most := most_vertices(rank)):
        raise InputError(f"too many vertices to test every pair: the limit in {rank} dimensions is {most:,}")


def refuse_before_whitening(arms: Floats) -> None:
    """Refuses a large set with plainly too many vertices, without whitening it first.

    A sample gives a lower bound on the dimension, and scaling each column is often as good as whitening.
    """
    if arms.size < _SLOW_TO_WHITEN or arms.shape[1] <= _LOW_DIMENSION:
        return
    sample = arms[np.random.default_rng(0).choice(len(arms), 2000)]
    centre, ranges = sample.mean(axis=0), np.ptp(sample, axis=0)
    ranges[ranges <= _CLEAR_SPREAD * np.abs(sample).max()] = np.inf
    sample = (sample - centre) / ranges
    rank = int(np.linalg.matrix_rank(sample.T @ sample, rtol=_CLEAR_SPREAD, hermitian=True))
    if rank > _LOW_DIMENSION:
        points = arms - centre
        points /= ranges
        refuse_plain_excess(points, rank)


def refuse_plain_excess(points: Floats, rank: int) -> None:
    """Raises if more points than the limit allows are clearly vertices.

    A point is a vertex if it reaches farthest in some direction. Each tries its own direction first, and then
    directions that are turned away from the point that beat it.
    """
    most, count = most_vertices(rank), 0
    if len(points) <= most:
        return
    points = points.take(longest_first(points), axis=0)
    points = (points / np.linalg.norm(points[0])).astype(np.float32)
    lengths = np.minimum.accumulate(np.linalg.norm(points, axis=1))
    pending = np.arange(min(len(points), 2 * most))
    directions = points[pending]
    for turns in range(_TURNS + 1):
        norms = np.linalg.norm(directions, axis=1).clip(1e-30)
        heights = np.einsum("kc,kc->k", directions, points[pending]) / norms
        # Only points that are longer than the height can beat it. `rivals` counts them.
        rivals = np.maximum(pending + 1, np.searchsorted(-lengths, -heights) if turns else 0)
        order = np.argsort(rivals, kind="stable")
        order = order[heights[order] > 0]
        pending, directions, rivals = pending[order], directions[order], rivals[order]
        winners = np.empty_like(pending)
        for start in range(0, len(pending), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            reach = directions[part] @ points[: rivals[part][-1]].T
            reach[np.arange(len(reach)), pending[part]] *= 1 - _CLEAR_LEAD
            winners[part] = reach.argmax(axis=1)
            count += int((winners[part] == pending[part]).sum())
            require_few(count, rank)
        if count < most // 4:  # so few winners will not grow to the limit by turning
            return
        beaten = winners != pending
        pending, directions = pending[beaten], directions[beaten]
        away = points[pending] - points[winners[beaten]]
        shortfall = -np.einsum("kc,kc->k", directions, away) / np.einsum("kc,kc->k", away, away).clip(1e-12)
        directions += (shortfall + _NUDGE)[:, None] * away


def longest_first(points: Floats) -> Ints:
    return np.argsort(-np.einsum("kc,kc->k", points, points))
