"""Lines 2 to 5 of Algorithm 1: which arm to play in each round."""

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.static import Static
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Ints, as_budget, as_whole
from adjbai.core.limits import require_at_most

MAX_ROUNDS = 100_000_000  # of a schedule or a log, which hold every round


def draw_schedule(arm_set: ArmSet, budget: int, seed: int, blocks: bool = False) -> Ints:
    budget, rng = as_budget(budget), np.random.default_rng(as_whole(seed, "seed", least=0))
    require_at_most(budget, MAX_ROUNDS, "rounds in a schedule")
    counts = Static(Problem(arm_set, budget)).counts
    assert counts is not None
    schedule = np.repeat(np.arange(len(counts)), counts)
    rng.shuffle(schedule)
    return schedule
