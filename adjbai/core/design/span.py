"""Coordinates for the linear span of a set of arms.

To *whiten* the arms is to map them linearly so that their columns are orthonormal. That changes no variance
and no design, but it removes dependent columns and keeps later arithmetic accurate.
"""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Bools, Floats
from adjbai.core.geometry.frame import is_residue

# Singular values below this share of the largest are the rounding error of the arms themselves.
_RANK_TOLERANCE = 1e-13
# Flattening moves an arm by less than this angle (see ``flatness``), so a closer vector is in the span.
_BESIDE = 1e-2
# With a smaller ratio of singular values, a product in double precision would spoil a design's certificate.
_CANCELLING = 1e-5
# A part outside a subspace is rounding error up to these shares of the vector and of the longest vector.
_OWN_ERROR, _SHARED_ERROR = 1e-9, 1e-14


@dataclass(frozen=True)
class Span:
    """``coordinates = arms @ transform`` has orthonormal columns, one per dimension of the span."""

    coordinates: Floats  # (K, r)
    transform: Floats  # (d, r)
    column_sizes: Floats  # (d,)
    axes: Floats  # (r, d), orthonormal once the columns are divided by their sizes
    cancels: bool  # whether columns are so nearly parallel that products with the transform lose digits

    def express(self, vectors: Floats) -> Floats:
        return _product(vectors, self.transform, self.cancels)

    def misses(self, vectors: Floats) -> Bools:
        """Whether each row is no linear combination of the arms."""
        if len(self.axes) == len(self.column_sizes):
            return np.zeros(len(vectors), dtype=bool)
        scaled = vectors / self.column_sizes
        return sticks_out(scaled - scaled @ self.axes.T @ self.axes, scaled)


def whiten(arms: Floats) -> Span:
    """The span of the arms. Each column is measured by its own size, so its unit cannot cost a dimension."""
    sizes = np.abs(arms).max(axis=0)
    sizes[(sizes == 0) | is_residue(sizes)] = sizes.max() or 1.0
    _, singular, axes = np.linalg.svd(arms / sizes, full_matrices=False)
    rank = np.count_nonzero(singular > _RANK_TOLERANCE * singular[0])
    transform = axes[:rank].T / singular[:rank] / sizes[:, None]
    cancels = bool(singular[rank - 1] < _CANCELLING * singular[0])
    return Span(_product(arms, transform, cancels), transform, sizes, axes[:rank], cancels)


def onto_span(vectors: Floats, flat_arms: Floats) -> Floats:
    """Projects vectors that lie close to the span of flattened arms onto it, as was done to the arms."""
    span = whiten(flat_arms)
    scaled = vectors / span.column_sizes
    inside = scaled @ span.axes.T @ span.axes
    is_beside = np.linalg.norm(scaled - inside, axis=1) <= _BESIDE * np.linalg.norm(scaled, axis=1)
    return np.where(is_beside[:, None], inside * span.column_sizes, vectors)


def sticks_out(outside: Floats, vectors: Floats) -> Bools:
    """Whether each vector's part outside a subspace is more than rounding error.

    A short difference of long vectors is as uncertain as they are, so the longest row adds to the allowance.
    """
    lengths = np.abs(vectors).max(axis=1, initial=0)
    return np.abs(outside).max(axis=1) > _OWN_ERROR * lengths + _SHARED_ERROR * lengths.max(initial=0)


def _product(vectors: Floats, transform: Floats, cancels: bool) -> Floats:
    return (vectors.astype(np.longdouble) @ transform).astype(np.float64) if cancels else vectors @ transform
