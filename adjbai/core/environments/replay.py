"""The drift of θ that a real log shows, without the part that is only sampling noise."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.errors import InfeasibleError


@dataclass(frozen=True)
class EstimatedDrift:
    theta: Floats  # (periods, rank), for periods of equal length; one row if θ does not change
    noise: float  # the standard deviation of one reward about its arm's mean in its period
    noise_share: float  # of the variation of the raw estimates between periods
    kept_share: float  # of that variation, after shrinking


def estimate_drift(arms: Floats, pulls: Floats, sums: Floats, squares: Floats) -> EstimatedDrift:
    """Fits θ by least squares in each period, and shrinks its changes towards their mean.

    `arms` has full rank. The other arguments are (period, arm) tables of the number of rewards, their sum,
    and the sum of their squared deviations from the cell's mean.
    """
    periods, rank = len(pulls), arms.shape[1]
    freedom = (pulls - 1).clip(min=0)
    if not freedom.any():
        raise InfeasibleError("no arm has two rounds in one period, so the noise cannot be estimated")
    pooled = squares.sum() / freedom.sum()
    # An arm with few rounds borrows the pooled variance, which counts as one more degree of freedom.
    variances = (squares.sum(axis=0) + pooled) / (freedom.sum(axis=0) + 1)
    estimates, covariance = np.empty((periods, rank)), np.zeros((rank, rank))
    for period, (counts, totals) in enumerate(zip(pulls, sums, strict=True)):
        information = (arms.T * counts) @ arms
        if np.linalg.matrix_rank(information, hermitian=True) < rank:
            raise InfeasibleError(f"the arms played in period {period + 1} of {periods} do not determine θ")
        influence = np.linalg.solve(information, arms.T)
        estimates[period] = influence @ totals
        covariance += (influence * counts * variances) @ influence.T / periods

    lengths = pulls.sum(axis=1)
    mean = lengths @ estimates / lengths.sum()
    changes, noise_share, kept_share = estimates - mean, 0.0, 1.0
    if pooled > 0 and periods > 1:
        changes, noise_share, kept_share = _shrink(changes, covariance)
    theta = _in_equal_periods(mean + changes, lengths)
    return EstimatedDrift(theta, float(np.sqrt(pooled)), noise_share, kept_share)


def _shrink(changes: Floats, covariance: Floats) -> tuple[Floats, float, float]:
    """The shrunken changes, and the shares of their variation that are noise and that are kept.

    One factor for all directions would not do: a large drift of the common level would then protect the
    noise in the differences between arms. So the noise is whitened, and each singular value is shrunk by
    the rule of least squared error (Gavish and Donoho, 2017). Values that noise alone would give become 0.
    """
    root = np.linalg.cholesky(covariance)
    left, sizes, right = np.linalg.svd(np.linalg.solve(root, changes.T).T, full_matrices=False)
    short, long = sorted([len(changes) - 1, len(covariance)])  # the mean took one degree of freedom
    is_signal = sizes > np.sqrt(short) + np.sqrt(long)
    shrunk = np.zeros(len(sizes))
    shrunk[is_signal] = (
        np.sqrt((sizes[is_signal] ** 2 - short - long) ** 2 - 4 * short * long) / sizes[is_signal]
    )
    total = max(sizes @ sizes, short * long)
    return (left * shrunk) @ right @ root.T, float(short * long / total), float(shrunk @ shrunk / total)


def _in_equal_periods(theta: Floats, lengths: Floats) -> Floats:
    """The averages of θ over as many periods of equal length. The overall mean stays the same."""
    ends = np.r_[0, np.cumsum(lengths)] / lengths.sum()
    integrals = np.vstack([np.zeros(theta.shape[1]), np.cumsum(theta * np.diff(ends)[:, None], axis=0)])
    cuts = np.linspace(0, 1, len(theta) + 1)
    by_period = np.column_stack([np.diff(np.interp(cuts, ends, column)) for column in integrals.T])
    return by_period * len(theta) if np.ptp(theta, axis=0).any() else theta[:1]
