"""The paper's Algorithm 1, Adjacent-BAI, and its variants."""

from typing import Literal, NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.plan import Plan
from adjbai.core.algorithms.scores import pick_best
from adjbai.core.algorithms.static.designs import DESIGNS, DesignRule, design_rule
from adjbai.core.algorithms.static.estimators import ESTIMATORS, Estimator
from adjbai.core.algorithms.static.orders import ORDERS, Order
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.options import Vector


class Static(Algorithm):
    """With the default options this is Algorithm 1. The comments give its line numbers."""

    supports_candidates = True

    def __init__(
        self,
        problem: Problem,
        *,
        design: Literal["adjacent", "xy", "g", "uniform", "oracle"] = "adjacent",
        order: Literal["shuffled", "blocked", "independent"] = "shuffled",
        estimator: Literal["ls", "ips"] = "ls",
        weights: Vector | None = None,
    ) -> None:
        super().__init__(problem)  # 1: the budget and the arms
        self.parts = parts = Parts.named(design, order, estimator, weights)
        weights = parts.design.weights(self.arm_set, problem.mean)  # 2, 3: the edges, and their design
        self.plan = parts.order.plan(problem, parts.design, weights)  # 4: round it to T pulls
        self._estimate = parts.estimator.prepare(self.plan)

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        pulls = self.parts.order.play(bandit, self.plan)  # 5 to 8: play the pulls in random order
        estimates = self._estimate(pulls)  # 9: least squares
        return best_vertices(self.arm_set, estimates, rng)  # 10: the arm of highest estimate

    @property
    def arms_played(self) -> int:
        return len(self.plan.support)

    def nanoseconds(self) -> float:
        rank = self.arm_set.rank
        inverting = 0 if self.parts.is_linear else 2000 + 200 * rank**2
        return len(self.arm_set.graph.vertices) * (3 + rank / 10) + inverting

    def _adjbai_plan(self) -> Plan:
        return self.plan


class Parts(NamedTuple):
    """What a non-adaptive algorithm is made of. Whoever measures its error asks these how it plays."""

    design: DesignRule
    order: Order
    estimator: Estimator
    weighted: bool = True  # whether the design and the estimator allow for the arms' noise scales

    @classmethod
    def named(cls, design: str, order: str, estimator: str, weights: Floats | None = None) -> "Parts":
        return cls(design_rule(design, weights), ORDERS[order], ESTIMATORS[estimator])

    @property
    def is_linear(self) -> bool:
        """Whether the estimate is one fixed linear function of the arms' reward sums."""
        return self.order.fixes_counts or not self.estimator.uses_drawn_counts

    @property
    def is_algorithm_1(self) -> bool:
        """With fixed counts the two estimators agree, so either will do."""
        return self.design is DESIGNS["adjacent"] and self.order is ORDERS["shuffled"]


def best_vertices(arm_set: ArmSet, estimates: Floats, rng: np.random.Generator) -> Ints:
    """The best vertex for each row of estimates of θ̄, in the arm set's ``coordinates``."""
    vertices = arm_set.graph.vertices
    return vertices[pick_best(estimates @ arm_set.candidate_coordinates[vertices].T, rng)]
