"""Lazy Track-and-Stop (Jedra and Proutiere 2020)."""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Problem, Risk, Scale
from adjbai.core.algorithms.distinct import distinct_rows
from adjbai.core.algorithms.scores import TIED_SCORES
from adjbai.core.algorithms.steps.confidence.base import RuleBased
from adjbai.core.algorithms.steps.stopping.information import fill_information
from adjbai.core.algorithms.steps.stopping.rule import (
    StoppingRule,
    Threshold,
    lead_over,
    leading_vertex,
    neighbours,
)
from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.algorithms.steps.vectors import add_scaled, vecmat
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.approximate import approximate_design
from adjbai.core.design.variance import spanning_arms


class _Tracker(NamedTuple):
    rule: StoppingRule
    points: Floats  # the arms, whitened for the solver
    whitening: Floats  # (d, d), which turns the rule's vectors into such points
    weights: Floats  # the oracle's design for the last estimate at which it was solved
    owed: Floats  # each arm's cumulative weight less its pulls
    spanning: Ints  # d arms that span the others
    forced: Ints  # one number: how many pulls have been forced
    eigenvalue: Floats  # one number: the least eigenvalue of Σxxᵀ, when it was last computed
    least_growth: float  # c₀


class TrackAndStop(RuleBased):
    """Tracks the oracle's design for θ̂, which it solves anew whenever the rounds have doubled."""

    def __init__(
        self,
        problem: Problem,
        *,
        stop_risk: Risk | None = None,
        threshold: Threshold | None = None,
        sigma: Scale = 1.0,
        ridge: Scale = 1.0,
    ) -> None:
        super().__init__(problem, distinct_rows(problem.arm_set), stop_risk, threshold, sigma, ridge)

    def start(self) -> _Tracker:
        arms, (count, rank) = self.rule.arms, self.rule.arms.shape
        spanning = np.sort(spanning_arms(arms, rank)).astype(np.int64)
        whitening = np.ascontiguousarray(np.linalg.inv(np.linalg.qr(arms).R))
        return _Tracker(
            rule=self.rule,
            points=arms @ whitening,
            whitening=whitening,
            weights=np.full(count, 1 / count),
            owed=np.zeros(count),
            spanning=spanning,
            forced=np.zeros(1, np.int64),
            eigenvalue=np.zeros(1),
            least_growth=float(np.linalg.svdvals(arms[spanning])[-1] ** 2 / math.sqrt(rank)),
        )

    @staticmethod
    def choose(state: _Tracker, t: int, rng: np.random.Generator) -> int:
        if t >= len(state.spanning) and t & (t - 1) == 0:
            _solve_design(state)
        add_scaled(state.owed, 1.0, state.weights)
        if _needs_exploring(state, t + 1):
            arm = state.spanning[state.forced[0] % len(state.spanning)]
            state.forced[0] += 1
        else:
            arm = random_argmax(state.owed, rng)
        state.owed[arm] -= 1
        return arm

    def nanoseconds(self) -> float:
        return self.budget * (self._rule_nanoseconds() + 200 + 3 * len(self.rows))


def _solve_design(state: _Tracker) -> None:
    """Proposition 1's design, which needs only the leader's neighbours. A tie leaves the design as it is."""
    rule, first = state.rule, leading_vertex(state.rule)
    rivals, least_lead = neighbours(rule, first), np.inf
    for rival in rivals:
        least_lead = min(least_lead, lead_over(rule, first, rival))
    if least_lead <= 0:
        return
    directions = np.empty((len(rivals), len(rule.vector)))
    for row, rival in enumerate(rivals):
        scale = least_lead / lead_over(rule, first, rival)
        for axis in range(len(rule.vector)):
            rule.vector[axis] *= scale
        vecmat(rule.vector, state.whitening, directions[row])
    for arm, weight in enumerate(approximate_design(state.points, directions)[0]):
        state.weights[arm] = weight


def _needs_exploring(state: _Tracker, t: int) -> bool:
    """Whether the least eigenvalue is below c₀√t. It only grows, so an old value often settles that."""
    rule, wanted = state.rule, state.least_growth * math.sqrt(t)
    if state.eigenvalue[0] < wanted:
        fill_information(rule.arms, rule.pulls, rule.factor)
        for i in range(len(rule.factor)):
            for j in range(i):
                rule.factor[j, i] = rule.factor[i, j]
        state.eigenvalue[0] = np.linalg.eigvalsh(rule.factor)[0]
    return state.eigenvalue[0] < wanted * (1 - TIED_SCORES)
