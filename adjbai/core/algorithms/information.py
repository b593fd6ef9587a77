"""The matrices A(w) = Σ w_x xxᵀ of a batch of trials."""

import numpy as np

from adjbai.core.arrays import Floats, Ints

_LARGEST_TABLE = 1 << 17  # a larger table would not fit in the processor's cache, and would be slower
_SMALL_RANK = 24  # up to here, calling LAPACK for each matrix costs more than the arithmetic


class Information:
    """Computes with A(w) for a whole batch. A table of each arm's xxᵀ makes that one matrix product."""

    def __init__(self, points: Floats) -> None:
        self._points, self._rank = points, points.shape[1]
        self._table = None
        if points.size * self._rank <= _LARGEST_TABLE:
            self._table = (points[:, :, None] * points[:, None]).reshape(len(points), -1)

    def matrices(self, weights: Floats | Ints) -> Floats:
        """A(w) for each row of ``weights``."""
        if self._table is None:
            return (self._points.T * weights[:, None]) @ self._points
        return (weights @ self._table).reshape(-1, self._rank, self._rank)

    def inverses(self, weights: Floats | Ints) -> Floats:
        """A(w)⁻¹ for each row of ``weights``. The weighted arms must span the space."""
        matrices = self.matrices(weights)
        if self._rank > _SMALL_RANK:
            return np.asarray(np.linalg.inv(matrices), float)
        from adjbai.core.algorithms.small_inverses import invert_each

        return invert_each(matrices)

    def quadratic_forms(self, matrices: Floats) -> Floats:
        """xᵀMx for each matrix and arm."""
        if self._table is None:
            return np.vecdot(self._points @ matrices, self._points)
        return matrices.reshape(len(matrices), -1) @ self._table.T
