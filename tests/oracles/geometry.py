"""Hulls by brute force in rational arithmetic, and polytopes whose graphs are known."""

from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np


def echelon(rows):
    """The reduced row echelon form without its zero rows, and its pivot columns."""
    rows, pivots = [list(row) for row in rows], []
    for column in range(len(rows[0])):
        top = len(pivots)
        found = next((k for k in range(top, len(rows)) if rows[k][column]), None)
        if found is None:
            continue
        rows[top], rows[found] = rows[found], rows[top]
        pivot = [value / rows[top][column] for value in rows[top]]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[top] = pivot
        pivots.append(column)
    return rows[: len(pivots)], pivots


def exact_graph(arms, number=Fraction):
    """Vertices and edges from the list of all facets: a face is what the facets through it have in common."""
    first = {}
    for row, arm in enumerate(np.asarray(arms).tolist()):
        first.setdefault((Fraction(1), *map(number, arm)), row)
    _, columns = echelon(first)
    points = {row: [point[c] for c in columns] for point, row in first.items()}

    facets = set()
    for subset in combinations(points, len(columns) - 1):
        if any(facet.issuperset(subset) for facet in facets):
            continue
        rows, pivots = echelon(points[k] for k in subset)
        if len(pivots) < len(subset):
            continue
        (free,) = set(range(len(columns))) - set(pivots)
        side = {
            k: point[free] - sum(point[c] * row[free] for c, row in zip(pivots, rows, strict=True))
            for k, point in points.items()
        }
        if min(side.values()) == 0 or max(side.values()) == 0:
            facets.add(frozenset(k for k in points if side[k] == 0))

    def face(*rows):
        return set(points).intersection(*(facet for facet in facets if facet.issuperset(rows)))

    vertices = [k for k in points if face(k) == {k}]
    return vertices, [[i, j] for i, j in combinations(vertices, 2) if face(i, j) & set(vertices) == {i, j}]


def rotation(d, rng):
    return np.linalg.qr(rng.standard_normal((d, d)))[0]


def grid(*axes):
    return np.array(list(product(*axes)), dtype=float)


def cyclic(n, d):
    return np.arange(1.0, n + 1)[:, None] ** np.arange(1, d + 1)


def cut(n):
    sides = grid([0], *[[0, 1]] * (n - 1))
    return np.column_stack([sides[:, i] != sides[:, j] for i, j in combinations(range(n), 2)]).astype(float)


def birkhoff(n):
    return np.array([np.eye(n)[list(order)].ravel() for order in permutations(range(n))])


def permutohedron(n):
    return np.array(list(permutations(range(n))), dtype=float)


def _signed_orbit(seeds, even_only=False):
    orders = [p for p in permutations(range(4)) if not even_only or np.linalg.det(np.eye(4)[list(p)]) > 0]
    signs = grid(*[[-1, 1]] * 4)
    return np.unique(
        np.vstack([signs * np.array(seed)[list(p)] for seed in seeds for p in orders]) + 0, axis=0
    )


GOLDEN = (1 + 5**0.5) / 2


def cell_24():
    return _signed_orbit([[1, 1, 0, 0]])


def cell_600():
    return np.vstack(
        [_signed_orbit([[1, 1, 1, 1], [2, 0, 0, 0]]), _signed_orbit([[GOLDEN, 1, 1 / GOLDEN, 0]], True)]
    )


def cell_120():
    g, root = GOLDEN, 5**0.5
    every = [[0, 0, 2, 2], [1, 1, 1, root], [g**-2, g, g, g], [1 / g, 1 / g, 1 / g, g**2]]
    even = [[0, g**-2, 1, g**2], [0, 1 / g, g, root], [1 / g, 1, g, 2]]
    return np.vstack([_signed_orbit(every), _signed_orbit(even, True)])
