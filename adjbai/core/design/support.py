"""Other weights with the same matrix A(w): on fewer arms, or spread as evenly as they can be.

A design's *support* is the set of arms that have weight.
"""

import numpy as np
from scipy.linalg import lapack

from adjbai.core.arrays import Floats
from adjbai.core.design.span import sticks_out
from adjbai.core.design.variance import inverse_root, root_and_kernel, squared_norms

MOST_PLAYED = 500  # a design is thinned to this many arms, since the cost of a trial grows with their number
_FEW_ARMS = 100  # up to here, it is cheap to look for redundant arms in a support that is small enough
_MANY_ENTRIES = 500  # with more matrix entries, non-negative least squares (NNLS) is slow
_MOST_FEATURES = 50_000_000  # arms × matrix entries; this keeps the memory below 400 MB
_NEWTON_STEPS = 60  # enough for a weight that must be zero to vanish, as it falls by a factor of e per step
_MATCHED = 1e-11  # Newton's method stops at this error in A, near which rounding error ends its progress
_SAME_MATRIX = 1e-8  # a larger error in A could raise the value by a noticeable part of the certified gap
_SAME_WHEN_SPARSE = 1e-9  # ``pruning`` allows the value to rise only by 1e-8, so its A must be closer still
_VANISHED = 1e-5  # an arm that adds less than this share of an average arm's part to A should have no weight
_SMALL_WEIGHT = 1e-4  # ``pruning`` would drop a weight below this share of the largest, and so change A
_DEPENDENT = 1e-13  # eigenvalues below this share of the total are rounding error of dependent matrices xxᵀ
_RIDGE = 1e-11  # the diagonal grows by this share, so that dependent matrices xxᵀ still give a solution
_INDEPENDENT_ANGLE = 1e-5  # inner products cannot show a much smaller angle, as they hold its square


def matrix_entries(rank: int) -> int:
    """The free entries of a symmetric matrix, and so the most arms that an optimal design needs."""
    return rank * (rank + 1) // 2


def without_small_weights(weights: Floats, cutoff: float) -> Floats:
    """The weights above ``cutoff`` times the largest, scaled to sum to 1."""
    kept = np.where(weights > cutoff * weights.max(), weights, 0)
    return kept / kept.sum()


def priority_sample(weights: Floats, count: int) -> Floats:
    """An unbiased estimate of the weights on at most ``count`` arms (Duffield, Lund and Thorup 2007).

    The seed is fixed, so the sample depends only on the weights and their order.
    """
    if np.count_nonzero(weights) <= count:
        return weights
    priorities = weights / (1 - np.random.default_rng(0).random(len(weights)))
    threshold = np.partition(priorities, -count - 1)[-count - 1]
    return np.where(priorities > threshold, np.maximum(weights, threshold), 0.0)


def thinned(coordinates: Floats, weights: Floats, most: int) -> Floats:
    """Weights with the same A as an optimal design, on an even sample of ``most`` arms.

    If ``most`` is too few for that, the result is Carathéodory's reduction, which may have more.
    """
    if np.count_nonzero(weights) <= most:
        return weights
    if most <= matrix_entries(coordinates.shape[1]):
        return reduce_support(coordinates, weights)
    if (found := rebalanced(coordinates, priority_sample(weights, most), weights)) is not None:
        return found
    # Too small a sample cannot give A by itself, but it can together with the arms of a reduction.
    reduced = reduce_support(coordinates, weights)
    spare = most - int(np.count_nonzero(reduced))
    found = rebalanced(coordinates, reduced + priority_sample(weights, spare), weights) if spare > 0 else None
    return reduced if found is None else found


