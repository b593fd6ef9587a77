"""A primal-dual interior point method for a design on few arms and few directions.

Call h_y(w) = 1 / yᵀA(w)⁻¹y the *precision* of direction y. The method solves

    minimise Σw  subject to  h_y(w) ≥ 1 for every y,  and  w ≥ 0.

Doubling the weights doubles every precision, so the solution, scaled to sum to 1, is the optimal design.
Precisions are concave and nearly linear in w, which lets Newton's method take long steps.

The *primal* variables are the weights, followed by the slacks h − 1. Each has a *dual* variable, and at the
optimum the product of the two is zero. Every step lowers these products while it keeps all variables
positive, by Mehrotra's predictor and corrector.

A positive ``entropy_price`` adds that multiple of Σ w·(ln w − 1) to the cost, which favours even weights.

A single design runs this code as NumPy, since numba takes longer to load than the design takes to solve.
``compiled`` compiles the same code for algorithms that need thousands of designs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.design.solver.algebra import (
    add_entries,
    cholesky,
    cholesky_solve,
    joined,
    multiply_entries,
    product,
    raise_diagonal,
    ridged_root,
    row_combination,
    row_products,
    scaled_rows,
    second_moment,
)
from adjbai.core.design.variance import squared_norms

_ACCURATE = 3e-8  # near this gap, rounding error can stop all progress, so more effort would be wasted
_MOST_ITERATIONS = 150  # this ends a solve that makes no headway; a usual one takes 10 to 20
# The start must lie strictly inside the constraints. A start from good weights may lie closer to them.
_COLD_PRECISION, _WARM_PRECISION = 1.2, 1.02  # the least precision at the start
_SPREAD_SHARE = 0.05  # this share of a warm start is spread over all arms, so that no weight is zero


class Iterate(NamedTuple):
    weights: Floats  # on the arms; they sum to 1
    duals: Floats  # on the directions; they sum to 1
    root: Floats  # W with WWᵀ = A(weights)⁻¹
    gap: float  # the share by which the value may exceed the optimum


Path = Callable[[Floats, Floats, Floats, float, float, float, bool], tuple[Floats, Floats, Floats, float]]


def follow_path(
    x: Floats,
    y: Floats,
    weights: Floats,
    first_precision: float,
    wanted_gap: float,
    entropy_price: float,
    careful: bool,
) -> tuple[Floats, Floats, Floats, float]:
    """The fields of an ``Iterate`` for the arms x and the directions y.

    ``careful`` takes shorter steps, for when the usual ones stall.
    """
    n, size = len(x), len(x) + len(y)
    root, _ = ridged_root(x, weights, 0.0)
    x, y = product(x, root), product(y, root)
    y, primal, dual = _start_inside(y, weights, first_precision)
    best, least_gap, stalled = (primal, dual, root), np.inf, 0
    for _ in range(_MOST_ITERATIONS):
        # In these coordinates A is the identity, so that a variance is a squared length.
        weights, duals, total = primal[:n], dual[n:], primal[:n].sum()
        precisions = 1 / squared_norms(y)
        scaled = scaled_rows(y, precisions)
        jacobian = product(scaled, x.T)
        multiply_entries(jacobian, jacobian)  # the derivative of each precision by each weight
        gains, residual = row_combination(duals, jacobian), precisions - 1 - primal[n:]
        products = (primal * dual).sum()
        if entropy_price:
            costs = 1 + entropy_price * np.log(weights)  # the derivative of the cost by each weight
            # The products would hardly show an error in the weights, so the other conditions are added.
            imbalance = (weights * np.abs(costs - gains - dual[:n])).sum()
            gap = (products + imbalance) / total + np.abs(residual / precisions).max()
        else:
            costs = np.ones(n)
            gap = 1 - duals.sum() / gains.max() * precisions.min() / total
        stalled += 1
        if gap < least_gap:
            best, least_gap, stalled = (primal, dual, root), gap, 0
        # The gap may rise for a while far from the optimum. Near it, a rise means that rounding has won.
        if gap <= wanted_gap or stalled > (2 if least_gap < _ACCURATE else 12):
            break

        # Newton's equations, with all unknowns but the weights eliminated, have this matrix.
        ratios, doubled = dual / primal, 2 * duals
        matrix = product(product(x, second_moment(scaled, doubled)), x.T)
        multiply_entries(matrix, product(x, x.T))
        add_entries(matrix, second_moment(jacobian, ratios[n:] - doubled / precisions))
        # The factor outweighs rounding error, which could leave the matrix not quite positive definite.
        raise_diagonal(matrix, ratios[:n] + entropy_price / weights, 1 + (1e-14 if careful else 2e-15))
        factor, failed = cholesky(matrix)
        if failed:
            break
        right = -costs - row_combination(ratios[n:] * residual, jacobian)

        # The predictor aims at products of zero, and shows how far they can fall.
        primal_step, dual_step = _step(factor, jacobian, right, residual, ratios, -dual)
        length, second_order = _length(primal, primal_step, dual, dual_step, 1.0), primal_step * dual_step
        predicted = 1 - length + length**2 * second_order.sum() / products
        target = _target_products(products, predicted, total, gap, wanted_gap, careful) / size

        # The corrector aims at that target, and stops short of the boundary.
        push = (target - (0.0 if careful else length) * second_order) / primal
        right = right + push[:n] + row_combination(push[n:], jacobian)
        primal_step, dual_step = _step(factor, jacobian, right, residual, ratios, push - dual)
        share_of_way = 0.6 if careful else min(max(1 - gap, 0.95), 0.9999)
        length = _length(primal, primal_step, dual, dual_step, share_of_way)
        primal, dual = primal + length * primal_step, dual + length * dual_step

        # Changing coordinates in every step keeps the digits, even where the optimal A is singular.
        change, failed = ridged_root(x, primal[:n], 0.0)
        if failed:
            break
        x, y, root = product(x, change), product(y, change), product(root, change)
    primal, dual, root = best
    total = primal[:n].sum()
    return primal[:n] / total, dual[n:] / dual[n:].sum(), root * total**0.5, least_gap


def _start_inside(y: Floats, weights: Floats, first_precision: float) -> tuple[Floats, Floats, Floats]:
    """Directions scaled to meet the constraints, and primal and dual variables whose products are equal."""
    variances = squared_norms(y)
    shrink = 1 / (first_precision * variances.max())
    slacks = 1 / (shrink * variances) - 1
    primal = joined(weights, slacks)
    # With this product, the arms' gains are about as large as their costs.
    common_product = len(weights) / (1 + 1 / slacks).sum()
    return y * shrink**0.5, primal, common_product / primal


def _step(
    factor: Floats, jacobian: Floats, right: Floats, residual: Floats, ratios: Floats, dual_change: Floats
) -> tuple[Floats, Floats]:
    """Newton's steps for the primal and dual variables. ``dual_change`` is the latter if the former is 0."""
    weight_step = cholesky_solve(factor, right)
    primal_step = joined(weight_step, row_products(jacobian, weight_step) + residual)
    return primal_step, dual_change - ratios * primal_step


