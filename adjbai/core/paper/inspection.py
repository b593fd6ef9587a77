"""The complexities and designs of one arm set, compared for ``adjbai inspect``."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import DESIGN_KINDS, inverse_square
from adjbai.core.design.rounding import Allocation, allocate
from adjbai.core.paper.complexities import h_g, h_xy


@dataclass(frozen=True)
class Inspection:
    complexities: dict[str, float]  # H by kind of design
    gains: dict[str, float]  # the worst edge's variance under each design, over that under the Adjacent one
    thin_free_complexity: float | None  # H_Adjacent without hair-thin edges and dimensions, if that differs
    allocation: Allocation | None  # of the Adjacent design


def inspect(arm_set: ArmSet, delta: float, budget: int | None) -> Inspection:
    complexities = {
        "adjacent": inverse_square(delta) * arm_set.design("adjacent").value,
        "xy": h_xy(arm_set, delta),
        "g": h_g(arm_set, delta),
    }
    adjacent, edges = arm_set.design("adjacent"), arm_set.directions("adjacent")
    weights = {kind: arm_set.design(kind).weights for kind in DESIGN_KINDS}
    weights["uniform"] = np.full(len(arm_set), 1 / len(arm_set))
    share = arm_set.thin_free_share
    return Inspection(
        complexities,
        {name: float(arm_set.edge_variances(one).max()) / adjacent.value for name, one in weights.items()},
        None if share is None else share * complexities["adjacent"],
        None if budget is None else allocate(arm_set.scaled_arms, adjacent.weights, budget, edges),
    )