def rebalanced(coordinates: Floats, prior: Floats, weights: Floats) -> Floats | None:
    """The design nearest to ``prior``, in relative entropy, that has the A of ``weights``, or None.

    It has the form prior·exp(xᵀΛx), and Newton's method finds the symmetric matrix Λ. The arms of the prior
    must tie for the greatest gain, which makes the new weights sum to 1 as the old ones do.
    """
    root, kernel = root_and_kernel(coordinates, weights)
    if kernel.size:
        prior = prior * ~sticks_out(coordinates @ kernel, coordinates)
    prior = priority_sample(prior, _MOST_FEATURES // min(len(prior), matrix_entries(root.shape[1])))
    rows = np.flatnonzero(prior)
    points = coordinates[rows] @ root  # in these coordinates the wanted A is the identity
    features, wanted = _features(points)
    found = _match_moments(features, wanted, prior[rows] / prior.sum())
    if np.abs((points.T * found) @ points - np.eye(points.shape[1])).max() > _SAME_MATRIX:
        return None
    result = np.zeros(len(weights))
    # A weight that should be zero only approaches it, so arms that add almost nothing to A are dropped.
    result[rows] = found * (found * squared_norms(points) > _VANISHED / len(rows))
    return result / result.sum()


def _features(points: Floats) -> tuple[Floats, Floats]:
    """Each xxᵀ as a row of numbers, and the identity matrix as such a row."""
    count, rank = points.shape
    if matrix_entries(rank) <= count:
        rows, columns = np.triu_indices(rank)
        return points[:, rows] * points[:, columns], 1.0 * (rows == columns)
    # Few arms span only a small space of matrices, and an orthonormal basis of that space is shorter.
    sizes, axes = np.linalg.eigh((points @ points.T) ** 2)
    is_real = sizes > _DEPENDENT * sizes[-1]
    lengths, axes = np.sqrt(sizes[is_real]), axes[:, is_real]
    return axes * lengths, squared_norms(points) @ axes / lengths


def _match_moments(features: Floats, wanted: Floats, weights: Floats) -> Floats:
    """Multiplies the weights by exp(features·Λ) until ``weights @ features`` is ``wanted``, if it can be."""
    for _ in range(_NEWTON_STEPS):
        residual = wanted - weights @ features
        if np.abs(residual).max() < _MATCHED:
            break
        hessian = (features.T * weights) @ features
        hessian.flat[:: len(hessian) + 1] += _DEPENDENT * hessian.trace()  # the features may be dependent
        _, step, failed = lapack.dposv(hessian, residual)
        if failed:
            break
        change = features @ step
        # While no weight grows by more than a factor of e, the step is sure to lower the dual objective.
        weights = weights * np.exp(change / max(1.0, change.max()))
    return weights


def reduce_support(coordinates: Floats, weights: Floats) -> Floats:
    """Carathéodory's reduction: the same sum and the same A, on at most ``matrix_entries`` + 1 arms."""
    support = np.flatnonzero(weights)
    points = coordinates[support] @ inverse_root(coordinates, weights)
    count, rank = points.shape
    # A support within the limit is reduced further only if it is small and has redundant arms.
    is_within_limit = count <= matrix_entries(rank)
    if is_within_limit and (count > _FEW_ARMS or is_positive_definite((points @ points.T) ** 2)):
        return weights
    reduced, random = np.zeros_like(weights), np.random.default_rng(0)
    if matrix_entries(rank) > _MANY_ENTRIES:
        sample = random.choice(count, min(count, matrix_entries(rank)), replace=False)
        if (even := _even_weights(points[sample])) is not None:
            reduced[support[sample]] = even
            return reduced
    rows, columns = np.triu_indices(rank)
    system = np.vstack([(points[:, rows] * points[:, columns]).T, np.ones(count)])

    from scipy.optimize import nnls  # slow to import, and seldom reached

    # NNLS is greedy, and would end on ever smaller weights. Random scales on the columns prevent that.
    scales = random.lognormal(size=count)
    reduced[support] = scales * nnls(system * scales, system @ weights[support], maxiter=50 * count)[0]
    return reduced


def _even_weights(points: Floats) -> Floats | None:
    """The least-norm weights with A = I, if they are a design.

    A factorial's matrices xxᵀ span far fewer dimensions than they have entries, so a sample of its arms is
    usually enough. That is far quicker than NNLS.
    """
    gram = (points @ points.T) ** 2
    gram.flat[:: len(gram) + 1] *= 1 + _RIDGE
    _, weights, failed = lapack.dposv(gram.T, squared_norms(points), overwrite_a=1)
    error = np.abs((points.T * weights) @ points - np.eye(points.shape[1])).max() + abs(weights.sum() - 1)
    is_design = not failed and error < _SAME_WHEN_SPARSE and weights.min() > _SMALL_WEIGHT * weights.max()
    return weights if is_design else None


def is_positive_definite(gram: Floats, angle: float = _INDEPENDENT_ANGLE) -> bool:
    """Whether each vector with these inner products makes more than ``angle`` with those before it."""
    factor, failed = lapack.dpotrf(gram)
    return not failed and bool((factor.diagonal() ** 2 > angle**2 * gram.diagonal()).all())
