"""A primal-dual interior point method for a design on few arms and few directions.

It solves  min Σw  subject to  h_y(w) = 1 / yᵀA(w)⁻¹y ≥ 1  and  w ≥ 0.  The precision h is concave and
homogeneous of degree one, so it is nearly linear and Newton's steps can be long. Plain NumPy serves: the
steps are few, and a compiled version would cost more to load than a small design takes.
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
    best = _follow_path(arms, directions, tolerance, careful=False)
    if best.gap <= max(tolerance, 3e-8):
        return best
    return min(best, _follow_path(arms, directions, tolerance, careful=True), key=lambda found: found.gap)


def _follow_path(arms: Floats, directions: Floats, tolerance: float, careful: bool) -> Iterate:
    n, m = len(arms), len(directions)
    size = n + m
    points = np.concatenate([arms, directions])
    state, step = np.ones(2 * size), np.empty(2 * size)
    primal, dual = state[:size], state[size:]
    weights, slacks, prices, duals = primal[:n], primal[n:], dual[:n], dual[n:]
    primal_step, dual_step = step[:size], step[size:]
    best, least_gap, stalled = state.copy(), np.inf, 0
    for iteration in range(150):
        # Whitening the last coordinates anew keeps A near the identity, even on the way to a singular one.
        factor, failed = lapack.dpotrf((points[:n].T * weights).dot(points[:n]))
        if failed:
            break
        points = points.dot(lapack.dtrtri(factor)[0])
        x, y = points[:n], points[n:]
        precisions = 1 / np.vecdot(y, y)
        if iteration == 0:
            y *= np.sqrt(precisions.min() / 1.2)
            precisions *= 1.2 / precisions.min()
            slacks[:] = precisions - 1
            duals[:] = n / (precisions / slacks).sum() / slacks
            prices[:] = duals[0] * slacks[0]
        scaled = y.T * precisions
        jacobian = x.dot(scaled) ** 2
        total = weights.sum()
        gap = float(1 - duals.sum() / jacobian.dot(duals).max() * precisions.min() / total)
        stalled += 1
        if gap < least_gap:
            best, least_gap, stalled = state.copy(), gap, 0
        if gap <= tolerance or stalled > (2 if least_gap < 3e-8 else 12):
            break

        # The Newton system, with everything but the weights eliminated.
        ratios, doubled = dual / primal, 2 * duals
        hessian = x.dot(x.T) * x.dot((scaled * doubled).dot(scaled.T)).dot(x.T)
        hessian += (jacobian * (ratios[n:] - doubled / precisions)).dot(jacobian.T)
        diagonal = hessian.reshape(-1)[:: n + 1]
        diagonal += ratios[:n]
        diagonal *= 1 + (1e-14 if careful else 2e-15)
        factor, failed = lapack.dpotrf(hessian.T, overwrite_a=1, clean=0)
        if failed:
            break
        residual = precisions - 1 - slacks
        right = -1 - jacobian.dot(ratios[n:] * residual)

        # Mehrotra's predictor tells how far the complementary products can fall.
        step[:n] = change = lapack.dpotrs(factor, right)[0]
        step[n:size] = change.dot(jacobian) + residual
        dual_step[:] = -dual - ratios * primal_step
        length = 1 / max(1.0, -(step / state).min())
        mean = primal.dot(dual) / size
        centring = max(
            (1 - length + length**2 * primal_step.dot(dual_step) / size / mean) ** 2, 0.3 * careful
        )
        # Products that fall far below the true gap leave the residuals no room to shrink.
        target = max(centring * mean, min(mean, max(tolerance / 5, gap**2 / 100) * total / size))

        push = (target - (0.0 if careful else length) * primal_step * dual_step) / primal
        step[:n] = change = lapack.dpotrs(factor, right + push[:n] + jacobian.dot(push[n:]))[0]
        step[n:size] = change.dot(jacobian) + residual
        dual_step[:] = push - dual - ratios * primal_step
        reach = 0.6 if careful else min(max(1 - gap, 0.95), 0.9999)
        state += step / max(1.0, -(step / state).min() / reach)
    return Iterate(best[:n] / best[:n].sum(), best[-m:] / best[-m:].sum(), least_gap)
