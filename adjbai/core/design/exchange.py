"""Improves a small allocation by moving single pulls between arms."""

from collections.abc import Iterator

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver.algebra import ridged_root
from adjbai.core.design.solver.search import shortlist
from adjbai.core.design.variance import inverse_root, spanning_arms, squared_norms

_SHORTLIST = 128  # a descent considers this many new arms and directions, which bounds its cost
_WORK = 1e7  # one descent may compute about this many variances, which bounds its time
_MOST_DESCENTS = 6  # this bounds the time where ever new directions become the worst
_RIDGE = 1e-7  # this share of A's mean eigenvalue is added to it, so that a singular A has finite variances
_TINY = 1e-100  # this keeps A invertible even if only a zero arm is pulled
_TIED = 1e-9  # allocations within this share of the best tie, so that rounding error does not choose one
_LEAST_FALL = 1e-4  # a move must lower the score by this share, so that pulls cannot go round in a circle
_LEAST_DETERMINANT = 1e-12  # a move that makes A singular gets huge variances, and no division by zero


def exchange(arms: Floats, weights: Floats, counts: Ints, directions: Listed) -> Ints:
    """Returns the same number of pulls, with a worst variance that is no larger.

    That variance is finite if there are enough pulls to span the arms that have weight.
    """
    budget = int(counts.sum())
    starts = [counts] if directions.worst(arms, counts) < np.inf else []
    if not starts or budget <= 2 * arms.shape[1]:
        starts.append(_spanning_start(arms, weights, budget))
    visited = [found for start in starts for found in _improvements(arms, start, directions)]
    values = np.array([directions.worst(arms, found) for found in visited])
    return visited[np.argmax(values <= values.min() * (1 + _TIED))]


def _improvements(arms: Floats, counts: Ints, directions: Listed) -> Iterator[Ints]:
    """Yields the start, and then the result of each descent on a shortlist of arms and directions.

    It stops once the shortlist already holds the direction that is measured worst.
    """
    yield counts
    working = np.empty(0, dtype=np.int64)
    for _ in range(_MOST_DESCENTS):
        root = _root(arms, counts)
        numbers, variances = directions.scan(root)
        if numbers[variances.argmax()] in working:
            return
        working = np.union1d(working, numbers[shortlist(variances, -1, _SHORTLIST)])
        vectors = directions.vectors(working)
        if counts.sum() < min(vectors.shape) and counts.sum() < np.linalg.matrix_rank(vectors):
            return
        solved = vectors @ root @ root.T
        gains = np.vecdot(arms @ (solved.T @ solved), arms)
        rows = np.union1d(np.flatnonzero(counts), shortlist(gains, -1, _SHORTLIST))
        counts = counts.copy()
        counts[rows] = _descend(arms[rows], counts[rows], vectors)
        yield counts


def _spanning_start(arms: Floats, weights: Floats, budget: int) -> Ints:
    """Gives one pull each to heavy, independent arms, and the rest to those most below their share."""
    rank = min(budget, inverse_root(arms, weights).shape[1])
    counts = np.zeros(len(arms), dtype=np.int64)
    counts[spanning_arms(arms, rank, weights)] = 1
    for _ in range(budget - rank):
        counts[(budget * weights / weights.sum() - counts).argmax()] += 1
    return counts


def _root(arms: Floats, counts: Ints) -> Floats:
    mean_eigenvalue = counts @ squared_norms(arms) / arms.shape[1]
    root, failed = ridged_root(arms, counts, _RIDGE * mean_eigenvalue + _TINY)
    assert not failed
    return root


def _descend(arms: Floats, counts: Ints, directions: Floats) -> Ints:
    """Takes pulls in turn and moves each to its best arm, until no move lowers the variances' p-norm.

    The maximum alone would stall wherever two directions tie, so p is first 2³ and then 2⁷.
    """
    visits = max(64, int(_WORK / len(arms) / len(directions)))
    for squarings in (3, 7):
        source, unmoved, moved = -1, 0, True
        for _ in range(visits):
            if moved:
                root = _root(arms, counts)
                x, y = arms @ root, directions @ root
                y /= np.sqrt(squared_norms(y).max())
                products, leverages, variances = x @ y.T, squared_norms(x), squared_norms(y)
                pulled = np.flatnonzero(counts)
            source = pulled[np.searchsorted(pulled, source, side="right") % len(pulled)]
            # Woodbury's formula for taking a pull from the source and giving it to each arm in turn.
            overlaps, kept, lost = x @ x[source], 1 - leverages[source], products[source]
            rise = (1 + leverages)[:, None] * lost**2
            fall = products * (kept * products + np.outer(2 * overlaps, lost))
            determinants = np.maximum((1 + leverages) * kept + overlaps**2, _LEAST_DETERMINANT)[:, None]
            after = np.clip((rise - fall) / determinants + variances, 0.01, 10)  # so that powers stay finite
            for _ in range(squarings):
                after *= after
            scores = after.sum(axis=1)
            target = scores.argmin()
            moved = scores[target] < scores[source] * (1 - _LEAST_FALL)
            if moved:
                counts[source] -= 1
                counts[target] += 1
            unmoved = 0 if moved else unmoved + 1
            if unmoved >= len(pulled):
                break
    return counts
