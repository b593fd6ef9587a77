"""Improves a small allocation by moving single pulls between arms."""

from collections.abc import Iterator

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.cholesky import ridged_root
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver import shortlist
from adjbai.core.design.variance import inverse_root, spanning_arms, squared_norms

_SHORTLIST = 128
_WORK = 1e7  # variances that one descent may compute
_RIDGE = 1e-7  # a share of the mean eigenvalue of A


def exchange(arms: Floats, weights: Floats, counts: Ints, directions: Listed) -> Ints:
    """As many pulls with a worst variance no larger: a finite one if they can span the weighted arms."""
    budget = int(counts.sum())
    starts = [counts] if directions.worst(arms, counts) < np.inf else []
    if not starts or budget <= 2 * arms.shape[1]:
        starts.append(_spanning_start(arms, weights, budget))
    visited = [found for start in starts for found in _improvements(arms, start, directions)]
    values = np.array([directions.worst(arms, found) for found in visited])
    return visited[np.argmax(values <= values.min() * (1 + 1e-9))]


def _improvements(arms: Floats, counts: Ints, directions: Listed) -> Iterator[Ints]:
    """The start, then descents on shortlists of arms and directions, renewed while they miss the worst."""
    yield counts
    working = np.empty(0, dtype=np.int64)
    for _ in range(6):
        root = _root(arms, counts)
        numbers, variances = directions.scan(root, root[:, :0])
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
    """One pull each for heavy, independent arms; the rest where the weights are least met."""
    rank = min(budget, inverse_root(arms, weights).shape[1])
    counts = np.zeros(len(arms), dtype=np.int64)
    counts[spanning_arms(arms, rank, weights)] = 1
    for _ in range(budget - rank):
        counts[(budget * weights / weights.sum() - counts).argmax()] += 1
    return counts


def _root(arms: Floats, counts: Ints) -> Floats:
    mean_eigenvalue = counts @ squared_norms(arms) / arms.shape[1]
    return ridged_root(arms, counts, _RIDGE * mean_eigenvalue + 1e-100)


def _descend(arms: Floats, counts: Ints, directions: Floats) -> Ints:
    """Takes pulls in turn and moves each to its best arm, until no move lowers the variances' p-norm.

    The maximum alone would stall wherever two directions tie, so p starts low and then nears it.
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
            after = (1 + leverages)[:, None] * lost**2 - products * (
                kept * products + np.outer(2 * overlaps, lost)
            )
            after /= np.maximum((1 + leverages) * kept + overlaps**2, 1e-12)[:, None]
            after = np.clip(after + variances, 0.01, 10)
            for _ in range(squarings):
                after *= after
            scores = after.sum(axis=1)
            target = scores.argmin()
            moved = scores[target] < scores[source] * (1 - 1e-4)
            if moved:
                counts[source] -= 1
                counts[target] += 1
            unmoved = 0 if moved else unmoved + 1
            if unmoved >= len(pulled):
                break
    return counts
