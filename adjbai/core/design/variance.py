"""The variance yᵀA(w)⁻¹y of a least-squares estimate, where A(w) = Σ w_x xxᵀ may be singular."""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.span import Span, sticks_out, whiten

RANK_TOLERANCE = 1e-11  # singular values below this share of the largest are rounding error of the whitening
_MOST_DOUBT = 1e-3  # however coarse the digits, variances that differ by a larger share do not tie


def root_and_kernel(coordinates: Floats, weights: Floats | Ints) -> tuple[Floats, Floats]:
    """W with WWᵀ = A(w)⁺, the pseudo-inverse, and an orthonormal basis of A's kernel, both as columns.

    The variance of y is ‖Wᵀy‖² if y is orthogonal to the kernel, and infinite otherwise.
    """
    support = weights > 0
    used = coordinates[support]
    if not used.size:
        return np.zeros((coordinates.shape[1], 0)), np.eye(coordinates.shape[1])
    # The rank is read from the arms alone, so that a small weight is not taken for none.
    _, singular, axes, _ = lapack.dgesdd(used, full_matrices=len(used) < used.shape[1])
    rank = np.count_nonzero(singular > RANK_TOLERANCE * singular[0])
    if not rank:
        return axes[:0].T, axes.T
    basis = axes[:rank].T
    triangle = lapack.dgeqrf(np.sqrt(weights[support])[:, None] * (used @ basis))[0][:rank]
    return lapack.dtrtrs(triangle, basis.T, trans=1)[0].T, axes[rank:].T


def inverse_root(coordinates: Floats, weights: Floats | Ints) -> Floats:
    """W of shape (r, rank) with WWᵀ = A(w)⁺, for whitened arms. The weights may be counts."""
    return root_and_kernel(coordinates, weights)[0]


def whitened(coordinates: Floats, weights: Floats) -> Floats:
    """The arms in coordinates in which A(w) is the identity."""
    return coordinates @ inverse_root(coordinates, weights)


def readout(played: Floats, pulls: Floats) -> Floats:
    """The matrix that turns the played arms' reward sums into θ̂ = (Σ n_x xxᵀ)⁻¹ Σ x·(sum of x's rewards)."""
    root = inverse_root(played, pulls)
    return played @ root @ root.T


def spanning_arms(arms: Floats, rank: int, weights: Floats | float = 1.0) -> Ints:
    """``rank`` rows that are far from dependent, and heavy where there is a choice."""
    return lapack.dgeqp3(arms.T * weights**0.25)[1][:rank] - 1


def squared_norms(rows: Floats) -> Floats:
    return np.vecdot(rows, rows)


def variances_under(vectors: Floats, root: Floats, kernel: Floats) -> Floats:
    """The variances of whitened vectors, given ``root_and_kernel``'s matrices."""
    result = squared_norms(vectors @ root)
    if kernel.size:
        result[sticks_out(vectors @ kernel, vectors)] = np.inf
    return result


def variances(arms: Floats, weights: Floats | Ints, directions: Floats) -> Floats:
    """yᵀA(w)⁻¹y for each row y of ``directions``; infinite where the weighted arms do not span y."""
    span = whiten(arms)
    result = variances_under(span.express(directions), *root_and_kernel(span.coordinates, weights))
    result[span.misses(directions)] = np.inf
    return result


def rounding_doubt(span: Span, units: Floats, weights: Floats, variance: float) -> float:
    """The share by which the variance of a difference of arms is uncertain, given each column's last digit.

    An arm's error counts twice in A, and four times in the squared length of a difference.
    """
    if not units.any():
        return 0.0
    errors = units[:, None] / 2 * span.transform @ inverse_root(span.coordinates, weights)
    return min(float(np.linalg.norm(errors)) * (2 + 4 / variance**0.5), _MOST_DOUBT)


def reweighed(shares: Floats, factors: Floats) -> Floats:
    """One multiplicative update, for a distribution or for a row of them per trial.

    Two such updates in turn approach an optimal design. Each direction's dual grows with its variance, and
    each arm's weight grows with a root of its gain. ``solver.proof`` defines duals and gains.
    """
    products = shares * factors
    return (products.T / products.sum(axis=-1)).T
