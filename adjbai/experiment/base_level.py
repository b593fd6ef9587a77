"""Real rewards have a base level, which the paper's model x·θ lacks unless a feature is constant."""

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats

_ROUNDING = 0.02  # so that arms typed with two decimals still count as having length 1
# The model must fail to fit this share of a base level's square, or the test for a misfit could overlook it.
_LEAST_SEEN = 0.1


def level_direction(arms: Floats) -> Floats | None:
    """The θ that gives every one of these arms the reward 1, if there is one."""
    theta = np.linalg.lstsq(arms, np.ones(len(arms)))[0].astype(np.float64)
    return theta if np.allclose(arms @ theta, 1, rtol=0, atol=1e-6) else None


def needs_intercept(arm_set: ArmSet) -> bool:
    """Whether a base level in the rewards would mislead the linear model on these arms.

    For example, the model without an intercept tests doses of 1, 2 and 3 by playing 3 alone, and any positive
    reward then makes 3 the best. Arms of length 1 are taken to mean the paper's model, and get no intercept.
    Amounts such as doses, prices and flags get one, and so do codes such as ±1. Other arms get one unless
    the analysis would notice a base level as a misfit.
    """
    lengths = np.linalg.norm(arm_set.arms, axis=1)
    if np.allclose(lengths, 1, atol=_ROUNDING) or level_direction(arm_set.coordinates) is not None:
        return False
    is_amounts_or_codes = arm_set.arms.min() >= 0 or np.isin(arm_set.arms, (-1, 0, 1)).all()
    if is_amounts_or_codes and lengths.max() > 1 + _ROUNDING:
        return True
    roots = np.sqrt(arm_set.design("adjacent").weights)
    played = arm_set.coordinates * roots[:, None]
    misfit = roots - played @ np.linalg.lstsq(played, roots)[0]
    return bool(misfit @ misfit < _LEAST_SEEN)
