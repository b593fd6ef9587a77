"""The means and the drift under which a design is most likely to pick a wrong arm."""

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.special import log_ndtr, logsumexp, softmax

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.design.variance import inverse_root
from adjbai.core.environments.tight import leads, tight_edge
from adjbai.experiment.base_level import level_direction

_VERTICES_TRIED = 6
_CLEARLY_WORSE = 0.05  # in ln P
_SWING_STEPS = 3
_FREE = (-np.inf, np.inf)


def hard_means(arm_set: ArmSet, weights: Floats, score: float) -> list[tuple[Floats, Floats]]:
    """Means θ̄ with a gap of 1, each with the arms' influence on the estimate of its closest race.

    The first has its gap on the edge that is measured worst, where an error is `score` deviations away. The
    second, if it looks worse by the union bound, is an arm with many close rivals on edges nearly as bad.
    """
    root, edges = inverse_root(arm_set.arms, weights), arm_set.graph.edges
    spread = np.sqrt(arm_set.edge_variances(weights))

    def log_risks(rows: Floats, gaps: Floats | float) -> Floats:
        return log_ndtr(-score * spread.max() * gaps / np.linalg.norm(rows @ root, axis=1))

    def case(rows: Floats, mean: Floats) -> tuple[float, Floats, Floats]:
        risks = log_risks(rows, rows @ mean)
        return float(logsumexp(risks)), mean, arm_set.arms @ root @ (rows[risks.argmax()] @ root)

    def crowded(rows: Floats) -> tuple[float, Floats, Floats]:
        gaps = softmax(log_risks(rows, 1.0)).clip(min=1e-6) @ rows
        return case(rows, milp(gaps, constraints=LinearConstraint(rows, lb=1), bounds=_FREE).x)

    best, _, mean = tight_edge(arm_set, weights)
    first = case(leads(arm_set, best), mean)
    exposure = np.bincount(edges.ravel(), softmax(log_ndtr(-score * spread.max() / spread)).repeat(2))
    exposed = np.argsort(-exposure, kind="stable")[: min(_VERTICES_TRIED, np.count_nonzero(exposure))]
    second = max((crowded(leads(arm_set, vertex)) for vertex in exposed), key=lambda found: found[0])
    return [first[1:], second[1:]] if second[0] > first[0] + _CLEARLY_WORSE else [first[1:]]


def worst_swing(arm_set: ArmSet, weights: Floats, influence: Floats) -> Floats:
    """The u with every |x·u| ≤ 1 that adds most variance to the estimate with this `influence`.

    No drift is worse than all arms swinging together. Where they cannot, a few linear programs climb.
    """
    if (together := level_direction(arm_set.arms)) is not None:
        return together
    effects = arm_set.arms * influence[:, None]
    covariance = np.atleast_2d(np.cov(effects, rowvar=False, aweights=weights, ddof=0))
    within = LinearConstraint(arm_set.arms[arm_set.graph.vertices], -1, 1)
    swing = np.linalg.eigh(covariance)[1][:, -1]
    for _ in range(_SWING_STEPS):
        swing = milp(-covariance @ swing, constraints=within, bounds=_FREE).x
    return swing
