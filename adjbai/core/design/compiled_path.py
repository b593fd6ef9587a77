"""``interior_point.follow_path`` in loops, which numba compiles and runs much sooner than array expressions.

The steps and the names are the same, and a test checks that both reach the same iterate. ``primal`` holds the
weights and then the slacks, and ``dual`` holds their dual variables.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.compiled.jit import callable_from_compiled, part_of_caller, vectorised
from adjbai.core.design import interior_point
from adjbai.core.design.compiled_algebra import (
    filled,
    inverse_root,
    largest,
    normalised,
    product,
    row_products,
    second_moment,
)
from adjbai.core.design.interior_point import FIRST_PRECISION, MOST_ITERATIONS

_is_finished = part_of_caller(interior_point.is_finished)
_target_product = part_of_caller(interior_point.target_product)
_reach = part_of_caller(interior_point.reach)
_diagonal_factor = part_of_caller(interior_point.diagonal_factor)


# A path from good weights starts this far inside the constraints. It then needs about three steps fewer.
_SPREAD_SHARE = 0.05  # of the weight goes to all arms alike
_WARM_PRECISION = 1.02  # in place of FIRST_PRECISION


def follow_path(
    arms: Floats, directions: Floats, tolerance: float, careful: bool, entropy_price: float
) -> tuple[Floats, Floats, float]:
    """The path from equal weights."""
    return _follow(arms, directions, np.ones(len(arms)), FIRST_PRECISION, tolerance, careful, entropy_price)


def follow_path_from(
    weights: Floats, arms: Floats, directions: Floats, tolerance: float
) -> tuple[Floats, Floats, float]:
    """The path from ``weights``, which are near the optimum and sum to about 1."""
    start = (1 - _SPREAD_SHARE) * len(weights) * weights + _SPREAD_SHARE
    return _follow(arms, directions, start, _WARM_PRECISION, tolerance, False, 0.0)


@vectorised
def _follow(
    arms: Floats,
    directions: Floats,
    start: Floats,
    first_precision: float,
    tolerance: float,
    careful: bool,
    entropy_price: float,
) -> tuple[Floats, Floats, float]:
    n, size = len(arms), len(arms) + len(directions)
    x, y, primal, dual = arms, directions, filled(size, 1.0), filled(size, 1.0)
    weights, duals = primal[:n], dual[n:]
    for arm in range(n):
        weights[arm] = start[arm]
    best_weights, best_duals, least_gap, stalled = normalised(weights), normalised(duals), np.inf, 0
    # The large matrices are allocated once, since filling fresh pages of memory would double the time.
    jacobian, hessian = np.empty((len(y), n)), np.empty((n, n))
    workspace = np.empty((len(y), n)), np.empty((n, n)), np.empty((n, n))
    for iteration in range(MOST_ITERATIONS):
        root, failed = inverse_root(x, weights, 0.0)
        if failed:
            break
        x, y = product(x, root), product(y, root)
        if iteration == 0:
            _start_inside(y, first_precision, primal, dual)
        variances = row_products(y, y)
        gains, costs, residual = _linearise(x, y, variances, primal, duals, entropy_price, jacobian)
        gap, total, products = _gap(variances, gains, costs, residual, primal, dual, entropy_price)
        stalled += 1
        if gap < least_gap:
            best_weights, best_duals, least_gap, stalled = normalised(weights), normalised(duals), gap, 0
        if _is_finished(gap, least_gap, stalled, tolerance):
            break

        _fill_hessian(x, y, variances, jacobian, primal, dual, workspace, hessian)
        for arm in range(n):
            barrier = (dual[arm] + entropy_price) / weights[arm]
            hessian[arm, arm] = (hessian[arm, arm] + barrier) * _diagonal_factor(careful)
        factor, failed = _cholesky(hessian)
        if failed:
            break
        push = filled(size, 0.0)
        primal_step, dual_step, shrinkage = _newton_step(
            factor, jacobian, costs, residual, primal, dual, push
        )
        length, step_products = 1 / max(1.0, shrinkage), 0.0
        for entry in range(size):
            step_products += primal_step[entry] * dual_step[entry]
        target = _target_product(
            products / size, step_products / size, total / size, length, gap, tolerance, careful
        )
        for entry in range(size):
            second_order = 0.0 if careful else length * primal_step[entry] * dual_step[entry]
            push[entry] = (target - second_order) / primal[entry]

        primal_step, dual_step, shrinkage = _newton_step(
            factor, jacobian, costs, residual, primal, dual, push
        )
        length = 1 / max(1.0, shrinkage / _reach(gap, careful))
        for entry in range(size):
            primal[entry] += length * primal_step[entry]
            dual[entry] += length * dual_step[entry]
    return best_weights, best_duals, least_gap


@part_of_caller
def _start_inside(y: Floats, first_precision: float, primal: Floats, dual: Floats) -> None:
    """Scales the directions, and sets the slacks and the dual variables so that all products are equal."""
    n, variances = len(primal) - len(y), row_products(y, y)
    shrink, total = 1 / (first_precision * largest(variances)), 0.0
    for row in range(len(y)):
        for axis in range(y.shape[1]):
            y[row, axis] *= math.sqrt(shrink)
        primal[n + row] = 1 / (shrink * variances[row]) - 1
        total += 1 + 1 / primal[n + row]
    for entry in range(len(primal)):
        dual[entry] = n / total / primal[entry]


@part_of_caller
def _linearise(
    x: Floats,
    y: Floats,
    variances: Floats,
    primal: Floats,
    duals: Floats,
    entropy_price: float,
    jacobian: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Fills in the precisions' Jacobian (direction, arm). Returns the gains, the costs and the residual."""
    n = len(x)
    np.dot(y, x.T, jacobian)
    gains, costs, residual = filled(n, 0.0), filled(n, 1.0), np.empty(len(y))
    for row in range(len(y)):
        precision = 1 / variances[row]
        residual[row] = precision - 1 - primal[n + row]
        for arm in range(n):
            jacobian[row, arm] = (jacobian[row, arm] * precision) ** 2
            gains[arm] += duals[row] * jacobian[row, arm]
    if entropy_price:
        for arm in range(n):
            costs[arm] += entropy_price * math.log(primal[arm])
    return gains, costs, residual


