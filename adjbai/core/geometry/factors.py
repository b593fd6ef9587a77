"""Feature vectors for combinations of categorical factors."""

from itertools import chain, combinations, product

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.limits import require_arm_set_size


def feature_count(levels: list[int], interactions: bool) -> int:
    contrasts = [count - 1 for count in levels]
    pairs = (sum(contrasts) ** 2 - sum(count**2 for count in contrasts)) // 2
    return 1 + sum(contrasts) + (pairs if interactions else 0)


def factor_features(codes: Ints, interactions: bool) -> Floats:
    """An intercept, each factor's contrasts and, on request, their products for every pair of factors.

    `codes[k, f]` is arm k's level of factor f, from 0. A factor's levels are the corners of a regular
    simplex of radius 1 (−1 and +1 for two levels), so no level is a baseline and all arms have equal norm.
    """
    levels = [int(top) + 1 for top in codes.max(axis=0)]
    require_arm_set_size(len(codes), feature_count(levels, interactions))
    effects = [_simplex(count)[column] for count, column in zip(levels, codes.T, strict=True) if count > 1]
    pairs = combinations(effects, 2) if interactions else ()
    products = [(a[:, :, None] * b[:, None, :]).reshape(len(codes), -1) for a, b in pairs]
    return np.hstack([np.ones((len(codes), 1)), *effects, *products])


def feature_names(levels: dict[str, int], interactions: bool) -> list[str]:
    """A name for each column of `factor_features`, given the number of levels of each named factor."""
    effects = [
        [factor] if count == 2 else [f"{factor} {contrast}" for contrast in range(1, count)]
        for factor, count in levels.items()
    ]
    pairs = combinations(effects, 2) if interactions else ()
    products = [f"{one} × {other}" for first, second in pairs for one, other in product(first, second)]
    return ["intercept", *chain(*effects), *products]


def _simplex(corners: int) -> Floats:
    """Helmert contrasts, scaled so that each row has norm 1."""
    step = np.arange(1, corners)
    level = np.arange(corners)[:, None]
    contrasts = np.where(level == step, step, -1.0 * (level < step))
    return contrasts * np.sqrt(corners / ((corners - 1) * step * (step + 1)))
