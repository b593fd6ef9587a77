"""Adjacent-P1's exponents beside P1-RAGE's, on 21 instances.

Only soare(5, 0.4) played a part in its design.
An exponent is z²/2T, where P(error) = Φ(−z). That removes most of the factor in front of the exponential.
Each P comes from one pilot of annealing, which gives the exponent to about 3%. With θ constant and of length
1, the exponent is a share of the oracle's. Under the attacks that a search finds, with Δ = 0.05, it is a
share of Adjacent-BAI's under its worst drift. This takes about half an hour.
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
from adjbai.core.estimation.annealing.pilot import find_route
from adjbai.core.simulation.attacks import with_attacks
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.facts import facts_of
from adjbai.core.simulation.setup import Setup, set_up
from benchmarks import Row

ALGORITHMS = ["p1-rage", "adjacent-p1"]
GAP, SEARCH_SECONDS = 0.05, 20.0
STATIONARY_DEPTH, ADVERSARIAL_DEPTH = 50, 30  # the exponent × T of the oracle, and of Adjacent-BAI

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
    ("gaussian", {"K": 8, "d": 3, "seed": 5}),
]


def simulation(arm_set: adjbai.ArmSet, budget: float, algorithm: Any, kind: str, **keys: Any) -> Setup:
    gap = GAP if kind == "adversary" else math.nan
    environment = Environment.parse(Component(kind, keys))
    return set_up(with_attacks(Cell(arm_set, int(budget), gap, as_algorithm(algorithm), environment)))


def share(
    arm_set: adjbai.ArmSet, algorithm: Any, yardstick: str, depth: float, kind: str, **keys: Any
) -> float:
    """The algorithm's exponent as a share of the yardstick's, which is known exactly."""
    facts = facts_of(simulation(arm_set, 10**6, yardstick, kind, **keys))
    budget = depth * facts.complexity / facts.predicted_constant
    cell, rng = simulation(arm_set, budget, algorithm, kind, **keys), np.random.default_rng(0)
    # The search's two attacks come first. The other sequences took part in its tournament.
    routes = [find_route(instance, cell.algorithm, rng)[0] for instance in cell.instances[:2]]
    return float(ndtri_exp(max(route.log_error for route in routes))) ** 2 / 2 / depth


def shares(arm_set: adjbai.ArmSet, theta: np.ndarray, algorithm: Any) -> tuple[float, float]:
    return (
        share(arm_set, algorithm, "oracle", STATIONARY_DEPTH, "custom", theta=theta),
        share(arm_set, algorithm, "adjacent-bai", ADVERSARIAL_DEPTH, "adversary", seconds=SEARCH_SECONDS),
    )


def instances() -> dict[str, tuple[adjbai.ArmSet, np.ndarray]]:
    rng, made = np.random.default_rng(1), {}
    for family, options in FAMILIES:
        arm_set = adjbai.ArmSet(adjbai.family(family, **options))
        theta = rng.standard_normal(arm_set.arms.shape[1])
        theta = np.eye(len(theta))[0] if family == "soare" else theta / np.linalg.norm(theta)
        made[f"{family}({', '.join(map(str, options.values()))})"] = arm_set, theta
    return made


def described(found: Any) -> str:
    pairs = zip(ALGORITHMS, found, strict=True)
    return "; ".join(
        f"{name} {stationary:.2f} and {adversarial:.2f}" for name, (stationary, adversarial) in pairs
    )


def beside_p1_rage() -> Iterator[Row]:
    found, begun = [], time.perf_counter()
    for case, instance in instances().items():
        start = time.perf_counter()
        found.append([shares(*instance, name) for name in ALGORITHMS])
        yield Row(case, time.perf_counter() - start, remark=described(found[-1]))
    yield Row("geometric mean", time.perf_counter() - begun, remark=described(gmean(found)))


def with_more_safety(case: str = "gaussian(10, 5, 2)") -> Iterator[Row]:
    """The instance is the one on which the defaults lose most to P1-RAGE under attack."""
    for safety, least in [(0.85, 0.6), (0.95, 0.8)]:
        start, options = time.perf_counter(), {"safety": safety, "least_safety": least}
        stationary, adversarial = shares(*instances()[case], {"name": "adjacent-p1", **options})
        remark = f"{stationary:.2f} and {adversarial:.2f}"
        yield Row(f"{case}, {options}", time.perf_counter() - start, remark=remark)


def run() -> Iterator[Row]:
    yield from beside_p1_rage()
    yield from with_more_safety()
