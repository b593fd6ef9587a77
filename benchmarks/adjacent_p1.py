"""Adjacent-P1's exponents beside P1-RAGE's, on 21 instances.

Only soare(5, 0.4) played a part in its design.
An exponent is z²/2T, where P(error) = Φ(−z). That removes most of the factor in front of the exponential.
Each P comes from one pilot of annealing, which gives the exponent to about 3%. With θ constant and of length
1, the exponent is a share of the oracle's. Under the best attack of a search's first six starts, with
Δ = 0.05, it is a share of Adjacent-BAI's under its worst drift.

Each result is saved at once in the working directory, so a run that was stopped goes on where it was. The
file is removed at the end. The times are processor times.
"""

import json
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri_exp
from scipy.stats import gmean

import adjbai
from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.catalogue import prepare
from adjbai.core.bandit.instance import Instance
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.estimation.annealing.pilot import find_route
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.facts import facts_of
from adjbai.core.simulation.setup import set_up
from benchmarks import Timing
from benchmarks.adversary import first_starts

ALGORITHMS = ["p1-rage", "adjacent-p1"]
GAP = 0.05
SAVED = Path("adjacent_p1.unfinished.json")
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


class Shares(NamedTuple):
    stationary: float
    attacked: float
    searched: float  # the search's own figure, far in the tail, which annealing does not use
    spread: float  # of its three best starts
    seconds: float

    def __str__(self) -> str:
        return (
            f"{self.stationary:.2f} and {self.attacked:.2f} (search {self.searched:.2f}, ±{self.spread:.0%})"
        )


def cell_of(arm_set: adjbai.ArmSet, algorithm: Any, kind: str, **keys: Any) -> Cell:
    gap = math.nan if kind == "custom" else GAP
    return Cell(arm_set, 10**6, gap, as_algorithm(algorithm), Environment.parse(Component(kind, keys)))


def exact_exponent(cell: Cell) -> float:
    facts = facts_of(set_up(cell))
    return facts.predicted_constant / facts.complexity


def annealed_depth(cell: Cell, sequence: ThetaSequence) -> float:
    """The exponent × T of the cell's algorithm under this sequence."""
    instance = Instance(cell.arm_set, sequence, cell.environment.noise)
    algorithm = prepare(cell.algorithm, Problem(cell.arm_set, sequence.budget))
    route, _ = find_route(instance, algorithm, np.random.default_rng(0))
    return float(ndtri_exp(route.log_error)) ** 2 / 2


def measured(arm_set: adjbai.ArmSet, theta: np.ndarray, algorithm: Any) -> Shares:
    begun, cell = time.process_time(), cell_of(arm_set, algorithm, "adversary")
    of_oracle = exact_exponent(cell_of(arm_set, "oracle", "custom", theta=theta))
    stationary = annealed_depth(cell, ThetaSequence.constant(theta, int(STATIONARY_DEPTH / of_oracle)))
    search = first_starts(cell)
    assert search.best
    of_yardstick = exact_exponent(cell_of(arm_set, "adjacent-bai", "worst-drift"))
    attacked = annealed_depth(cell, search.best.sequence(int(ADVERSARIAL_DEPTH / of_yardstick)))
    return Shares(
        stationary / STATIONARY_DEPTH,
        attacked / ADVERSARIAL_DEPTH,
        min(search.exponents.values()) / of_yardstick,
        search.spread,
        time.process_time() - begun,
    )


def shares(case: str, algorithm: Any) -> Shares:
    saved, key = json.loads(SAVED.read_text()) if SAVED.exists() else {}, f"{case}, {algorithm}"
    if key not in saved:
        saved[key] = measured(*instances()[case], algorithm)
        SAVED.write_text(json.dumps(saved))
    return Shares(*saved[key])


def instances() -> dict[str, tuple[adjbai.ArmSet, np.ndarray]]:
    rng, made = np.random.default_rng(1), {}
    for family, options in FAMILIES:
        arm_set = adjbai.ArmSet(adjbai.family(family, **options))
        theta = rng.standard_normal(arm_set.arms.shape[1])
        theta = np.eye(len(theta))[0] if family == "soare" else theta / np.linalg.norm(theta)
        made[f"{family}({', '.join(map(str, options.values()))})"] = arm_set, theta
    return made


def beside_p1_rage() -> Iterator[Timing]:
    found = []
    for case in instances():
        found.append(pair := [shares(case, name) for name in ALGORITHMS])
        remark = "; ".join(f"{name} {one}" for name, one in zip(ALGORITHMS, pair, strict=True))
        yield Timing(case, sum(one.seconds for one in pair), remark=remark)
    table = np.array(found)  # (instance, algorithm, field)
    for field, title in enumerate(["θ constant", "under attack"]):
        values = table[:, :, field]
        means = (
            f"{name} {gmean(one):.2f} ({one.min():.2f} to {one.max():.2f})"
            for name, one in zip(ALGORITHMS, values.T, strict=True)
        )
        remark = f"{'; '.join(means)}; adjacent-p1 is ahead on {(values[:, 1] > values[:, 0]).sum()}"
        yield Timing(f"geometric mean, {title}", table[:, :, -1].sum(), remark=remark)


def with_more_safety(case: str = "gaussian(10, 5, 2)") -> Iterator[Timing]:
    for safety, least in [(0.85, 0.6), (0.95, 0.8)]:
        options = {"safety": safety, "least_safety": least}
        found = shares(case, {"name": "adjacent-p1", **options})
        yield Timing(f"{case}, {options}", found.seconds, remark=str(found))


def run() -> Iterator[Timing]:
    yield from beside_p1_rage()
    yield from with_more_safety()
    SAVED.unlink()
