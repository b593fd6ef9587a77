"""Lines 2 to 5 of Algorithm 1: which arm to play in each round."""

import secrets

import numpy as np

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.blocks import block_size, blocked_schedule
from adjbai.core.algorithms.static import Static
from adjbai.core.arrays import Ints, as_budget, as_whole
from adjbai.core.design.rounding import round_design
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_ROUNDS, require_at_most
from adjbai.experiment import wording
from adjbai.experiment.arms import ExperimentArms

# In blocks of B rounds, drift that flips every round has B/(B − 1) times the variance that the intervals allow.
_LEAST_BLOCK = 20


def fresh_seed() -> int:
    """A fixed default would give two experiments on the same traffic the same order, and confound them."""
    return secrets.randbelow(10**9)


def draw_schedule(
    arms: ExperimentArms, budget: int, seed: int, blocks: bool = False, assume_linear: bool = False
) -> Ints:
    budget, rng = as_budget(budget), np.random.default_rng(as_whole(seed, "seed", least=0))
    require_at_most(budget, MAX_ROUNDS, "rounds in a schedule")
    counts = _pulls(arms, budget, assume_linear)
    if blocks:
        return blocked_schedule(counts, rng, block_size(counts, _LEAST_BLOCK))
    schedule = np.repeat(np.arange(len(counts)), counts)
    rng.shuffle(schedule)
    return schedule


def _pulls(arms: ExperimentArms, budget: int, assume_linear: bool) -> Ints:
    """The Adjacent design, rounded. For unrelated arms that design has equal weights."""
    if assume_linear and arms.model:
        counts = Static(Problem(arms.model, budget)).counts
        assert counts is not None
        return counts
    if budget < len(arms):
        raise InfeasibleError(wording.too_many_arms(len(arms), budget))
    return round_design(np.ones(len(arms)), budget)