def _length(primal: Floats, primal_step: Floats, dual: Floats, dual_step: Floats, share: float) -> float:
    """The longest part of a step that takes no variable more than ``share`` of its way to zero."""
    return 1 / max(1.0, -np.minimum(primal_step / primal, dual_step / dual).min() / share)


def _target_products(
    products: float, predicted: float, total: float, gap: float, wanted_gap: float, careful: bool
) -> float:
    """The sum of products at which the corrector aims. The predictor would leave the share ``predicted``."""
    target = max(predicted**2, 0.3 * careful) * products
    # If the products fell far below the true gap, the steps would be too short to meet the other conditions.
    return max(target, min(products, max(wanted_gap / 5, gap**2 / 100) * total))


class Options(NamedTuple):
    """How to run the interior point method."""

    path: Path = follow_path  # either as it stands or compiled
    entropy_price: float = 0.0
    acceptable_gap: float = _ACCURATE  # a path that stalls above this gap is tried again with shorter steps


def solve(
    arms: Floats, directions: Floats, gap: float, options: Options, guess: Floats | None = None
) -> Iterate:
    """The best iterate on the way to ``gap``. The arms must span their space.

    ``guess`` may hold weights near the optimum, which saves a few steps.
    """
    path, price, acceptable_gap = options
    if guess is None:
        start, precision = np.ones(len(arms)), _COLD_PRECISION
    else:
        start, precision = (1 - _SPREAD_SHARE) * len(arms) * guess + _SPREAD_SHARE, _WARM_PRECISION
    first = Iterate(*path(arms, directions, start, precision, gap, price, False))
    if first.gap <= max(gap, acceptable_gap):
        return first
    second = Iterate(*path(arms, directions, np.ones(len(arms)), _COLD_PRECISION, gap, price, True))
    return min(first, second, key=lambda found: found.gap)


HELPERS = (_start_inside, _step, _length, _target_products)  # ``compiled`` makes these known to numba
