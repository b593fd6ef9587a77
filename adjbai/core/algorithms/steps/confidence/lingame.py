"""LinGame (Degenne, Ménard, Shang and Valko 2020), as its authors' code has it."""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Problem, Risk, Scale
from adjbai.core.algorithms.distinct import distinct_rows
from adjbai.core.algorithms.steps.confidence.base import RuleBased
from adjbai.core.algorithms.steps.stopping.information import (
    dot,
    factor_information,
    solve_lower,
    solve_upper,
)
from adjbai.core.algorithms.steps.stopping.rule import (
    StoppingRule,
    Threshold,
    lead_over,
    leading_vertex,
    neighbours,
    variance_of,
)
from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.algorithms.steps.vectors import add_scaled
from adjbai.core.arrays import Floats
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_ENTRIES

_FIRST_MIXABILITY_GAP = 0.01  # as in the authors' code; it makes AdaHedge's first learning rate finite


class _Game(NamedTuple):
    rule: StoppingRule
    totals: Floats  # (V, K): each leader has a learner of its own, and these are its arms' total gains
    mixability_gaps: Floats  # (V,), from which AdaHedge sets each learner's rate
    weights: Floats  # of this round
    owed: Floats  # each arm's cumulative weight less its pulls


class LinGame(RuleBased):
    """A learner proposes weights, and gains where they tell θ̂ from the closest θ′ with another best arm."""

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
        if len(self.rows) * len(self.rule.vertices) > MAX_ENTRIES:
            raise InfeasibleError(
                f"lingame keeps a number for each arm and each vertex, and the limit is {MAX_ENTRIES:,}"
            )

    def start(self) -> _Game:
        arms, vertices = len(self.rows), len(self.rule.vertices)
        learners = np.zeros((vertices, arms)), np.full(vertices, _FIRST_MIXABILITY_GAP)
        return _Game(self.rule, *learners, np.zeros(arms), np.zeros(arms))

    @staticmethod
    def choose(state: _Game, t: int, rng: np.random.Generator) -> int:
        rule, all_totals, mixability_gaps, weights, owed = state
        if t < len(weights):
            return t
        first = leading_vertex(rule)
        totals, rate = all_totals[first], math.log(max(len(weights), 2)) / mixability_gaps[first]
        potential = _soft_maximum(totals, rate, weights)
        add_scaled(owed, 1.0, weights)

        _step_to_closest_alternative(rule, first, weights)
        own_gain, log_t = 0.0, math.log(t)
        for k in range(len(weights)):
            difference = abs(dot(rule.vector, rule.arms[k])) / rule.sigma
            bonus = math.sqrt(2 * log_t * variance_of(rule, rule.arms[k]))
            gain = min((difference + bonus) ** 2 / 2, log_t)
            totals[k] += gain
            own_gain += weights[k] * gain
        mixability_gaps[first] += _soft_maximum(totals, rate, weights) - potential - own_gain

        arm = random_argmax(owed, rng)
        owed[arm] -= 1
        return arm

    def nanoseconds(self) -> float:
        arms, rank = self.rule.arms.shape
        return self.budget * (2 * self._rule_nanoseconds() + 200 + arms * (30 + 2 * rank**2))


def _soft_maximum(totals: Floats, rate: float, weights: Floats) -> float:
    """ln(Σ exp(rate·total))/rate. It writes each term's share of the sum into ``weights``."""
    highest, total = -np.inf, 0.0
    for k in range(len(totals)):
        highest = max(highest, totals[k])
    for k in range(len(totals)):
        weights[k] = math.exp(rate * (totals[k] - highest))
    for k in range(len(totals)):
        total += weights[k]
    for k in range(len(totals)):
        weights[k] /= total
    return highest + math.log(total) / rate


def _step_to_closest_alternative(rule: StoppingRule, first: int, weights: Floats) -> None:
    """Writes θ̂ − θ′ into ``rule.vector``. Closeness is in the norm of the weights' information."""
    factor_information(rule.arms, weights, rule.factor)
    closest, least = first, np.inf
    for rival in neighbours(rule, first):
        lead = lead_over(rule, first, rival)
        distance = lead**2 / solve_lower(rule.factor, rule.vector)
        if distance < least:
            closest, least = rival, distance
    lead = lead_over(rule, first, closest)
    scale = lead / solve_lower(rule.factor, rule.vector)
    solve_upper(rule.factor, rule.vector)
    for axis in range(len(rule.vector)):
        rule.vector[axis] *= scale
