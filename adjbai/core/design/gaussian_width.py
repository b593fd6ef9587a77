"""The design of least Gaussian width: γ(S) = min_λ (E max_{z∈S} zᵀA(λ)^{-1/2}η)², with η standard normal.

The expectation is a mean over one fixed sample of η, so γ and its design are approximate but repeatable.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats
from adjbai.core.design.variance import reweighed, root_and_kernel

_SAMPLE_PAIRS = 512  # this many pairs η and −η put γ within about 2% of its exact value
_GAP = 0.01  # the share by which γ may exceed the sample's least value, which is below the sample's own error
_MOST_STEPS = 200  # this bounds the time; most designs need a few dozen
_LEAST_WEIGHT = 1e-9  # this keeps A(λ) invertible


class Width(NamedTuple):
    weights: Floats
    value: float  # γ


def least_width(points: Floats, targets: Floats) -> Width:
    """The design over the whitened ``points`` for the set ``targets``, by multiplicative updates.

    The targets must be shifted so that one of them is 0, which leaves the width as it is.
    """
    weights = np.full(len(points), 1 / len(points))
    if len(targets) == 1:
        return Width(weights, 0.0)
    # Only θ̂'s error within the span of the targets counts, so η needs no more dimensions than that.
    root, _ = root_and_kernel(targets, np.ones(len(targets)))
    basis = np.linalg.qr(root).Q
    coordinates, normals = targets @ basis, _normals(basis.shape[1])
    for _ in range(_MOST_STEPS):
        solved = lapack.dposv((points.T * weights) @ points, basis)[1]
        error_root = lapack.dpotrf(basis.T @ solved, lower=True)[0]
        whitened = coordinates @ error_root
        winners = whitened[(normals @ whitened.T).argmax(axis=1)]
        moments = normals.T @ winners / len(normals)
        width = moments.trace()
        # An arm's gain is the rate at which its weight lowers the width, scaled so that their mean is 1.
        arms = lapack.dtrtrs(error_root, (points @ solved).T, lower=True)[0].T
        gains = np.vecdot(arms @ moments, arms) / width
        if gains.max() <= 1 + _GAP:
            break
        weights = reweighed(weights, np.sqrt(gains.clip(min=_GAP))).clip(min=_LEAST_WEIGHT)
    return Width(weights / weights.sum(), float(width**2))


@lru_cache(32)
def _normals(dimension: int) -> Floats:
    """A sample whose mean is exactly 0 and whose covariance is exactly I, which lowers its error."""
    pairs = max(_SAMPLE_PAIRS, 8 * dimension)
    half = np.linalg.qr(np.random.default_rng(0).standard_normal((pairs, dimension))).Q * np.sqrt(pairs)
    return np.vstack([half, -half])
