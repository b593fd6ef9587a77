"""A primal-dual interior point method for a design on few arms and few directions.

It solves  min Σw  subject to  h_y(w) = 1 / yᵀA(w)⁻¹y ≥ 1  and  w ≥ 0.  The precision h is concave and
homogeneous of degree one, so it is nearly linear and Newton's steps can be long. A small ``entropy_price``
adds that multiple of Σ w·(ln w − 1) to the cost, which picks the most even of several optimal designs.

A single design runs this as plain NumPy, since numba takes longer to load than the design does. Adaptive
algorithms need thousands, and run the same code compiled, so ``follow_path`` keeps to what numba can compile.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design.cholesky import cholesky, cholesky_solve, invert_triangle
from adjbai.core.design.variance import squared_norms

_ACCURATE = 3e-8  # near this gap, rounding error in the Newton system can stop all progress


class Iterate(NamedTuple):
    weights: Floats  # on the arms; they sum to 1
    duals: Floats  # on the directions; they sum to 1
    gap: float


Path = Callable[[Floats, Floats, float, bool, float], tuple[Floats, Floats, float]]


def solve(
    arms: Floats, directions: Floats, tolerance: float, entropy_price: float = 0.0, path: Path | None = None
) -> Iterate:
    """The best iterate on the way to a relative gap of ``tolerance``. The arms must span their space.

    ``path`` is the compiled ``follow_path``, for a caller that has loaded it.
    """
    path = path or follow_path
    best = Iterate(*path(arms, directions, tolerance, False, entropy_price))
    if best.gap <= max(tolerance, _ACCURATE):
        return best
    second = Iterate(*path(arms, directions, tolerance, True, entropy_price))
    return min(best, second, key=lambda found: found.gap)


def follow_path(
    arms: Floats, directions: Floats, tolerance: float, careful: bool, entropy_price: float
) -> tuple[Floats, Floats, float]:
    """The fields of an ``Iterate``. ``careful`` takes shorter steps, for when the usual ones stall."""
    n, size = len(arms), len(arms) + len(directions)
    points = np.concatenate((arms, directions))
    # The state holds the weights, the slacks h − 1, and then the dual variables of w ≥ 0 and of h ≥ 1.
    best = state = np.ones(2 * size)
    least_gap, stalled = np.inf, 0
    for iteration in range(150):
        # Whitening again in each step keeps A near the identity, even if the optimal A is singular.
        factor, failed = cholesky(np.dot(points[:n].T * state[:n], points[:n]))
        if failed:
            break
        points = np.dot(points, invert_triangle(factor))
        x, y = points[:n], points[n:]
        precisions = 1 / squared_norms(y)
        if iteration == 0:  # start strictly inside, with every precision at 1.2 or more
            y *= np.sqrt(precisions.min() / 1.2)
            precisions *= 1.2 / precisions.min()
            slacks = precisions - 1
            duals = n / (precisions / slacks).sum() / slacks
            state = np.concatenate((state[:n], slacks, state[:n] * (duals[0] * slacks[0]), duals))
        primal, dual = state[:size], state[size:]
        slacks, duals, total = primal[n:], dual[n:], primal[:n].sum()
        scaled = y.T * precisions
        jacobian = np.dot(x, scaled) ** 2
        gains, residual = np.dot(jacobian, duals), precisions - 1 - slacks
        costs = 1 + entropy_price * np.log(primal[:n])  # the marginal cost of each arm's weight
        if entropy_price:
            # The duality gap would hardly show an error in the weights, so the residuals are added.
            imbalance = np.dot(primal[:n], np.abs(costs - gains - dual[:n]))
            gap = float((np.dot(primal, dual) + imbalance) / total + np.abs(residual / precisions).max())
        else:
            gap = float(1 - duals.sum() / gains.max() * precisions.min() / total)
        stalled += 1
        if gap < least_gap:
            best, least_gap, stalled = state, gap, 0
        if gap <= tolerance or stalled > (2 if least_gap < _ACCURATE else 12):
            break

        # This is the Newton system after all unknowns but the weights have been eliminated.
        ratios, doubled = dual / primal, 2 * duals
        hessian = np.dot(x, x.T) * np.dot(np.dot(x, np.dot(scaled * doubled, scaled.T)), x.T)
        hessian += np.dot(jacobian * (ratios[n:] - doubled / precisions), jacobian.T)
        diagonal = hessian.ravel()[:: n + 1]
        diagonal += ratios[:n] + entropy_price / primal[:n]
        diagonal *= 1 + (1e-14 if careful else 2e-15)
        factor, failed = cholesky(hessian.T)
        if failed:
            break
        right = -costs - np.dot(jacobian, ratios[n:] * residual)

        # Mehrotra's predictor tells how far the complementary products can fall.
        change = cholesky_solve(factor, right)
        primal_step = np.concatenate((change, np.dot(change, jacobian) + residual))
        dual_step = -dual - ratios * primal_step
        length = 1 / max(1.0, -(np.concatenate((primal_step, dual_step)) / state).min())
        mean = np.dot(primal, dual) / size
        predicted = 1 - length + length**2 * np.dot(primal_step, dual_step) / size / mean
        centring = max(predicted**2, 0.3 * careful)
        # If the products fell far below the true gap, the steps would be too short to fix the residuals.
        target = max(centring * mean, min(mean, max(tolerance / 5, gap**2 / 100) * total / size))
        push = (target - (0.0 if careful else length) * primal_step * dual_step) / primal

        # The corrector aims at that target, and stops short of the boundary.
        change = cholesky_solve(factor, right + push[:n] + np.dot(jacobian, push[n:]))
        primal_step = np.concatenate((change, np.dot(change, jacobian) + residual))
        step = np.concatenate((primal_step, push - dual - ratios * primal_step))
        reach = 0.6 if careful else min(max(1 - gap, 0.95), 0.9999)
        state = state + step / max(1.0, -(step / state).min() / reach)
    weights, duals = best[:n], best[size + n :]
    return weights / weights.sum(), duals / duals.sum(), least_gap
