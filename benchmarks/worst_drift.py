"""The search for the worst drift, which a study runs once for each row of budgets."""

import time
from collections.abc import Iterator

import numpy as np

from adjbai.core.adversary.worst_drift.sequences import Opponent, worst_drifts
from adjbai.core.arm_set import ArmSet
from adjbai.core.environments.noise import Noise
from adjbai.core.geometry.families import FAMILIES
from benchmarks import Timing

CASES = [
    (("basis", 5), 0.1),
    (("circle", 16), 0.05),
    (("gaussian", 30, 3, 0), 0.05),
    (("cube", 8), 0.05),
    (("circle", 300), 1e-4),
    (("sphere", 300, 10, 0), 0.02),
    (("basis", 300), 0.1),
]


def seconds(arm_set: ArmSet, delta: float) -> float:
    """Against equal weights on all arms, the costliest design."""
    opponent = Opponent(np.full(len(arm_set), 1 / len(arm_set)))
    start = time.perf_counter()
    worst_drifts(arm_set, delta, Noise(), opponent)
    return time.perf_counter() - start


def run() -> Iterator[Timing]:
    seconds(ArmSet(np.eye(2)), 0.1)  # loads the compiled code
    for (family, *parameters), delta in CASES:
        arm_set = ArmSet(FAMILIES[family](*parameters))
        edges = len(arm_set.graph.edges)  # before the clock starts
        case = f"{family}({', '.join(map(str, parameters))})"
        yield Timing(case, seconds(arm_set, delta), remark=f"{edges:,} edges")
