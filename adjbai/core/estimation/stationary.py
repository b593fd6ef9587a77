"""The complexity of a problem whose θ stays at its mean (Eq. 47)."""

from functools import lru_cache

import numpy as np

from adjbai.core.algorithms.static.designs import oracle_directions
from adjbai.core.arm_set import ArmSet
from adjbai.core.bandit.instance import Instance
from adjbai.core.design.optimal import optimal_design


def stationary_complexity(instance: Instance) -> float:
    """By Proposition 1, this is the value of the oracle's design for θ̄.

    That proposition needs linear means. For others, Eq. 47 is taken over all candidates' true gaps.
    """
    if instance.noise.is_linear:
        directions = oracle_directions(instance.arm_set, instance.sequence.mean)
    else:
        rows, is_worse = instance.arm_set.candidates, instance.regrets > 0
        directions = (rows[instance.ranking.best] - rows[is_worse]) / instance.regrets[is_worse, None]
    # Scaled, and rounded to 11 digits, the directions are mostly the same in all cells of a row.
    size = float(np.abs(directions).max())
    mantissas, exponents = np.frexp(directions / size)
    rounded = np.ldexp(mantissas.round(11), exponents)
    return size**2 * _value(instance.arm_set, rounded.tobytes())


@lru_cache(maxsize=256)
def _value(arm_set: ArmSet, directions: bytes) -> float:
    rows = np.frombuffer(directions).reshape(-1, arm_set.arms.shape[1])
    return optimal_design(arm_set.scaled_arms, directions=rows, tolerance=0).value
