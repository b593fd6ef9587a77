"""An optimal start for the G design in many dimensions, where the interior point method is costly.

By Kiefer and Wolfowitz's theorem, a design is G-optimal exactly if it maximises ln det A(w), and its value is
then the dimension. The gradient of ln det A(w) is the list of the arms' variances. In many dimensions the
matrices xxᵀ are usually far from linearly dependent, so a few dozen steps along the gradient reach the
optimum. The method is Birgin, Martínez and Raydan's spectral projected gradient.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from adjbai.core.arrays import Floats
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver.algebra import cholesky, invert_triangle
from adjbai.core.design.solver.proof import TARGET_GAP, Proof, Solution
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import squared_norms

# These three only choose the quicker of two methods, which give the same design.
_LEAST_RANK = 30  # in fewer dimensions, the general search seldom takes a second
_MOST_ARMS_PER_ENTRY = 50  # with more arms for each entry of A, the search's working sets save more time
_PATIENCE = 100  # the ascent gives up if this many steps do not halve the gap
_MEMORY = 10  # a step must improve on the worst of this many designs before it, so that the ascent converges
_NOISE = 1e-11  # a fall in ln det A below this is rounding error, and must not shorten a step


class _Iterate(NamedTuple):
    weights: Floats
    log_determinant: float
    factor: Floats  # Cholesky's factor of A


def greatest_determinant(arms: Floats) -> Solution | None:
    """A G-optimal design for whitened arms, or None if the general search suits them better."""
    count, rank = arms.shape
    if rank < _LEAST_RANK or count > _MOST_ARMS_PER_ENTRY * matrix_entries(rank):
        return None
    if (weights := _ascend(arms, squared_norms(arms) / rank)) is None:
        return None
    found = _iterate(arms, weights)
    variances = _variances(arms, found)
    # The weights are their own duals, so the binding directions span the whole space.
    proof = Proof(float(rank), variances / rank**2, invert_triangle(found.factor).T)
    return Solution(weights, float(variances.max()), proof, np.flatnonzero(weights))


def ascend_again(arms: Floats, _directions: Listed, design: Solution, _ceiling: float) -> Floats:
    """The best weights on the arms that the design uses, for ``pruning``."""
    weights, support = design.weights.copy(), design.weights > 0
    if (found := _ascend(arms[support], weights[support])) is not None:
        weights[support] = found
    return weights


def _ascend(arms: Floats, start: Floats) -> Floats | None:
    """The optimal weights, or None if they come too slowly, as they do where arms are nearly copies."""
    rank = arms.shape[1]
    current = _iterate(arms, start)
    if current.log_determinant == -np.inf:
        return None
    variances = _variances(arms, current)
    history, rate = [current.log_determinant], 1 / variances.max() ** 2
    gap_to_halve, deadline = np.inf, _PATIENCE
    while len(history) <= deadline:
        # At the optimum, every arm that has weight has the greatest variance.
        gap = (variances.max() - variances[current.weights > 0].min()) / rank
        if gap <= TARGET_GAP:
            return current.weights
        if gap < gap_to_halve / 2:
            gap_to_halve, deadline = gap, len(history) + _PATIENCE

        step = _nearest_design(current.weights + rate * (variances - rank)) - current.weights
        floor = min(history[-_MEMORY:]) - _NOISE
        while (moved := _iterate(arms, current.weights + step)).log_determinant < floor:
            step /= 2
        current, earlier, variances = moved, variances, _variances(arms, moved)
        history.append(current.log_determinant)
        if (curvature := step @ (earlier - variances)) > 0:
            rate = step @ step / curvature  # Barzilai and Borwein's step size
    return None


def _iterate(arms: Floats, weights: Floats) -> _Iterate:
    weighted = arms[weights > 0] * np.sqrt(weights[weights > 0])[:, None]
    factor, failed = cholesky(weighted.T @ weighted)
    return _Iterate(weights, -np.inf if failed else 2 * np.log(factor.diagonal()).sum(), factor)


def _variances(arms: Floats, iterate: _Iterate) -> Floats:
    # A product with a triangular matrix takes half the time of a general one.
    return squared_norms(blas.dtrmm(1.0, invert_triangle(iterate.factor), arms.T, trans_a=1).T)


def _nearest_design(values: Floats) -> Floats:
    """The nearest weights that sum to 1 and are not negative."""
    shifts = (np.cumsum(np.sort(values)[::-1]) - 1) / np.arange(1, len(values) + 1)
    return np.maximum(values - shifts.max(), 0)
