"""The order in which a non-adaptive algorithm plays its design."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.plan import Plan
from adjbai.core.algorithms.static.designs import DesignRule
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bandit import Bandit, Pulls

BLOCK_UNEVENNESS = 0.02  # a block's counts may have this share of the variance that a full shuffle gives them


class Order:
    """Algorithm 1's order: the design is rounded, and its pulls are shuffled. Subclasses vary that."""

    fixes_counts = True
    unevenness = 1.0  # the share that it keeps of the variance which drift adds under a full shuffle

    @property
    def is_exchangeable(self) -> bool:
        """Whether every order of the same pulls is equally likely."""
        return self.unevenness == 1

    def plan(self, problem: Problem, design: DesignRule, weights: Floats) -> Plan:
        allocation = design.rounded(problem, weights)
        return Plan(problem.arm_set, problem.budget, weights, allocation.counts, allocation.ratio)

    def play(self, bandit: Bandit, plan: Plan) -> Pulls:
        """Plays a batch of simulated trials."""
        return bandit.play(plan.pulls, plan.support)

    def schedule(self, plan: Plan, rng: np.random.Generator) -> Ints:
        """The arm of each round, for one real experiment. The plan must have fixed counts."""
        return rng.permutation(np.repeat(plan.support, plan.pulls))


@dataclass(frozen=True)
class Blocked(Order):
    """Permuted blocks: every stretch of rounds holds nearly the design's shares, so slow drift cancels."""

    least_size: int = 2
    unevenness = BLOCK_UNEVENNESS

    def play(self, bandit: Bandit, plan: Plan) -> Pulls:
        return bandit.play(plan.pulls, plan.support, block_size(plan.pulls, self.least_size))

    def schedule(self, plan: Plan, rng: np.random.Generator) -> Ints:
        from adjbai.core.bandit.shuffling import permuted_blocks  # only this order needs numba

        return plan.support[permuted_blocks(rng, plan.pulls, block_size(plan.pulls, self.least_size))]


class Independent(Order):
    """Each round draws its arm from the design, so nothing is rounded."""

    fixes_counts = False

    def plan(self, problem: Problem, design: DesignRule, weights: Floats) -> Plan:
        return Plan(problem.arm_set, problem.budget, weights)

    def play(self, bandit: Bandit, plan: Plan) -> Pulls:
        return bandit.draw(plan.weights[plan.support], plan.budget, plan.support)


ORDERS: dict[str, Order] = {"shuffled": Order(), "blocked": Blocked(), "independent": Independent()}


def block_size(counts: Ints, least: int = 2) -> int:
    """The smallest size, from ``least`` up, at which the blocks of this allocation differ little."""
    return _block_size(counts[counts > 0].tobytes(), least)


@lru_cache(maxsize=64)  # every batch of trials asks again
def _block_size(counts: bytes, least: int) -> int:
    pulls, arms = np.unique(np.frombuffer(counts, np.int64), return_counts=True)
    rounds = int(pulls @ arms)
    shares = pulls / rounds
    allowed = BLOCK_UNEVENNESS * arms @ (shares * (1 - shares))
    for size in range(max(least, int(0.9 / shares[-1])), rounds):
        # An arm's pulls in a block are size·share, rounded up with this probability and otherwise down.
        up = pulls * size % rounds / rounds
        if arms @ (up * (1 - up)) <= allowed * size:
            return size
    return rounds
