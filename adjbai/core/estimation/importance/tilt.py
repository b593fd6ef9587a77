"""The most likely way for a neighbour to be estimated above the best arm.

The estimated difference is Σ_t G[t, arm at t] plus Gaussian noise. Tilting it by exp(η·difference) plays arm
k in bin b with probability q[b, k] ∝ share_k·exp(η·G[b, k] + u_k). With fixed counts, u keeps the counts
(Sinkhorn scaling); with independent draws, u_k = η²σ²a_k²/2 accounts for the arm's noise. η makes the tilted
mean zero, and the large-deviation rate is minus the log moment generating function there.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.compiled.jit import compiled

_SMALLEST_EXPONENT = -300.0  # keeps the scaling finite for a tilt so steep that it will be refused
NEGLIGIBLE_RATE = 45.0  # a term this far below the largest one is beyond double precision
GAUSSIAN_RATE = 1e-11  # per round; below it the sums lose more digits than the normal approximation does


@compiled
def tilted_chances(scores: Floats, eta: float, shifts: Floats, chances: Floats) -> Floats:
    """Fills ``chances`` with the rows' softmax of η·scores + shifts, and returns their log-normalisers."""
    normalisers = np.empty(len(scores))
    for row in range(len(scores)):
        top, total = -np.inf, 0.0
        for arm in range(len(shifts)):
            top = max(top, eta * scores[row, arm] + shifts[arm])
        for arm in range(len(shifts)):
            chances[row, arm] = math.exp(max(eta * scores[row, arm] + shifts[arm] - top, _SMALLEST_EXPONENT))
            total += chances[row, arm]
        for arm in range(len(shifts)):
            chances[row, arm] /= total
        normalisers[row] = top + math.log(total)
    return normalisers


@compiled
def keep_counts(chances: Floats, lengths: Floats, counts: Floats, shifts: Floats) -> bool:
    """Sinkhorn scaling of ``shifts``, until the expected pulls are ``counts``. Says whether it got there."""
    scale, pulls = np.ones(len(counts)), np.empty(len(counts))
    error = 0.0
    for _ in range(2000):
        pulls[:] = 0
        for row in range(len(chances)):
            total = 0.0
            for arm in range(len(counts)):
                total += chances[row, arm] * scale[arm]
            for arm in range(len(counts)):
                pulls[arm] += chances[row, arm] * (lengths[row] / total)
        error = 0.0
        for arm in range(len(counts)):
            error = max(error, abs(scale[arm] * pulls[arm] / counts[arm] - 1))
            scale[arm] = counts[arm] / pulls[arm]
        if error < 1e-11:
            break
    for arm in range(len(counts)):
        shifts[arm] += math.log(scale[arm])
    return error < 1e-6


@compiled
def solve_tilt(
    scores: Floats,
    gap: float,
    lengths: Floats,
    counts: Floats,
    noise_per_pull: Floats,
    variance: float,
    fixed_counts: bool,
    least_rate: float,
) -> tuple[float, Floats, float, bool]:
    """Returns η, the shifts ln share_k + u_k, the rate, and whether the search converged.

    ``scores`` is G (B, K) less its untilted mean, which is −``gap``. ``counts`` are the expected pulls, and
    ``variance`` is the part of the difference's variance that is Gaussian whatever is played.
    """
    log_shares = np.log(counts / lengths.sum())
    shifts, chances = log_shares.copy(), np.empty(scores.shape)
    eta = low = previous_eta = previous_slope = rate = 0.0
    high = np.inf
    for step in range(100):
        if not fixed_counts:
            for arm in range(len(counts)):
                shifts[arm] = log_shares[arm] + 0.5 * eta**2 * noise_per_pull[arm]
        normalisers = tilted_chances(scores, eta, shifts, chances)
        balanced = True
        if fixed_counts and step:
            balanced = keep_counts(chances, lengths, counts, shifts)
            normalisers = tilted_chances(scores, eta, shifts, chances)

        rate, slope, curvature = eta * gap - 0.5 * eta**2 * variance, eta * variance - gap, variance
        for row in range(len(scores)):
            rate -= lengths[row] * normalisers[row]
            for arm in range(len(counts)):
                pulls = lengths[row] * chances[row, arm]
                slope += pulls * (scores[row, arm] + eta * noise_per_pull[arm])
                curvature += pulls * (scores[row, arm] ** 2 + noise_per_pull[arm])
        for arm in range(len(counts) if fixed_counts else 0):
            rate += counts[arm] * (shifts[arm] - log_shares[arm])
        if not step and gap**2 / (2 * curvature) < GAUSSIAN_RATE * lengths.sum():
            return gap / curvature, shifts, gap**2 / (2 * curvature), True
        # Any η gives a lower bound on the rate, so a negligible term can be left early.
        if rate > least_rate + NEGLIGIBLE_RATE:
            return eta, shifts, rate, True
        if abs(slope) <= 1e-6 * gap:
            return eta, shifts, rate, balanced

        low, high = (eta, high) if slope < 0 else (low, eta)
        if step:
            curvature = (slope - previous_slope) / (eta - previous_eta)
        previous_eta, previous_slope = eta, slope
        eta = min(eta - slope / curvature, 4 * eta if step else np.inf)
        if not low < eta < high:
            eta = 0.5 * (low + high) if high < np.inf else 2 * low
    return previous_eta, shifts, rate, False
