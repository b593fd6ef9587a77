"""The paper's two bounds on ln P(error), for any noise level and norms."""

import math

UPPER_BOUND_CONSTANT = 1 / 36  # Theorem 2: Adjacent-BAI's constant is at least this
LOWER_BOUND_CONSTANT = 4.0  # Theorem 1: no algorithm's constant on its hard pair is above this


def guaranteed_constant(noise: float = 1.0, reward_bound: float = 1.0) -> float:
    """Theorem 2's constant, which is 1 / (4(σ² + 8M²B²)) by Lemma 9.

    σ is ``noise``, and MB = max‖θ_t‖·max‖x‖ is ``reward_bound``. Each counts as at least 1.
    """
    return 1 / (4 * (max(noise, 1.0) ** 2 + 8 * max(reward_bound, 1.0) ** 2))


def ceiling_constant(noise: float = 1.0) -> float:
    """Theorem 1's constant under Gaussian noise with this standard deviation."""
    return LOWER_BOUND_CONSTANT / noise**2


def log_upper_bound(
    budget: float, complexity: float, neighbours: int, noise: float = 1.0, reward_bound: float = 1.0
) -> float:
    """Theorem 2 (Eq. 37), for Adjacent-BAI with T ≥ d². A value above 0 says nothing, since P ≤ 1."""
    return math.log(neighbours) - guaranteed_constant(noise, reward_bound) * budget / complexity


def log_lower_bound(budget: float, complexity: float, noise: float = 1.0) -> float:
    """Theorem 1 (Eq. 17), for the worse of an algorithm's hard pair under Gaussian noise."""
    return -math.log(4) - ceiling_constant(noise) * budget / complexity


def least_rounds(least_slope: float, risk: float) -> float:
    """The mean rounds that any rule needs if it errs with at most this probability on every constant θ.

    Under normal noise σ, ``least_slope`` is 2σ² times the stationary complexity (Eq. 47).
    """
    return least_slope * max(-math.log(2.4 * risk), 0.0)
