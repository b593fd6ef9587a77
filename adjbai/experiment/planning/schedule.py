"""Lines 2 to 5 of Algorithm 1: which arm to play in each round."""

import secrets

import numpy as np
import pandas as pd

from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.static.designs import DESIGNS
from adjbai.core.algorithms.static.orders import ORDERS, Blocked
from adjbai.core.arrays import Ints, as_budget, as_whole
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_ROUNDS, require_at_most
from adjbai.experiment.arms import Arms, ExperimentArms, experiment_arms
from adjbai.inputs.table_options import ArmOptions

# In blocks of B, drift that flips every round has B/(B − 1) times the variance that the intervals allow.
_LEAST_BLOCK = 20


def assign(
    arms: Arms,
    budget: int,
    seed: int | None = None,
    *,
    blocks: bool = False,
    assume_linear: bool = False,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The plan, with the columns `round`, from 1, and `arm`. Its `attrs["seed"]` holds the seed.

    Every arm is played equally often, in shuffled order or in permuted `blocks`. With `assume_linear` the
    shares are those of the paper's Adjacent design, which may leave arms out.

    >>> import adjbai, pandas as pd
    >>> doses = pd.DataFrame({"name": ["low", "mid", "high"], "dose": [10, 20, 30]})
    >>> adjbai.assign(doses, 600, seed=1).arm.value_counts(sort=False).to_dict()
    {'low': 200, 'mid': 200, 'high': 200}
    >>> adjbai.assign(doses, 600, seed=1, assume_linear=True).arm.value_counts(sort=False).to_dict()
    {'low': 300, 'mid': 0, 'high': 300}
    """
    found, seed = experiment_arms(arms, assume_linear, encoding), given_or_fresh(seed)
    plan = as_frame(draw_schedule(found, budget, seed, blocks, assume_linear), found.names)
    plan.attrs["seed"] = seed
    return plan


def given_or_fresh(seed: int | None) -> int:
    """A fixed default would give two experiments on the same traffic the same order, and confound them."""
    return secrets.randbelow(10**9) if seed is None else seed


def draw_schedule(
    arms: ExperimentArms, budget: int, seed: int, blocks: bool = False, assume_linear: bool = False
) -> Ints:
    budget, rng = as_budget(budget), np.random.default_rng(as_whole(seed, "seed", least=0))
    require_at_most(budget, MAX_ROUNDS, "rounds in a schedule")
    assert arms.arm_set is not None
    # For unrelated arms, the Adjacent design is the uniform one.
    is_linear = assume_linear and not arms.unrelated
    if not is_linear and budget < len(arms):
        raise InfeasibleError(
            f"T = {budget:,} is too small to play each of the {len(arms):,} arms. If rewards are linear in "
            f"the arms' features, {ArmOptions.spell('assume_linear', True)} plays only some of them"
        )
    design = DESIGNS["adjacent" if is_linear else "uniform"]
    order = Blocked(_LEAST_BLOCK) if blocks else ORDERS["shuffled"]
    plan = order.plan(Problem(arms.arm_set, budget), design, design.weights(arms.arm_set))
    return order.schedule(plan, rng)


def as_frame(schedule: Ints, names: list[str]) -> pd.DataFrame:
    """The columns `round`, from 1, and `arm`."""
    played = pd.Categorical.from_codes(schedule, pd.Index(names))
    return pd.DataFrame({"round": np.arange(1, len(schedule) + 1), "arm": played})
