"""Adjacent-P1's error beside its rivals', on arm sets that played no part in choosing its defaults.

Each instance has T = 2,000, unit noise, and the gap at which Adjacent-BAI errs about once in ten.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InfeasibleError
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import AlgorithmLike, as_algorithm
from adjbai.core.simulation.progress import Trials
from adjbai.core.simulation.simulation import Simulation
from benchmarks import Row

ROUNDS, TRIALS = 2_000, 4_000
TUNING = [("soare", 10, 0.1), ("basis", 5), ("arc", 10, 4.7), ("gaussian", 12, 4, 0)]
HELD_OUT = [("soare", 6, 0.3), ("circle", 12), ("top-k", 5, 2), ("sphere", 12, 5, 1), ("cube", 3)]
RIVALS = ["adjacent-bai", "adjacent-blocked", "p1-rage", "adjacent-p1"]

Instance = tuple[ArmSet, Environment, float]


def error(instance: Instance, algorithm: AlgorithmLike, trials: int = TRIALS, seed: int = 0) -> float:
    arm_set, environment, delta = instance
    cell = Cell(arm_set, ROUNDS, delta, as_algorithm(algorithm), environment, seed, "plain")
    return Simulation(cell).finish(Trials(count=trials)).estimate.error


def calibrated(arm_set: ArmSet, environment: Environment) -> Instance:
    low, high = 1e-4, 10.0
    for _ in range(10):
        delta = (low * high) ** 0.5
        try:
            hard = error((arm_set, environment, delta), "adjacent-bai", seed=1) > 0.1
        except InfeasibleError:  # no room is left for the worst drift
            hard = False
        low, high = (delta, high) if hard else (low, delta)
    return arm_set, environment, low


def instances(families: list[tuple[Any, ...]]) -> Iterator[tuple[str, str, Instance]]:
    for number, (family, *parameters) in enumerate(families):
        arm_set = ArmSet(FAMILIES[family](*parameters))
        random = np.random.default_rng(number).normal(size=arm_set.arms.shape[1])
        environments: dict[str, tuple[str, dict[str, Any]]] = {
            "stationary, tight": ("stationary", {}),
            "stationary, random θ": ("stationary", {"mean": random}),
            "slow wave": ("sinusoid", {"amplitude": 2.0, "period": 400.0}),
            "fast wave": ("sinusoid", {"amplitude": 2.0, "period": 4.0}),
            "switch": ("switch", {}),
            "worst-drift": ("worst-drift", {}),
            "hard-pair": ("hard-pair", {}),
        }
        for name, (kind, keys) in environments.items():
            label = f"{family}({', '.join(map(str, parameters))})"
            yield label, name, calibrated(arm_set, Environment.parse(Component(kind, keys)))


def run() -> Iterator[Row]:
    for arms, environment, instance in instances(HELD_OUT):
        start = time.perf_counter()
        errors = ", ".join(f"{name} {error(instance, name):.4f}" for name in RIVALS)
        yield Row(f"{arms}, {environment}", time.perf_counter() - start, remark=errors)


if __name__ == "__main__":  # the trade that `safety` makes, on the tuning sets
    tuning = list(instances(TUNING))
    for shown in ("stationary, random θ", "switch"):
        for safety in (0.15, 0.3, 0.6, 0.8):
            variant = {"name": "adjacent-p1", "safety": safety}
            mean = np.mean([error(instance, variant) for _, name, instance in tuning if name == shown])
            print(f"{shown}, safety {safety}: {mean:.3f}")
