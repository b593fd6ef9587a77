"""Ridge regression, updated one pull at a time, as the linear step algorithms keep it.

With V = ridge·I + Σxxᵀ and θ̂ = V⁻¹Σx·r, the posterior of θ under noise σ is N(θ̂, σ²V⁻¹). It is kept in terms
of the arms, with a square root of the covariance, so a round takes O(K·d) steps and factors no matrix. Under
unequal noise, x and r are each divided by the arm's noise scale.

Candidates that are not the arms get columns of their own, after those of the arms.
"""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.algorithms.steps.vectors import add_scaled, vecmat
from adjbai.core.arrays import Floats
from adjbai.core.errors import InfeasibleError

# The first pull of an arm shrinks its column of the root by ‖x‖/√ridge. This leaves six digits of sixteen.
_LARGEST_SHRINKAGE = 1e10


class Posterior(NamedTuple):
    means: Floats  # (K,), the estimates xᵀθ̂
    root: Floats  # (d, K); the inner product of columns i and j is x_iᵀV⁻¹x_j
    by_axis: Floats  # (d,), room for one vector
    by_arm: Floats  # (K,), room for another
    scales: Floats  # of the arms' noise; only the first len(scales) columns can be pulled
    first_candidate: int  # the columns from this one on can be recommended


def prior(arms: Floats, ridge: float, scales: Floats, first_candidate: int) -> Posterior:
    """``arms`` has a row for each column of the posterior."""
    # With more dimensions than arms, K coordinates are enough to give the same inner products.
    columns = np.linalg.qr(arms.T).R if arms.shape[1] > len(arms) else arms.T
    root = np.array(columns / math.sqrt(ridge), order="C")
    if np.abs(root).max() > _LARGEST_SHRINKAGE * scales.min():
        raise InfeasibleError(f"the arms are too long for a ridge of {ridge:g}; rescale them or the prior")
    room = np.zeros(len(root)), np.zeros(len(arms))
    return Posterior(np.zeros(len(arms)), root, *room, np.array(scales), first_candidate)


def learn(posterior: Posterior, arm: int, reward: float) -> None:
    """Potter's square-root form of the Kalman update."""
    means, root, _, covariances, scales, _ = posterior
    vecmat(root[:, arm], root, covariances)
    variance = scales[arm] ** 2 + covariances[arm]  # of the reward before it is seen, in units of σ²
    add_scaled(means, (reward - means[arm]) / variance, covariances)
    shrink = 1 / (variance + scales[arm] * math.sqrt(variance))
    for j in range(len(root)):
        add_scaled(root[j], -shrink * root[j, arm], covariances)


def best_of_a_draw(posterior: Posterior, sigma: float, rng: np.random.Generator) -> int:
    """The best candidate for a θ that is drawn from the posterior. Distinct ones tie with probability 0."""
    means, root, normals, errors, _, first_candidate = posterior
    for j in range(len(normals)):
        normals[j] = sigma * rng.standard_normal()
    vecmat(normals, root, errors)
    best, highest = first_candidate, -np.inf
    for k in range(first_candidate, len(means)):
        if means[k] + errors[k] > highest:
            best, highest = k, means[k] + errors[k]
    return best


def arm_variance(root: Floats, arm: int) -> float:
    """‖x‖² in V⁻¹."""
    total = 0.0
    for j in range(len(root)):
        total += root[j, arm] ** 2
    return total


def gap_variance(root: Floats, first: int, second: int) -> float:
    """‖x_first − x_second‖² in V⁻¹."""
    total = 0.0
    for j in range(len(root)):
        total += (root[j, first] - root[j, second]) ** 2
    return total


def most_informative(posterior: Posterior, first: int, second: int, rng: np.random.Generator) -> int:
    """The arm whose pull would lower ``gap_variance`` most, by the Sherman–Morrison formula."""
    _, root, gap, reductions, scales, _ = posterior
    for j in range(len(root)):
        gap[j] = root[j, first] - root[j, second]
    vecmat(gap, root, reductions)
    for k in range(len(scales)):
        reductions[k] = reductions[k] ** 2 / (scales[k] ** 2 + arm_variance(root, k))
    return random_argmax(reductions[: len(scales)], rng)


def best_candidate(posterior: Posterior, scores: Floats, rng: np.random.Generator) -> int:
    """The candidate's column that has the highest score. Ties are broken at random."""
    return posterior.first_candidate + random_argmax(scores[posterior.first_candidate :], rng)
