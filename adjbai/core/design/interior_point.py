"""A primal-dual interior point method for a design on few arms and few directions.

It solves  min Σw  subject to  h_y(w) = 1 / yᵀA(w)⁻¹y ≥ 1  and  w ≥ 0.  The precision h is concave and
homogeneous of degree one, so it is nearly linear and Newton's steps can be long. A small ``entropy_price``
adds that multiple of Σ w·(ln w − 1) to the cost, which picks the most even of several optimal designs.

A single design runs this as plain NumPy, since numba takes longer to load than the design does. Adaptive
algorithms need thousands, and use ``compiled_path``, which takes the same steps by the same rules.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design.cholesky import cholesky, cholesky_solve, invert_triangle
from adjbai.core.design.variance import squared_norms

_ACCURATE = 3e-8  # near this gap, rounding error in the Newton system can stop all progress
MOST_ITERATIONS = 150  # a safeguard; a solve takes 10 to 20
FIRST_PRECISION = 1.2  # the least precision at the start, which must lie strictly inside the constraints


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
    for iteration in range(MOST_ITERATIONS):
        # Whitening again in each step keeps A near the identity, even if the optimal A is singular.
        factor, failed = cholesky(np.dot(points[:n].T * state[:n], points[:n]))
        if failed:
            break
        points = np.dot(points, invert_triangle(factor))
        x, y = points[:n], points[n:]
        precisions = 1 / squared_norms(y)
        if iteration == 0:
            y *= np.sqrt(precisions.min() / FIRST_PRECISION)
            precisions *= FIRST_PRECISION / precisions.min()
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
        if is_finished(gap, least_gap, stalled, tolerance):
            break

        # This is the Newton system after all unknowns but the weights have been eliminated.
        ratios, doubled = dual / primal, 2 * duals
        hessian = np.dot(x, x.T) * np.dot(np.dot(x, np.dot(scaled * doubled, scaled.T)), x.T)
        hessian += np.dot(jacobian * (ratios[n:] - doubled / precisions), jacobian.T)
        diagonal = hessian.ravel()[:: n + 1]
        diagonal += ratios[:n] + entropy_price / primal[:n]
        diagonal *= diagonal_factor(careful)
        factor, failed = cholesky(hessian.T)
        if failed:
            break
        right = -costs - np.dot(jacobian, ratios[n:] * residual)

        # Mehrotra's predictor tells how far the complementary products can fall.
        change = cholesky_solve(factor, right)
        primal_step = np.concatenate((change, np.dot(change, jacobian) + residual))
        dual_step = -dual - ratios * primal_step
        length = 1 / max(1.0, -(np.concatenate((primal_step, dual_step)) / state).min())
        mean, step_mean = np.dot(primal, dual) / size, np.dot(primal_step, dual_step) / size
        target = target_product(mean, step_mean, total / size, length, gap, tolerance, careful)
        push = (target - (0.0 if careful else length) * primal_step * dual_step) / primal

        # The corrector aims at that target, and stops short of the boundary.
        change = cholesky_solve(factor, right + push[:n] + np.dot(jacobian, push[n:]))
        primal_step = np.concatenate((change, np.dot(change, jacobian) + residual))
        step = np.concatenate((primal_step, push - dual - ratios * primal_step))
        state = state + step / max(1.0, -(step / state).min() / reach(gap, careful))
    weights, duals = best[:n], best[size + n :]
    return weights / weights.sum(), duals / duals.sum(), least_gap


def is_finished(gap: float, least_gap: float, stalled: int, tolerance: float) -> bool:
    """Whether to stop, when the last ``stalled`` iterations have not lowered the least gap."""
    return gap <= tolerance or stalled > (2 if least_gap < _ACCURATE else 12)


def diagonal_factor(careful: bool) -> float:
    """This raises the Newton system's diagonal, so that rounding error leaves it positive definite."""
    return 1 + (1e-14 if careful else 2e-15)


def target_product(
    mean: float, step_mean: float, scale: float, length: float, gap: float, tolerance: float, careful: bool
) -> float:
    """The complementary product at which the corrector aims.

    ``mean`` is the mean product now, and ``step_mean`` is that of the predictor, which can go ``length`` of
    its way. A mean product of ``scale`` would stand for a relative gap of 1.
    """
    predicted = 1 - length + length**2 * step_mean / mean
    centring = max(predicted**2, 0.3 * careful)
    # If the products fell far below the true gap, the steps would be too short to fix the residuals.
    return max(centring * mean, min(mean, max(tolerance / 5, gap**2 / 100) * scale))


def reach(gap: float, careful: bool) -> float:
    """The share of the way to the boundary that a step may go."""
    return 0.6 if careful else min(max(1 - gap, 0.95), 0.9999)
