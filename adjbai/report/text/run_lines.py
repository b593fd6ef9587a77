"""How a run speaks of its cells and arm sets."""

import math

from adjbai.core.arm_set import ArmSet
from adjbai.storage.schema import Key


def cell_name(key: Key) -> str:
    arm_set, budget, delta, algorithm, environment = key
    gap = "" if math.isnan(delta) else f", Δ = {delta:g}"
    return f"({arm_set}, T = {budget}{gap}, {algorithm}, {environment})"


def note_lines(label: str, arm_set: ArmSet) -> list[str]:
    return [f"Arm set {label!r}: {note}" for note in arm_set.notes]
