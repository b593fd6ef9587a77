"""Well-conditioned coordinates for the linear span of a set of arms."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Bools, Floats

# Singular values below this share of the largest are the rounding error of the arms themselves.
_RANK_TOLERANCE = 1e-13
# A vector lies in a subspace when less than this share of its length sticks out.
RANGE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Span:
    """``coordinates = arms @ transform`` has orthonormal columns, one per dimension of the span."""

    coordinates: Floats  # (K, r)
    transform: Floats  # (d, r)
    column_sizes: Floats  # (d,)
    axes: Floats  # (r, d), orthonormal once the columns are divided by their sizes

    def holds(self, vectors: Floats) -> Bools:
        """Whether each row is a linear combination of the arms."""
        if len(self.axes) == len(self.column_sizes):
            return np.ones(len(vectors), dtype=bool)
        scaled = vectors / self.column_sizes
        outside = scaled - scaled @ self.axes.T @ self.axes
        return np.abs(outside).max(axis=1) <= RANGE_TOLERANCE * np.abs(scaled).max(axis=1)


def whiten(arms: Floats) -> Span:
    """The span of the arms. Each column is measured by its own size, so its unit cannot cost a dimension."""
    sizes = np.abs(arms).max(axis=0)
    sizes[sizes == 0] = sizes.max() or 1.0
    _, singular, axes = np.linalg.svd(arms / sizes, full_matrices=False)
    rank = np.count_nonzero(singular > _RANK_TOLERANCE * singular[0])
    transform = axes[:rank].T / singular[:rank] / sizes[:, None]
    # Nearly parallel columns cancel in the product, which then needs the extra digits.
    precision = np.longdouble if rank and singular[rank - 1] < 1e-6 * singular[0] else np.float64
    coordinates = (arms.astype(precision, copy=False) @ transform).astype(np.float64, copy=False)
    return Span(coordinates, transform, sizes, axes[:rank])
