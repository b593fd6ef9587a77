"""What the built-in step algorithms that can stop have in common."""

from typing import Any

import numpy as np

from adjbai.core.algorithms.base import Problem, Risk
from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.algorithms.steps.loop import Steps
from adjbai.core.algorithms.steps.stopping.rule import Threshold, best_vertex, is_sure, observe, rule_for
from adjbai.core.arrays import Ints


def stop_when_sure(state: Any, t: int) -> bool:
    return is_sure(state.rule, t)


class RuleBased(Stepwise):
    """It pulls the arms ``rows``, and estimates θ by its state's ``rule``. Without a risk it never stops."""

    supports_candidates = True

    def __init__(
        self,
        problem: Problem,
        rows: Ints,
        stop_risk: Risk | None,
        threshold: Threshold | None,
        sigma: float,
        ridge: float,
    ) -> None:
        super().__init__(problem)
        self.rows, self.stop_risk = rows, stop_risk
        self.rule = rule_for(self.arm_set, rows, stop_risk or 1.0, threshold, sigma, ridge)

    @staticmethod
    def update(state: Any, arm: int, reward: float) -> None:
        observe(state.rule, arm, reward)

    @staticmethod
    def recommend(state: Any, rng: np.random.Generator) -> int:
        return len(state.rule.arms) + best_vertex(state.rule, rng)

    def _arm_rows(self) -> Ints:
        return np.concatenate([self.rows, self.rule.graph.rows])

    def _adjbai_steps(self) -> Steps:
        steps = super()._adjbai_steps()
        return steps._replace(stop=stop_when_sure) if self.stop_risk else steps

    def _rule_nanoseconds(self) -> float:
        """A rough cost of the rule in one round."""
        rank, graph = self.arm_set.rank, self.rule.graph
        return 50 + rank * (2 * rank + len(graph.neighbours) / len(graph.rows))
