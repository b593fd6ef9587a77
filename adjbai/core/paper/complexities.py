"""What makes an arm set hard: Sections 4 and 7."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.algorithms.static.designs import design_for_mean
from adjbai.core.arm_set import Arms, ArmSet, as_arm_set
from adjbai.core.design.optimal import Design, inverse_square, optimal_design
from adjbai.core.environments.ranking import ROUNDING, Ranking, other_arms, rank_arms, unique_best
from adjbai.core.paper.inputs import as_sequence, as_vertex


def min_gap(X: Arms, theta: ArrayLike) -> Ranking:
    """Eq. 7: the ``best`` arm under the mean of theta's rows, the ``runner_up`` vertex and their ``gap``.

    >>> adjbai.paper.min_gap([[1, 0], [0, 1], [-1, 0]], theta=[0.75, 0.5])
    Ranking(best=0, runner_up=1, gap=0.25)
    """
    arm_set = as_arm_set(X)
    return rank_arms(arm_set, as_sequence(arm_set, theta))


def better_neighbour(X: Arms, theta: ArrayLike, vertex: int) -> int | None:
    """Lemma 1: the best neighbour that beats ``vertex``. There is none exactly when no arm at all does.

    >>> adjbai.paper.better_neighbour([[1, 0], [0, 1], [-1, 0], [0, -1]], theta=[1, 0.5], vertex=2)
    1
    """
    arm_set = as_arm_set(X)
    vertex = as_vertex(arm_set, vertex)
    neighbours = arm_set.graph.neighbours(vertex)
    steps = arm_set.candidates[neighbours] - arm_set.candidates[vertex]
    mean = as_sequence(arm_set, theta).mean
    gains = steps @ mean
    better = gains > ROUNDING * np.abs(steps) @ np.abs(mean)  # less is a tie, as in `min_gap`
    return int(neighbours[better][gains[better].argmax()]) if better.any() else None


def h_adjacent(X: Arms, delta: float) -> float:
    """Eq. 13: the Adjacent design's value over Δ². Warns if that rests on hair-thin edges or dimensions.

    >>> round(adjbai.paper.h_adjacent([[1, 1], [1, -1], [-1, 1], [-1, -1]], delta=0.1))
    400
    """
    arm_set = as_arm_set(X)
    value = inverse_square(delta) * arm_set.design("adjacent").value
    if arm_set.tolerance != 0 and (share := arm_set.thin_free_share) is not None:
        without = f", and without them it is {share:.1%} of this" if share else ""
        warnings.warn(
            f"H_Adjacent rests on hair-thin edges or dimensions{without}. If these are errors that "
            "the digits do not show, as after rescaling rounded numbers, set a tolerance above them",
            stacklevel=2,
        )
    return value


def complexity(arms: Arms, delta: float, *, tolerance: float | None = None) -> float:
    """H_Adjacent (Eq. 13) at the min-gap ``delta``, with ``adjacency``'s ``tolerance``.

    >>> round(adjbai.complexity([[1, 0], [0, 1]], delta=0.1))
    400
    """
    inverse_square(delta)  # refuses a bad one before the hull is computed
    return h_adjacent(as_arm_set(arms) if tolerance is None else ArmSet(arms, tolerance=tolerance), delta)


def h_xy(X: Arms, delta: float) -> float:
    """The XY design's value (Eq. 34) over Δ². It lies between H_Adjacent and 4·H_G.

    >>> round(adjbai.paper.h_xy([[1, 1], [1, -1], [-1, 1], [-1, -1]], delta=0.1))
    800
    """
    return inverse_square(delta) * as_arm_set(X).design("xy").value


def h_g(X: Arms, delta: float) -> float:
    """Eq. 10: d / Δ², with d the dimension of the arms' span, or in general the G design's value.

    >>> round(adjbai.paper.h_g([[1, 1], [1, -1], [-1, 1], [-1, -1]], delta=0.1))
    200
    """
    return inverse_square(delta) * as_arm_set(X).g_value


def oracle_design(X: Arms, theta: ArrayLike) -> Design:
    """The design that attains the right side of Proposition 1. The ``oracle`` algorithm plays it.

    >>> adjbai.paper.oracle_design([[1, 0], [0, 1]], theta=[0.6, 0.5]).weights
    array([0.5, 0.5])
    """
    arm_set = as_arm_set(X)
    sequence = as_sequence(arm_set, theta)
    unique_best(arm_set, sequence)
    return design_for_mean(arm_set, sequence.mean)


def stationary_complexity(X: Arms, theta: ArrayLike) -> float:
    """Eq. 47: min over λ of max over all other arms x of ‖x* − x‖²_{A(λ)⁻¹} / (gap of x)².

    It needs no hull. By Proposition 1 it equals ``oracle_design(X, theta).value``.

    >>> round(adjbai.paper.stationary_complexity([[1, 0], [0, 1]], theta=[0.6, 0.5]))
    400
    """
    arm_set = as_arm_set(X)
    sequence = as_sequence(arm_set, theta)
    rows, best = arm_set.candidates, unique_best(arm_set, sequence)
    leads = rows[best] - rows[other_arms(rows, best)]
    directions = leads / (leads @ sequence.mean)[:, None]
    return optimal_design(arm_set.scaled_arms, directions=directions, tolerance=0).value
