"""Theorem 1 and the lemmas behind it: Section 5."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core import bounds
from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.static.algorithm import Static
from adjbai.core.arm_set import Arms, ArmSet
from adjbai.core.arrays import Floats, as_budget, as_scale
from adjbai.core.design.variance import inverse_root, squared_norms
from adjbai.core.environments import hard_pair as construction
from adjbai.core.environments.tight import leads
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.geometry.least_norm import least_norm
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES, require_at_most
from adjbai.core.paper.complexities import h_adjacent
from adjbai.core.paper.inputs import as_papers_arms, as_rows, as_shares, as_vertex

MAX_VERTICES = 200  # Lemma 3 needs a quadratic program for each pair, so about 20,000 at this limit
# The price of moving θ in each step of `_squared_distance`. A lower one converges faster but is less well
# conditioned, so the price falls only if the first steps were not enough.
_THETA_PRICES = np.repeat([3e-2, 3e-3, 3e-4], [15, 30, 60])


class HardPair(NamedTuple):
    first: Floats  # (T, d)
    second: Floats  # (T, d)
    best: int  # under ``first``
    rival: int  # the best arm under ``second``
    shares: Floats  # (K,) the allocation that the pair is built against


def log_lower_bound(X: Arms, T: int, delta: float, noise: float = 1.0) -> float:
    """Theorem 1: ln of ¼·exp(−4T / (σ²H)), a lower bound on the worse error of a hard pair.

    The noise is Gaussian, with the standard deviation σ = ``noise``.

    >>> round(adjbai.paper.log_lower_bound([[1, 0], [0, 1]], T=1000, delta=0.1), 2)
    -11.39
    """
    arm_set, budget = as_papers_arms(X), as_budget(T)
    return bounds.log_lower_bound(budget, h_adjacent(arm_set, delta), as_scale(noise, "noise"))


def hard_pair(X: Arms, T: int, delta: float, shares: ArrayLike | None = None) -> HardPair:
    """Theorem 1's two sequences, with min-gap Δ and different best arms.

    ``shares`` is an algorithm's expected allocation over the first half under θ = 0.
    The default is Adjacent-BAI's, which gives the pair of a study's ``hard-pair``.

    >>> pair = adjbai.paper.hard_pair([[1, 0], [0, 1]], T=100, delta=0.1)
    >>> pair.first.mean(axis=0).round(2), pair.second.mean(axis=0).round(2)
    (array([ 0.05, -0.05]), array([-0.05,  0.05]))
    """
    arm_set, budget, gap = as_papers_arms(X), as_budget(T), as_scale(delta, "delta")
    require_at_most(budget * arm_set.arms.shape[1], MAX_SEQUENCE_ENTRIES, "numbers in a sequence (T × d)")
    if shares is None:
        plan = Static(Problem(arm_set, budget)).plan
        played, weights = plan.shares, plan.weights
    else:
        played, weights = as_shares(arm_set, shares, "shares"), None
    best, rival, (first, second) = construction.hard_pair(arm_set, budget, gap, played, weights)
    return HardPair(first.to_array(), second.to_array(), best, rival, played)


def kl_divergence(
    X: Arms, first: ArrayLike, second: ArrayLike, shares: ArrayLike, noise: float = 1.0
) -> float:
    """Lemma 2's exponent at Gaussian noise: Σ_t Σ_x P(x_t = x)·(xᵀ(θ_t − θ′_t))² / 2σ².

    The sequences have a row per round. ``shares`` is P(x_t = x) under ``first``: one row, or one per round.
    If their best arms differ, the worse of the two errors is at least ¼·exp(−KL).

    >>> adjbai.paper.kl_divergence([[1, 0], [0, 1]], [[1, 0]], [[0, 0]], shares=[0.5, 0.5])
    0.25
    """
    arm_set = as_papers_arms(X)
    first, second = as_rows(arm_set, first, "first"), as_rows(arm_set, second, "second")
    if len(first) != len(second):
        raise InputError(f"the sequences must have equally many rounds, not {len(first)} and {len(second)}")
    chances, shifts = as_shares(arm_set, shares, "shares", len(first)), first - second
    if chances.ndim == 1:  # d rows with the same sums of squares spare the T × K table
        shifts = np.asarray(np.linalg.qr(shifts, mode="r"))
    squares = (shifts @ arm_set.arms.T) ** 2
    return float((chances * squares).sum() / 2 / as_scale(noise, "noise") ** 2)


def separation_bound(X: Arms, weights: ArrayLike, pair: tuple[int, int], delta: float) -> float:
    """4Δ² / ‖x − x′‖²_{A(λ)⁻¹}: equal to ``separation`` on an edge (Lemma 4), never above it (Lemma 7).

    >>> round(adjbai.paper.separation_bound([[1, 0], [0, 1]], [0.5, 0.5], pair=(0, 1), delta=0.1), 6)
    0.01
    """
    arm_set = as_papers_arms(X)
    first, second = _as_pair(arm_set, pair)
    difference = (arm_set.coordinates[first] - arm_set.coordinates[second]) @ _root(arm_set, weights)
    return float(4 * as_scale(delta, "delta") ** 2 / squared_norms(difference))


def separation(X: Arms, weights: ArrayLike, pair: tuple[int, int], delta: float) -> float:
    """The left side of Eq. 27 for any two vertices, solved numerically.

    It is the least vᵀA(λ)v such that one vertex leads by Δ under some θ and the other under θ + v.

    >>> round(adjbai.paper.separation([[1, 0], [0, 1]], [0.5, 0.5], pair=(0, 1), delta=0.1), 6)
    0.01
    """
    arm_set = as_papers_arms(X)
    root = _root(arm_set, weights)
    first, second = (_leads(arm_set, vertex, root) for vertex in _as_pair(arm_set, pair))
    return as_scale(delta, "delta") ** 2 * _squared_distance(first, second)


def least_separation(X: Arms, delta: float, weights: ArrayLike | None = None) -> float:
    """Lemma 3's f (Eq. 20), by solving ``separation`` for all pairs of vertices; or its inner minimum at λ.

    The maximum over λ is at the Adjacent design. If no edge has a variance above ρ, a ball of A-radius Δ/√ρ
    around a θ with lead Δ keeps its best arm, so no pair is separated by less than the worst edge's 4Δ²/ρ.

    >>> round(adjbai.paper.least_separation([[1, 0], [0, 1]], delta=0.1), 6)  # this is 4/H
    0.01
    """
    arm_set, gap = as_papers_arms(X), as_scale(delta, "delta")
    require_at_most(len(arm_set.graph.vertices), MAX_VERTICES, "vertices to solve Lemma 3 for every pair")
    root = _root(arm_set, arm_set.design("adjacent").weights if weights is None else weights)
    cones = [_leads(arm_set, vertex, root) for vertex in arm_set.graph.vertices]
    return gap**2 * min(_squared_distance(*pair) for pair in combinations(cones, 2))


def _as_pair(arm_set: ArmSet, pair: tuple[int, int]) -> list[int]:
    vertices = [as_vertex(arm_set, row) for row in np.ravel(pair)]
    if len(vertices) != 2 or vertices[0] == vertices[1]:
        raise InputError(f"pair must be the row numbers of two different vertices, not {pair}")
    return vertices


def _root(arm_set: ArmSet, weights: ArrayLike) -> Floats:
    root = inverse_root(arm_set.coordinates, as_shares(arm_set, weights, "weights"))
    if root.shape[1] < arm_set.rank:
        raise InputError(
            f"the weighted arms span {root.shape[1]} of {arm_set.rank} dimensions; all are needed"
        )
    return root


def _leads(arm_set: ArmSet, vertex: int, root: Floats) -> Floats:
    return arm_set.span.express(leads(arm_set, vertex)) @ root


def _squared_distance(first: Floats, second: Floats) -> float:
    """The least ‖v‖² with ``first @ θ ≥ 1`` and ``second @ (θ + v) ≥ 1``.

    θ is not in the objective, which a least-norm solver cannot express. So each step adds a small price for
    moving θ, until it stops moving (the proximal point method).
    """
    both = np.vstack([first, second])
    shifted = np.vstack([np.zeros_like(first), second])
    theta = np.zeros(both.shape[1])
    for price in _THETA_PRICES:
        move, shift = np.split(least_norm(np.hstack([both / price, shifted]), 1 - both @ theta), 2)
        theta += move / price
        feasible = min((first @ theta).min(), (second @ (theta + shift)).min()) > 1 - 1e-7
        if feasible and move @ move <= 1e-18 * (shift @ shift):
            return float(shift @ shift)
    raise InfeasibleError("an edge is too thin for a numerical solve; pass ArmSet(X, tolerance=...)")
