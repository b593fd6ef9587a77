"""One copy of each arm and of each candidate, for the algorithms that use features."""

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Ints
from adjbai.core.design.canonical import canonical_order


def distinct_rows(arm_set: ArmSet) -> Ints:
    """The row of the least noisy copy of each arm, in canonical order."""
    quietest_first = np.argsort(arm_set.noise_scales, kind="stable")
    copies = arm_set.arms if arm_set.has_candidates else arm_set.graph.representative
    rows = np.sort(quietest_first[np.unique(copies[quietest_first], axis=0, return_index=True)[1]])
    return rows[canonical_order(arm_set.scaled_arms[rows])]


def distinct_candidates(arm_set: ArmSet) -> Ints:
    """The row of one copy of each candidate. If the candidates are the arms, it is ``distinct_rows``."""
    if not arm_set.has_candidates:
        return distinct_rows(arm_set)
    first_copies = np.unique(arm_set.graph.representative)
    return first_copies[canonical_order(arm_set.candidates[first_copies])]
