"""The facts about a cell that need no trials."""

import math
from dataclasses import dataclass

import numpy as np

from adjbai.core import bounds
from adjbai.core.adversary.search.state import Findings
from adjbai.core.algorithms.base import may_stop, nominal_risk
from adjbai.core.algorithms.catalogue import parts_of
from adjbai.core.design.rounding import GUARANTEED_RATIO
from adjbai.core.environments.noise import Noise
from adjbai.core.estimation.importance.contest import exact_exponent
from adjbai.core.estimation.stationary import stationary_complexity
from adjbai.core.geometry.adjacency import last_digit_units
from adjbai.core.simulation.setup import Setup

_SLACK = 1 + 1e-9  # a norm of 1 may come out a little larger by rounding error


@dataclass(frozen=True)
class Facts:
    """Each is a variable of the store."""

    gap: float  # the real min-gap (Eq. 7)
    complexity: float  # H_Adjacent at that gap (Eq. 13)
    complexity_g: float  # H_G at that gap (Eq. 10)
    stationary_complexity: float  # Eq. 47, for the mean of θ
    span_dimension: int  # the paper's d
    neighbours: int  # of the best arm
    theta_norm: float  # max ‖θ_t‖
    within_assumptions: bool  # Theorem 2's: T ≥ d², and noise, ‖x‖ and ‖θ_t‖ at most 1
    thin_edges: bool  # whether H_Adjacent rests on hair-thin edges
    departures: str = ""  # from the paper's setting, in words
    rounding_ratio: float = math.nan  # Eq. 36, for the algorithm's own design, where it is rounded once
    log_upper_bound: float = math.nan  # Theorem 2, where it speaks of the cell
    log_lower_bound: float = math.nan  # Theorem 1, likewise
    guaranteed_constant: float = math.nan  # the constant in log_upper_bound
    ceiling_constant: float = math.nan  # the constant in log_lower_bound
    predicted_constant: float = math.nan  # the large-deviation constant, where importance sampling applies
    may_stop: bool = False  # whether the algorithm says that T is only a cap
    nominal_risk: float = math.nan  # the algorithm's `stop_risk`
    least_slope: float = math.nan  # 2σ²ψ, the least slope of the mean rounds against ln(1/risk)
    least_rounds: float = math.nan  # the lower bound on the mean rounds at that risk
    bias: float = math.nan  # These three are the `Findings` of an adversary's search.
    search_spread: float = math.nan
    search_seconds: float = math.nan


def reported_bias(size: float, noise: Noise) -> float:
    """Nonlinear means move the best arm's lead too, and the search cannot tell their part from drift's."""
    return size if noise.is_linear else math.nan


def facts_of(setup: Setup) -> Facts:
    arm_set, budget = setup.cell.arm_set, setup.cell.budget
    parts, law = parts_of(setup.cell.algorithm), setup.instances[0].law
    sigma = float(law.scales.max())
    rounding_ratio = setup.plan.rounding_ratio if setup.plan else math.nan
    complexity = setup.complexity
    neighbours = max(len(arm_set.graph.neighbours(one.ranking.best)) for one in setup.instances)
    theta_norm = max(one.sequence.largest_norm for one in setup.instances)
    arm_norm = float(np.linalg.norm(arm_set.arms, axis=1).max())
    # Rounding can make an arm of length 1 a little longer.
    excess = np.linalg.norm(last_digit_units(arm_set.arms, arm_set.graph, arm_set.tolerance))
    within_ball = max(theta_norm, arm_norm - float(excess), sigma) <= _SLACK

    # The theorems, and H, are about missing the best arm. An ε that forgives its rivals asks for less.
    # The theorems also take the arms to be the candidates, with equal noise and linear means.
    is_lenient = any(one.forgives_a_vertex for one in setup.instances)
    departures = " and ".join(filter(None, [arm_set.extras, setup.cell.environment.noise.nonlinearity]))
    is_papers_model = not (is_lenient or departures)
    is_papers_setting = is_papers_model and budget >= arm_set.rank**2
    upper = lower = predicted = guaranteed = ceiling = math.nan
    is_algorithm_1 = parts is not None and parts.is_algorithm_1
    if is_algorithm_1 and is_papers_setting and rounding_ratio <= GUARANTEED_RATIO:
        upper = bounds.log_upper_bound(budget, complexity, neighbours, sigma, theta_norm * arm_norm)
        guaranteed = bounds.guaranteed_constant(sigma, theta_norm * arm_norm)
    quietest = float(law.deviations.min())  # Theorem 1 needs normal noise on every arm
    if setup.cell.environment.kind.name == "hard-pair" and quietest and is_papers_model:
        lower = bounds.log_lower_bound(budget, complexity, quietest)
        ceiling = bounds.ceiling_constant(quietest)
    if setup.plan and not setup.obstacle:
        exponent = np.min([exact_exponent(one, setup.plan) for one in setup.instances])
        predicted = float(exponent) * complexity / budget
    stationary, risk = max(map(stationary_complexity, setup.instances)), nominal_risk(setup.algorithm)
    least_slope = math.nan
    if law.is_normal and setup.cell.environment.noise.is_linear and not is_lenient:
        least_slope = 2 * setup.cell.environment.noise.noise**2 * stationary
    findings = setup.cell.findings or Findings()
    return Facts(
        gap=setup.gap,
        complexity=complexity,
        complexity_g=arm_set.g_value / setup.gap**2,
        stationary_complexity=stationary,
        span_dimension=arm_set.rank,
        neighbours=neighbours,
        theta_norm=theta_norm,
        within_assumptions=is_papers_setting and within_ball,
        thin_edges=arm_set.thin_free_share is not None,
        departures=departures,
        rounding_ratio=rounding_ratio,
        log_upper_bound=upper,
        log_lower_bound=lower,
        guaranteed_constant=guaranteed,
        ceiling_constant=ceiling,
        predicted_constant=predicted,
        may_stop=may_stop(setup.algorithm),
        nominal_risk=risk,
        least_slope=least_slope,
        least_rounds=bounds.least_rounds(least_slope, risk),
        bias=reported_bias(findings.bias, setup.cell.environment.noise),
        search_spread=findings.spread,
        search_seconds=findings.seconds,
    )
