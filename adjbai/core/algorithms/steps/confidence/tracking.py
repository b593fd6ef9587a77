"""A static design, played in a fixed order that keeps close to its weights at every round."""

from typing import Literal, NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Problem, Risk, Scale
from adjbai.core.algorithms.static.designs import design_rule
from adjbai.core.algorithms.steps.confidence.base import RuleBased
from adjbai.core.algorithms.steps.stopping.rule import StoppingRule, Threshold
from adjbai.core.arrays import Floats, Ints
from adjbai.core.options import Vector


class _Queue(NamedTuple):
    rule: StoppingRule
    weights: Floats
    due: Floats  # each arm's pulls over its weight
    heap: Ints  # the arms, as a binary heap with the one that is due first at its top


class Tracking(RuleBased):
    """Pulls the arm with the fewest pulls for its weight. Equal weights give the arms in turn."""

    def __init__(
        self,
        problem: Problem,
        *,
        design: Literal["adjacent", "xy", "g", "uniform", "oracle"] = "adjacent",
        weights: Vector | None = None,
        stop_risk: Risk | None = None,
        threshold: Threshold | None = None,
        sigma: Scale = 1.0,
        ridge: Scale = 1.0,
    ) -> None:
        arm_set = problem.arm_set
        shares = design_rule(design, weights).weights(arm_set, problem.mean)
        rows = arm_set.canonical_rows[shares[arm_set.canonical_rows] > 0]
        super().__init__(problem, rows, stop_risk, threshold, sigma, ridge)
        self.weights = shares[rows]

    def start(self) -> _Queue:
        return _Queue(self.rule, self.weights, np.zeros(len(self.rows)), np.arange(len(self.rows)))

    @staticmethod
    def choose(state: _Queue, t: int, rng: np.random.Generator) -> int:
        rule, weights, due, heap = state
        arm, place = heap[0], 0
        due[arm] = (rule.pulls[arm] + 1) / weights[arm]
        while 2 * place + 1 < len(heap):  # The arm sinks to its new place in the heap.
            child = 2 * place + 1
            if child + 1 < len(heap) and _comes_first(due, heap[child + 1], heap[child]):
                child += 1
            if _comes_first(due, arm, heap[child]):
                break
            heap[place], place = heap[child], child
        heap[place] = arm
        return arm

    def nanoseconds(self) -> float:
        return self.budget * self._rule_nanoseconds()


def _comes_first(due: Floats, arm: int, other: int) -> bool:
    return due[arm] < due[other] or (due[arm] == due[other] and arm < other)
