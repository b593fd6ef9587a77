"""The shortest vector that satisfies linear inequalities (Lawson and Hanson's least distance programming)."""

import numpy as np

from adjbai.core.arrays import Floats

_LEAST_BATCH = 200  # smaller batches of rows take more rounds, which are hardly quicker
_ROUNDING = 1e-12  # a multiplier or a relative shortfall below this is zero but for rounding error
_OPTIMAL_SLOPE = 1e-10  # a larger gradient shows that a fit has stopped short of the optimum


def least_norm(rows: Floats, bounds: Floats) -> Floats:
    """The shortest θ with ``rows @ θ ≥ bounds``."""
    sizes = np.linalg.norm(rows, axis=1)
    rows, bounds = rows / sizes[:, None], bounds / sizes
    if not (bounds > 0).any():
        return np.zeros(rows.shape[1])
    # At most one row for each dimension binds, so the rows join in batches, those violated most first.
    batch = max(_LEAST_BATCH, 2 * rows.shape[1])
    if len(rows) <= 3 * batch:
        return _least_norm_of_few(rows, bounds)
    working, shortfalls = np.zeros(len(rows), dtype=bool), bounds
    while True:
        working[np.argsort(-shortfalls)[:batch]] = True
        theta = _least_norm_of_few(rows[working], bounds[working])
        shortfalls = np.where(working, -np.inf, bounds - rows @ theta)
        if not shortfalls.max() > _ROUNDING * np.linalg.norm(theta):
            return theta


def multipliers(rows: Floats, bounds: Floats) -> Floats:
    """The non-negative weights under which the rows add up to a multiple of the shortest θ.

    The rows must have length 1, and some bound must be positive.
    """
    from scipy.optimize import lsq_linear, nnls  # slow to import, and a study's driver never needs it

    system = np.vstack([rows.T, bounds / bounds.max()])
    target = np.r_[np.zeros(rows.shape[1]), 1.0]
    found = nnls(system, target, maxiter=30 * len(rows))[0]
    gradient = system.T @ (system @ found - target)
    if gradient.min() > -_OPTIMAL_SLOPE and np.abs(gradient[found > 0]).max() < _OPTIMAL_SLOPE:
        return found
    # SciPy's nnls can stop at a wrong point when columns depend on each other, as a symmetric set's edges do.
    return lsq_linear(system, target, (0, np.inf), "bvls", tol=1e-14).x


def _least_norm_of_few(rows: Floats, bounds: Floats) -> Floats:
    active = multipliers(rows, bounds) > _ROUNDING
    # Solving on the active rows keeps the digits that the dual's residual loses when θ is long.
    return np.linalg.lstsq(rows[active], bounds[active], rcond=1e-13)[0].astype(np.float64, copy=False)
