"""Weighted least squares for a batch of trials, from each arm's pulls and the sum of its rewards."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space

from adjbai.core.arm_set import Arms, ArmSet
from adjbai.core.arrays import Bools, Floats, Ints, as_finite, as_rows
from adjbai.core.design.span import whiten
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import root_and_kernel
from adjbai.core.errors import InputError
from adjbai.core.limits import require_arm_set_size

_KEPT_READOUTS = 4  # a plug-in's first phase is the same in every batch
_LARGEST_TABLE = 1 << 22  # of the arms' matrices xxᵀ; so many entries take 32 MB
# So many matrix entries stay in the processor's cache, but loops over fewer trials would be too short.
_ENTRIES_AT_ONCE, _FEWEST_AT_ONCE = 1 << 15, 64


def least_squares(arms: Arms, counts: ArrayLike, sums: ArrayLike) -> Floats:
    """The estimate θ̂ = (Σ xxᵀ)⁻¹ Σ x·r of each trial, so that ``θ̂ @ arms.T`` holds the fitted means.

    ``counts`` and ``sums`` are what ``Bandit.play`` returns: each arm's pulls and the sum of its rewards, in
    a row for each trial. One row of counts may stand for all trials, and one row of sums gives one θ̂.
    An ``ArmSet`` brings its noise scales, and each pull then has the weight 1/scale².

    If a trial's pulls do not determine θ̂, it is the shortest solution, as in ``numpy.linalg.lstsq``. Only
    its products with combinations of the pulled arms then estimate anything. With no pulls it is zero.

    >>> arms = [[1, 0], [0, 1], [1, 1]]
    >>> adjbai.least_squares(arms, counts=[[2, 2, 0], [0, 0, 4]], sums=[[1, 3, 0], [0, 0, 8]])
    array([[0.5, 1.5],
           [1. , 1. ]])
    """
    rows, scales = (arms.arms, arms.noise_scales) if isinstance(arms, ArmSet) else _plain_arms(arms)
    # A bandit repeats one row of counts for all trials without copying it, and one solution serves them all.
    if isinstance(counts, np.ndarray) and counts.ndim == 2 and counts.size and counts.strides[0] == 0:
        counts = counts[0] if np.shape(sums) == counts.shape else counts
    pulls, totals = as_rows(counts, "counts", len(rows)), as_rows(sums, "sums", len(rows))
    if pulls.ndim == 2 and pulls.shape != totals.shape:
        raise InputError(f"counts has the shape {pulls.shape}, which does not fit the sums' {totals.shape}")
    if pulls.min(initial=0) < 0:
        raise InputError("counts must not be negative; the order is arms, counts, sums")
    if ((pulls == 0) & (totals != 0)).any():
        raise InputError("an arm with no pulls has a sum other than 0; give the counts of the same phases")
    return _shared_fit(rows.tobytes(), scales.tobytes()).thetas(pulls, totals)


def _plain_arms(arms: ArrayLike) -> tuple[Floats, Floats]:
    """The arms as they are given, and their noise scales, which are all 1."""
    rows = as_finite(arms, "arms")
    if rows.ndim != 2 or not rows.any():
        raise InputError(
            f"arms must be a table with one row per arm, and not all 0; its shape is {rows.shape}"
        )
    require_arm_set_size(*rows.shape)
    return rows, np.ones(len(rows))


@lru_cache(4)
def _shared_fit(arm_bytes: bytes, scale_bytes: bytes) -> "LinearFit":
    scales = np.frombuffer(scale_bytes)
    return LinearFit(np.frombuffer(arm_bytes).reshape(len(scales), -1), scales)


class LinearFit:
    """The shortest θ̂ that fits the rewards best, where arm k's noise is proportional to ``scales[k]``.

    It computes in whitened coordinates, so that the units of the columns cost no digits.
    """

    def __init__(self, arms: Floats, scales: Floats) -> None:
        span = whiten(arms / scales[:, None])
        self._points, self._scales = span.coordinates, scales
        self._weighted_points = span.coordinates / scales[:, None]
        unmeasured = null_space(span.axes) / span.column_sizes[:, None]
        self._to_theta = np.ascontiguousarray(_shortest(span.transform, unmeasured).T)
        self._readout = lru_cache(_KEPT_READOUTS)(self._find_readout)

    def thetas(self, counts: Floats | Ints, sums: Floats) -> Floats:
        """θ̂ for each row of ``sums``. ``counts`` has one row for all of them, or a row for each."""
        if counts.ndim == 1:
            return sums @ self._readout(counts.astype(float).tobytes())
        from adjbai.core.algorithms.batched_solvers import by_gram_schmidt

        pulls = np.asarray(counts, float)
        thetas, is_accurate = self._by_normal_equations(pulls, sums)
        if len(rest := np.flatnonzero(~is_accurate)):
            found = np.empty((len(rest), thetas.shape[1]))
            by_gram_schmidt(self._points, self._to_theta, pulls[rest], sums[rest] / self._scales, found)
            thetas[rest] = found
        return thetas

    def _find_readout(self, count_bytes: bytes) -> Floats:
        """The matrix that turns the reward sums of these pulls into θ̂."""
        root, kernel = root_and_kernel(self._points, np.frombuffer(count_bytes))
        to_theta = _shortest(self._to_theta.T @ root, self._to_theta.T @ kernel).T
        return self._weighted_points @ root @ to_theta

    def _by_normal_equations(self, counts: Floats, sums: Floats) -> tuple[Floats, Bools]:
        """The quick way, and the trials in which it is accurate."""
        from adjbai.core.algorithms.batched_solvers import by_cholesky

        arms, rank = self._points.shape
        whitened, is_accurate = np.zeros((len(counts), rank)), np.zeros(len(counts), bool)
        if arms * matrix_entries(rank) <= _LARGEST_TABLE:
            size = max(_ENTRIES_AT_ONCE // matrix_entries(rank), _FEWEST_AT_ONCE)
            for first in range(0, len(counts), size):
                trials = slice(first, first + size)
                solutions = self._weighted_points.T @ sums[trials].T
                by_cholesky(self._products @ counts[trials].T, solutions, is_accurate[trials])
                whitened[trials] = np.where(is_accurate[trials], solutions, 0).T
        return whitened @ self._to_theta, is_accurate

    @cached_property
    def _products(self) -> Floats:
        """The lower triangle of each arm's xxᵀ, as a column."""
        rows, columns = np.tril_indices(self._points.shape[1])
        return self._points.T[rows] * self._points.T[columns]


def _shortest(thetas: Floats, free: Floats) -> Floats:
    """The columns of ``thetas``, each made as short as it can be by adding columns of ``free``."""
    return thetas - free @ np.linalg.lstsq(free, thetas)[0] if free.size else thetas
