"""Lines 9 and 10 of Algorithm 1 on the pulls that were really made."""

import numpy as np

from adjbai.core.algorithms.static.algorithm import best_vertices
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.variance import readout, root_and_kernel, variances_under
from adjbai.core.errors import InfeasibleError, listed


def mean_weights(arm_set: ArmSet, arms: Ints, counts: Ints) -> Floats:
    """The (rank, played) matrix that turns the played arms' average rewards into the least-squares θ̂."""
    played, pulls = arm_set.coordinates[arms], counts.astype(float)
    unknown = np.flatnonzero(np.isinf(variances_under(arm_set.coordinates, *root_and_kernel(played, pulls))))
    if len(unknown):
        names = listed(unknown, show=lambda arm: repr(arm_set.names[arm]))
        raise InfeasibleError(
            f"no winner can be named: there is no reward for {names}, and the arms that have one do not "
            "determine theirs"
        )
    return readout(played, pulls).T * pulls


def best_arm(arm_set: ArmSet, theta: Floats) -> int:
    return int(best_vertices(arm_set, theta[None], np.random.default_rng(0))[0])
