"""The paper's numbered results as functions.

``X`` has a row per arm. Pass an ``ArmSet`` instead to share its hull and designs between calls.
"""

from adjbai.core.paper.complexities import (
    better_neighbour,
    h_adjacent,
    h_g,
    h_xy,
    min_gap,
    oracle_design,
    stationary_complexity,
)
from adjbai.core.paper.lower_bound import (
    hard_pair,
    kl_divergence,
    least_separation,
    log_lower_bound,
    separation,
    separation_bound,
)
from adjbai.core.paper.upper_bound import estimation_errors, log_upper_bound, subgaussian_scale

__all__ = [
    "better_neighbour",
    "estimation_errors",
    "h_adjacent",
    "h_g",
    "h_xy",
    "hard_pair",
    "kl_divergence",
    "least_separation",
    "log_lower_bound",
    "log_upper_bound",
    "min_gap",
    "oracle_design",
    "separation",
    "separation_bound",
    "stationary_complexity",
    "subgaussian_scale",
]
