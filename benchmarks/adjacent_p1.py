"""Adjacent-P1's exponents beside P1-RAGE's, on twenty instances that played no part in its design.

An exponent is z²/2T, where P(error) = Φ(−z). That removes most of the factor in front of the exponential.
With θ constant and of length 1, it is given as a share of the oracle's. Under the algorithm's own adversary,
with Δ = 0.05, it is given as a share of Adjacent-BAI's. This takes about an hour.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri_exp
from scipy.stats import gmean

import adjbai
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.progress import Trials
from adjbai.core.simulation.simulation import Simulation
from benchmarks import Row

ALGORITHMS = ["p1-rage", "adjacent-p1"]
GAP, SEARCH_SECONDS = 0.05, 30.0
STATIONARY_DEPTH, ADVERSARIAL_DEPTH = 50, 30  # the exponent × T of the oracle, and of Adjacent-BAI
TARGET = Trials(precision=0.25)

# `soare` has its usual θ = e₁, and the others a random one.
FAMILIES: list[tuple[str, dict[str, Any]]] = [
    *(("sphere", {"K": K, "d": d, "seed": 1}) for K, d in [(6, 3), (9, 3), (7, 4), (10, 4), (9, 5), (11, 6)]),
    *(("gaussian", {"K": K, "d": d, "seed": 2}) for K, d in [(12, 2), (10, 3), (9, 4), (10, 5)]),
    *(("soare", {"d": d, "omega": omega}) for d, omega in [(3, 0.3), (5, 0.4), (6, 0.6), (8, 0.5)]),
    ("basis", {"d": 6}),
    ("circle", {"K": 7}),
    ("arc", {"K": 6, "span": 3.0}),
    ("cube", {"d": 3}),
    ("cross", {"d": 4}),
    ("top-k", {"d": 5, "k": 2}),
]


def simulation(arm_set: adjbai.ArmSet, budget: float, algorithm: str, kind: str, **keys: Any) -> Simulation:
    gap = GAP if kind == "adversary" else math.nan
    environment = Environment.parse(Component(kind, keys))
    return Simulation(Cell(arm_set, int(budget), gap, as_algorithm(algorithm), environment))


def shares(arm_set: adjbai.ArmSet, yardstick: str, depth: float, kind: str, **keys: Any) -> list[float]:
    """Each algorithm's exponent as a share of the yardstick's, which is known exactly."""
    facts = simulation(arm_set, 10**6, yardstick, kind, **keys).facts
    budget = depth * facts.complexity / facts.predicted_constant
    estimates = (
        simulation(arm_set, budget, name, kind, **keys).finish(TARGET).estimate for name in ALGORITHMS
    )
    return [float(ndtri_exp(estimate.log_error)) ** 2 / 2 / depth for estimate in estimates]


def described(stationary: list[float], adversarial: list[float]) -> str:
    return "; ".join(
        f"{name} {one:.2f} and {other:.2f}"
        for name, one, other in zip(ALGORITHMS, stationary, adversarial, strict=True)
    )


def run() -> Iterator[Row]:
    rng, found, begun = np.random.default_rng(1), [], time.perf_counter()
    for family, options in FAMILIES:
        start, arm_set = time.perf_counter(), adjbai.ArmSet(adjbai.family(family, **options))
        theta = rng.standard_normal(arm_set.arms.shape[1])
        theta = np.eye(len(theta))[0] if family == "soare" else theta / np.linalg.norm(theta)
        stationary = shares(arm_set, "oracle", STATIONARY_DEPTH, "custom", theta=theta)
        adversarial = shares(arm_set, "adjacent-bai", ADVERSARIAL_DEPTH, "adversary", seconds=SEARCH_SECONDS)
        found.append((stationary, adversarial))
        case = f"{family}({', '.join(map(str, options.values()))})"
        yield Row(case, time.perf_counter() - start, remark=described(stationary, adversarial))
    yield Row("geometric mean", time.perf_counter() - begun, remark=described(*gmean(found)))
