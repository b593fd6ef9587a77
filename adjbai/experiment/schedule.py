"""Lines 2 to 5 of Algorithm 1: which arm to play in each round."""

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.static.algorithm import Static
from adjbai.core.algorithms.static.orders import ORDERS, Blocked
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Ints, as_budget, as_whole
from adjbai.core.limits import MAX_ROUNDS, require_at_most

# Drift that flips every round has up to B/(B − 1) times the variance in blocks of B that the intervals allow.
_LEAST_BLOCK = 20


def draw_schedule(arm_set: ArmSet, budget: int, seed: int, blocks: bool = False) -> Ints:
    budget, rng = as_budget(budget), np.random.default_rng(as_whole(seed, "seed", least=0))
    require_at_most(budget, MAX_ROUNDS, "rounds in a schedule")
    order = Blocked(_LEAST_BLOCK) if blocks else ORDERS["shuffled"]
    return order.schedule(Static(Problem(arm_set, budget)).plan, rng)
