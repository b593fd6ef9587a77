"""The named arm sets. Each has its longest arm at norm 1."""

import math
from collections.abc import Callable
from itertools import combinations, permutations
from numbers import Real
from typing import Any

import numpy as np

from adjbai.core.arrays import Floats, Ints, as_positive, as_whole
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import plain
from adjbai.core.geometry.factors import factor_features, feature_count
from adjbai.core.limits import MAX_DIMENSION, require_arm_set_size, require_at_most
from adjbai.core.options import Options, unknown


def basis(d: int) -> Floats:
    """The standard basis: a multi-armed bandit with d arms."""
    return np.eye(_dimension(d, least=2))


def circle(K: int) -> Floats:
    """K evenly spaced points on the unit circle."""
    K, _ = _shape(as_whole(K, "K", least=3), 2)
    return _on_circle(2 * np.pi * np.arange(K) / K)


def arc(K: int, span: float) -> Floats:
    """K evenly spaced points on `span` radians of the unit circle, both ends included."""
    K, _ = _shape(K, 2)
    if as_positive(span, "span") > 2 * np.pi:
        raise InputError(f"span is in radians and must be at most 2π, not {span}")
    return _on_circle(np.linspace(0, span, K))


def soare(d: int, omega: float) -> Floats:
    """The standard basis, and one more arm `omega` radians from the first towards the second."""
    d = _dimension(d, least=2)
    if isinstance(omega, bool) or not isinstance(omega, Real) or not math.isfinite(omega):
        raise InputError(f"omega must be an angle in radians, not {omega}")
    return np.vstack([np.eye(d), np.pad(_on_circle(np.array([float(omega)])), [(0, 0), (0, d - 2)])])


def cube(d: int) -> Floats:
    """The 2^d corners {−1, 1}^d / √d."""
    d = _dimension(d)
    require_arm_set_size(2**d, d)
    return _scaled(2.0 * np.indices([2] * d).reshape(d, -1).T - 1)


def cross(d: int) -> Floats:
    """The standard basis, then its negative."""
    axes = np.eye(_dimension(d))
    return np.vstack([axes, 0 - axes])


def top_k(d: int, k: int) -> Floats:
    """Every choice of k items from d, as indicator vectors over √k."""
    d, k = _dimension(d, least=2), as_whole(k, "k")
    if k >= d:
        raise InputError(f"k must be less than d, but k is {k} and d is {d}")
    require_arm_set_size(math.comb(d, k), d)
    return _indicators(np.array(list(combinations(range(d), k))), d)


def sphere(K: int, d: int, seed: int = 0) -> Floats:
    """K uniform draws from the unit sphere."""
    arms = gaussian(K, _dimension(d, least=2), seed)
    return _scaled(arms / np.linalg.norm(arms, axis=1, keepdims=True))


def gaussian(K: int, d: int, seed: int = 0) -> Floats:
    """K standard normal draws, divided by the largest norm among them."""
    return _scaled(np.random.default_rng(as_whole(seed, "seed", least=0)).standard_normal(_shape(K, d)))


def factorial(levels: list[int], interactions: bool = False) -> Floats:
    """Every combination of factors with these numbers of levels; the last factor changes fastest."""
    if not isinstance(levels, list | tuple | np.ndarray) or len(levels) == 0:
        raise InputError(f"levels must list each factor's number of levels, such as [2, 3, 3], not {levels}")
    if not isinstance(interactions, bool | np.bool_):
        raise InputError(f"interactions must be true or false, not {interactions}")
    require_at_most(len(levels), MAX_DIMENSION, "factors")
    levels = [as_whole(count, "each entry of levels", least=2) for count in levels]
    require_arm_set_size(math.prod(levels), feature_count(levels, interactions))
    return _scaled(factor_features(np.indices(levels).reshape(len(levels), -1).T, interactions))


def matchings(n: int) -> Floats:
    """The n! perfect matchings of n + n nodes, as indicators of their edges among the n², over √n."""
    n = as_whole(n, "n", least=2)
    dimension = _dimension(n**2)
    require_arm_set_size(math.factorial(n), dimension)
    return _indicators(n * np.arange(n) + np.array(list(permutations(range(n)))), dimension)


def paths(layers: int, width: int) -> Floats:
    """The paths from a source to a sink through `layers` of `width` nodes, as indicators of their edges.

    The coordinates are the edges from the source, those between each two layers, and those to the sink.
    """
    layers, width = as_whole(layers, "layers"), as_whole(width, "width", least=2)
    dimension = _dimension(2 * width + (layers - 1) * width**2)
    require_arm_set_size(width**layers, dimension)
    nodes = np.indices([width] * layers).reshape(layers, -1).T
    between = width + width**2 * np.arange(layers - 1) + width * nodes[:, :-1] + nodes[:, 1:]
    return _indicators(np.column_stack([nodes[:, 0], between, dimension - width + nodes[:, -1]]), dimension)


def bicliques(n: int, k: int) -> Floats:
    """Every choice of k nodes from each of two sides of n, as indicators of their k² edges, over k."""
    n, k = as_whole(n, "n", least=2), as_whole(k, "k")
    if k >= n:
        raise InputError(f"k must be less than n, but k is {k} and n is {n}")
    dimension = _dimension(n**2)
    require_arm_set_size(math.comb(n, k) ** 2, dimension)
    sides = np.array(list(combinations(range(n), k)))
    edges = n * sides[:, None, :, None] + sides[None, :, None, :]
    return _indicators(edges.reshape(len(sides) ** 2, k**2), dimension)


FAMILIES: dict[str, Callable[..., Floats]] = {
    "basis": basis,
    "circle": circle,
    "arc": arc,
    "soare": soare,
    "cube": cube,
    "cross": cross,
    "top-k": top_k,
    "sphere": sphere,
    "gaussian": gaussian,
    "factorial": factorial,
    "matchings": matchings,
    "paths": paths,
    "bicliques": bicliques,
}


def family(name: str, **options: Any) -> Floats:
    """The (K, d) arms of a built-in family, with the options that it takes in a study file.

    >>> import adjbai
    >>> adjbai.family("circle", K=16).shape
    (16, 2)
    """
    if name not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[name](**Options(FAMILIES[name]).check(plain(options)))


def _dimension(d: int, least: int = 1) -> int:
    d = as_whole(d, "d", least)
    require_at_most(d, MAX_DIMENSION, "dimensions")
    return d


def _shape(K: int, d: int) -> tuple[int, int]:
    shape = as_whole(K, "K", least=2), _dimension(d)
    require_arm_set_size(*shape)
    return shape


def _indicators(items: Ints, dimension: int) -> Floats:
    """An arm for each row of ``items``, which lists the coordinates in which that arm is not 0."""
    arms = np.zeros((len(items), dimension))
    np.put_along_axis(arms, items, 1, axis=1)
    return _scaled(arms)


def _on_circle(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _scaled(arms: Floats) -> Floats:
    return np.ascontiguousarray(arms / np.linalg.norm(arms, axis=1).max())