@part_of_caller
def _gap(
    variances: Floats,
    gains: Floats,
    costs: Floats,
    residual: Floats,
    primal: Floats,
    dual: Floats,
    entropy_price: float,
) -> tuple[float, float, float]:
    """The relative gap, the sum of the weights, and the sum of the complementary products."""
    n = len(gains)
    total = dual_total = products = imbalance = worst_residual = 0.0
    for arm in range(n):
        total += primal[arm]
        products += primal[arm] * dual[arm]
        imbalance += primal[arm] * abs(costs[arm] - gains[arm] - dual[arm])
    for row in range(len(variances)):
        dual_total += dual[n + row]
        products += primal[n + row] * dual[n + row]
        worst_residual = max(worst_residual, abs(residual[row] * variances[row]))
    if entropy_price:
        gap = (products + imbalance) / total + worst_residual
    else:
        gap = 1 - dual_total / largest(gains) / largest(variances) / total
    return gap, total, products


@part_of_caller
def _fill_hessian(
    x: Floats,
    y: Floats,
    variances: Floats,
    jacobian: Floats,
    primal: Floats,
    dual: Floats,
    workspace: tuple[Floats, Floats, Floats],
    hessian: Floats,
) -> None:
    """Fills in the lower triangle of the Newton system for the weights, without the barrier's diagonal."""
    n, curvatures = len(x), np.empty(len(y))
    weighed, gram, weighed_gram = workspace
    for row in range(len(y)):
        curvatures[row] = 2 * dual[n + row] / variances[row] ** 2
        stiffness = dual[n + row] * (1 / primal[n + row] - 2 * variances[row])
        for arm in range(n):
            weighed[row, arm] = stiffness * jacobian[row, arm]
    np.dot(jacobian.T, weighed, hessian)
    np.dot(x, x.T, gram)
    np.dot(product(x, second_moment(y, curvatures)), x.T, weighed_gram)
    for arm in range(n):
        for other in range(arm + 1):
            hessian[arm, other] += gram[arm, other] * weighed_gram[arm, other]


@callable_from_compiled
def _cholesky(matrix: Floats) -> tuple[Floats, bool]:
    """The lower factor, and whether it failed because the matrix is not positive definite."""
    try:
        return np.linalg.cholesky(matrix), False  # type: ignore[return-value]  # it keeps the dtype
    except Exception:  # numba cannot catch a narrower class
        return matrix, True


@callable_from_compiled
def _newton_step(
    factor: Floats,
    jacobian: Floats,
    costs: Floats,
    residual: Floats,
    primal: Floats,
    dual: Floats,
    push: Floats,
) -> tuple[Floats, Floats, float]:
    """The primal and dual steps, and the largest share by which they would lower a variable."""
    n, primal_step, dual_step = len(costs), np.empty(len(primal)), np.empty(len(primal))
    for arm in range(n):
        primal_step[arm] = push[arm] - costs[arm]
    for row in range(len(residual)):
        force = push[n + row] - dual[n + row] / primal[n + row] * residual[row]
        for arm in range(n):
            primal_step[arm] += force * jacobian[row, arm]
    _solve_in_place(factor, primal_step)
    for row in range(len(residual)):
        change = residual[row]
        for arm in range(n):
            change += jacobian[row, arm] * primal_step[arm]
        primal_step[n + row] = change
    shrinkage = 0.0
    for entry in range(len(primal)):
        growth = primal_step[entry] / primal[entry]
        dual_step[entry] = push[entry] - dual[entry] * (1 + growth)
        shrinkage = max(shrinkage, max(-growth, -dual_step[entry] / dual[entry]))
    return primal_step, dual_step, shrinkage


@part_of_caller
def _solve_in_place(factor: Floats, vector: Floats) -> None:
    """Multiplies the first entries of the vector by (LLᵀ)⁻¹, where L is the lower triangle ``factor``."""
    for row in range(len(factor)):
        rest = vector[row]
        for inner in range(row):
            rest -= factor[row, inner] * vector[inner]
        vector[row] = rest / factor[row, row]
    for row in range(len(factor) - 1, -1, -1):
        vector[row] = known = vector[row] / factor[row, row]
        for inner in range(row):
            vector[inner] -= factor[row, inner] * known
