"""A primal-dual interior point method for a design on few arms and few directions.

It solves  min Σw  subject to  h_y(w) = 1 / yᵀA(w)⁻¹y ≥ 1  and  w ≥ 0.  The precision h is concave and
homogeneous of degree one, so it is nearly linear and Newton's steps can be long.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats


class Iterate(NamedTuple):
    weights: Floats  # on the arms; they sum to 1
    duals: Floats  # on the directions; they sum to 1
    gap: float


def solve(arms: Floats, directions: Floats, tolerance: float) -> Iterate:
    """The best iterate on the way to a relative gap of ``tolerance``. The arms must span their space."""
    best = _follow_path(arms, directions, tolerance, reach=0.995, least_centring=0.0)
    if best.gap > max(tolerance, 1e-8):
        careful = _follow_path(arms, directions, tolerance, reach=0.6, least_centring=0.3)
        return min(best, careful, key=lambda iterate: iterate.gap)
    return best


def _follow_path(
    arms: Floats, directions: Floats, tolerance: float, reach: float, least_centring: float
) -> Iterate:
    n, m = len(arms), len(directions)
    size = n + m
    points = np.concatenate([arms, directions])
    state = np.ones(2 * size)
    primal, dual = state[:size], state[size:]
    weights, slacks, prices, duals = primal[:n], primal[n:], dual[:n], dual[n:]
    step = np.empty(2 * size)
    primal_step, dual_step = step[:size], step[size:]
    best, stalled = Iterate(weights / n, duals / m, np.inf), 0
    for iteration in range(150):
        # Whitening the last coordinates anew keeps A near the identity, even on the way to a singular one.
        factor, failed = lapack.dpotrf((points[:n].T * weights) @ points[:n])
        if failed:
            break
        points = points @ lapack.dtrtri(factor)[0]
        precisions = 1 / np.einsum("ij,ij->i", points[n:], points[n:])
        if iteration == 0:
            points[n:] *= np.sqrt(precisions.min() / 1.5)
            precisions *= 1.5 / precisions.min()
            slacks[:] = precisions - 1
            duals[:] = 1 / slacks
            duals *= n / (duals @ precisions)
            prices[:] = duals @ slacks / m
        x, y = points[:n], points[n:]
        products = (x @ y.T) * precisions
        jacobian = products * products
        gap = 1 - duals.sum() / (jacobian @ duals).max() * precisions.min() / weights.sum()
        stalled += 1
        if gap < best.gap:
            best, stalled = Iterate(weights / weights.sum(), duals / duals.sum(), gap), 0
        if gap <= tolerance or stalled > (3 if best.gap < 1e-8 else 12):
            break

        ratios = dual / primal
        hessian = (x @ x.T) * ((products * (2 * duals)) @ products.T)
        hessian += (jacobian * (ratios[n:] - 2 * duals / precisions)) @ jacobian.T
        diagonal = hessian.reshape(-1)[:: n + 1]
        diagonal += ratios[:n]
        diagonal *= 1 + 1e-14
        factor, failed = lapack.dpotrf(hessian.T, overwrite_a=1, clean=0)
        if failed:
            break
        residual = precisions - 1 - slacks
        right = -1 - jacobian @ (ratios[n:] * residual)
        # Mehrotra's predictor, then his corrector.
        primal_step[:n] = lapack.dpotrs(factor, right)[0]
        primal_step[n:] = primal_step[:n] @ jacobian + residual
        dual_step[:] = -dual - ratios * primal_step
        ahead = state + step / max(1.0, -(step / state).min())
        mean = primal @ dual / size
        centring = max((ahead[:size] @ ahead[size:] / size / mean) ** 2, least_centring)
        target = max(centring * mean, min(mean, 0.01 * gap**2 * weights.sum() / size))
        push = (target - (not least_centring) * primal_step * dual_step) / primal
        primal_step[:n] = lapack.dpotrs(factor, right + push[:n] + jacobian @ push[n:])[0]
        primal_step[n:] = primal_step[:n] @ jacobian + residual
        dual_step[:] = push - dual - ratios * primal_step
        state += step / max(1.0, -(step / state).min() / reach)
    return best
