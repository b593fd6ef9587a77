"""The best arm of a parameter sequence and its min-gap (Eq. 7)."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError

_ROUNDING = 1e-13


class TiedBestArmError(InfeasibleError):
    """No single arm is best, so no recommendation is right or wrong."""


class Ranking(NamedTuple):
    best: int
    runner_up: int
    gap: float


def require_dimension(values: Floats, arm_set: ArmSet, what: str) -> None:
    if values.shape[-1] != arm_set.arms.shape[1]:
        raise InfeasibleError(
            f"{what} has {values.shape[-1]} coordinates, but the arms have {arm_set.arms.shape[1]}"
        )


def unique_best(arm_set: ArmSet, sequence: ThetaSequence) -> int:
    """The row of a best arm. Needs no hull, so a tie is found before anything costly starts."""
    require_dimension(sequence.base, arm_set, "theta")
    arms = arm_set.arms
    best = int(np.argmax(arms @ sequence.mean))
    # θ̄ is a sum, so its rounding error grows with the drift too.
    size = np.abs(sequence.base) + np.abs(sequence.profile).mean(axis=0) @ np.abs(sequence.directions)
    differences = arms[best] - arms
    distinct = (np.abs(differences) > _ROUNDING * np.abs(arms).max(axis=0)).any(axis=1)
    tied = distinct & (differences @ sequence.mean <= _ROUNDING * (np.abs(differences) @ size))
    if tied.any():
        first, second = (arm_set.names[row] for row in sorted([best, int(np.argmax(tied))]))
        raise TiedBestArmError(
            f"the best arm is tied: arms {first} and {second} have the same mean reward over the "
            f"T = {sequence.budget:,} rounds"
        )
    return best


def rank_arms(arm_set: ArmSet, sequence: ThetaSequence) -> Ranking:
    unique_best(arm_set, sequence)
    vertices = arm_set.graph.vertices
    best, runner_up = vertices[np.argsort(-(arm_set.arms[vertices] @ sequence.mean), kind="stable")[:2]]
    gap = (arm_set.arms[best] - arm_set.arms[runner_up]) @ sequence.mean
    return Ranking(int(best), int(runner_up), float(gap))
