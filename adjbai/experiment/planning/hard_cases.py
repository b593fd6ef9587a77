"""The means and the drift under which a design is most likely to pick a wrong arm."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.special import log_ndtr, logsumexp, softmax

from adjbai.core.adversary.worst_drift.drift import drift_covariance
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.design.variance import inverse_root
from adjbai.core.environments.tight import leads, tight_edge
from adjbai.experiment.base_level import level_direction

_VERTICES_TRIED = 6  # each costs a linear program
_CLEARLY_WORSE = 0.05  # in ln P; a smaller difference does not repay a second simulation
_SWING_STEPS = 3  # each costs a linear program too
_POWER = 64  # it shrinks an eigenvalue that is a tenth below the top one a thousandfold
_FREE = (-np.inf, np.inf)


class HardMean(NamedTuple):
    mean: Floats  # θ̄, with a gap of 1
    influence: Floats  # the weight of each arm's rewards in the lead that is most likely to be misjudged
    log_risk: float  # the union bound on the probability of an error


def hard_means(arm_set: ArmSet, weights: Floats, score: float) -> list[HardMean]:
    """One or two hard means.

    The first puts the gap on the edge whose estimate has the greatest variance; an error there takes `score`
    standard deviations. The second gives the best arm many close rivals, and is returned only if the union
    bound says that it is harder.
    """
    root, edges = inverse_root(arm_set.arms, weights), arm_set.graph.edges
    spread = np.sqrt(arm_set.edge_variances(weights))

    # In each of these functions, `rows` are the best arm's differences from its neighbours.
    def log_risks(rows: Floats, gaps: Floats | float) -> Floats:
        return log_ndtr(-score * spread.max() * gaps / np.linalg.norm(rows @ root, axis=1))

    def judged(rows: Floats, mean: Floats) -> HardMean:
        risks = log_risks(rows, rows @ mean)
        influence = arm_set.arms @ root @ (rows[risks.argmax()] @ root)
        return HardMean(mean, influence, float(logsumexp(risks)))

    def with_close_rivals(rows: Floats) -> HardMean:
        """A linear program makes the riskiest leads as small as it can, and keeps every lead at least 1."""
        costs = softmax(log_risks(rows, 1.0)).clip(min=1e-6) @ rows
        return judged(rows, milp(costs, constraints=LinearConstraint(rows, lb=1), bounds=_FREE).x)

    best, _, mean = tight_edge(arm_set, weights)
    first = judged(leads(arm_set, best), mean)
    # The vertices whose edges are the riskiest in sum are tried as the best arm.
    edge_risks = softmax(log_ndtr(-score * spread.max() / spread))
    exposure = np.bincount(edges.ravel(), edge_risks.repeat(2))
    exposed = np.argsort(-exposure, kind="stable")[: min(_VERTICES_TRIED, np.count_nonzero(exposure))]
    tried = [with_close_rivals(leads(arm_set, vertex)) for vertex in exposed]
    second = max(tried, key=lambda one: one.log_risk)
    return [first, second] if second.log_risk > first.log_risk + _CLEARLY_WORSE else [first]


def worst_swing(arm_set: ArmSet, weights: Floats, influence: Floats) -> Floats:
    """The direction u of drift, with every |x·u| ≤ 1, that adds most variance to one estimate.

    `influence` is the weight of each arm's rewards in that estimate. The worst drift moves all arms' means
    together. If the model has no such direction, a few linear programs search for a local maximum.
    """
    if (together := level_direction(arm_set.arms)) is not None:
        return together
    covariance = drift_covariance(arm_set.arms, weights, influence)
    within = LinearConstraint(arm_set.arms[arm_set.graph.vertices], -1, 1)
    # Power iteration from a fixed vector nears the top eigenvector, with no arbitrary sign or choice of ties.
    start = np.random.default_rng(0).normal(size=len(covariance))
    swing = np.linalg.matrix_power(covariance / (np.linalg.norm(covariance, 2) or 1), _POWER) @ start
    for _ in range(_SWING_STEPS):
        swing = milp(-covariance @ swing, constraints=within, bounds=_FREE).x
    return swing
