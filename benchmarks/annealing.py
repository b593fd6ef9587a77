"""Annealing's accuracy, its coverage and its speed. The topic takes about ten minutes.

No constant of the method was tuned on the random instances here.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import adjbai
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS
from adjbai.core.algorithms.steps.interface import Stepwise
from benchmarks import Row
from tests.oracles.errors import two_arms_two_halves, two_coins
from tests.oracles.halving import halving_log_error

INSTANCES = 48
SOARE = np.vstack([np.eye(5), [np.cos(0.4), np.sin(0.4), 0, 0, 0]])
FOUR_ARMS = np.array([[1, 0], [0.6, 0.8], [-0.3, 0.9], [-0.5, -0.6]])
IN_PHASES = [
    name
    for name, kind in ALGORITHMS.items()
    if name != "static" and not issubclass(kind, Stepwise)  # type: ignore[arg-type]
]


def timed(*arguments: Any, **options: Any) -> tuple[adjbai.Estimate, float]:
    start = time.process_time()
    return adjbai.error_probability(*arguments, **options), time.process_time() - start


def shown(found: adjbai.Estimate) -> str:
    return f"{found.log_error:.2f} ({found.log_error_low:.2f} to {found.log_error_high:.2f})"


def halving_means(kind: int, rng: np.random.Generator) -> list[float]:
    if kind == 0:  # any gaps
        return [0.0, *-rng.uniform(0.1, 0.4, rng.integers(2, 8))]
    if kind == 1:  # two groups of tied arms
        return [0.0, *[-0.2] * rng.integers(1, 6), *[-rng.uniform(0.2, 0.3)] * rng.integers(2, 7)]
    # Losing the final to one close rival is about as likely as losing the first phase to several others.
    arms = int(rng.choice([4, 8, 16]))
    balance = math.sqrt(4 / arms * (1 - 2 / arms))
    return [0.0, -0.3 * balance * rng.uniform(0.95, 1.05), *[-0.3] * (arms - 2)]


def exact_case(number: int, wanted: float) -> tuple[dict[str, Any], float]:
    """The arguments of a random instance whose ln P is near ``wanted``, and its exact ln P."""
    rng, kind = np.random.default_rng([2027, number]), number % 6
    if kind == 4:
        better = rng.uniform(0.02, 0.9)
        theta, pulls = [better, better * rng.uniform(0.3, 0.7)], 1000
        for _ in range(4):
            pulls = math.ceil(pulls * wanted / two_coins(*theta, pulls))
        case = {"X": np.eye(2), "theta": theta, "T": 2 * pulls, "noise_kind": "bernoulli"}
        return case, two_coins(*theta, pulls)
    if kind == 5:
        first = rng.uniform(-1, 1, 2)
        halves, budget = [first, rng.uniform(0.3, 0.6) * np.array([1, 0]) - first], 1000
        for _ in range(4):
            budget = 2 * math.ceil(budget * wanted / two_arms_two_halves(*halves, budget) / 2)
        return {"X": np.eye(2), "theta": halves, "T": budget}, two_arms_two_halves(*halves, budget)
    means, budget = halving_means(kind, rng), 10_000
    for _ in range(3):
        budget = math.ceil(budget * wanted / halving_log_error(means, budget))
    case = {"X": np.eye(len(means)), "theta": means, "T": budget, "algorithm": "sequential-halving"}
    return case, halving_log_error(means, budget)


def against_exact_values() -> Iterator[Row]:
    accurate = covered = refused = 0
    seconds = 0.0
    for number, wanted in enumerate(-np.geomspace(4, 300, INSTANCES) * math.log(10)):
        case, exact = exact_case(number, wanted)
        found, spent = timed(**case, method="annealing", seed=number)
        accurate += abs(found.log_error - exact) <= max(0.3, -0.01 * exact)
        covered += found.log_error_low <= exact <= found.log_error_high
        refused, seconds = refused + bool(found.note), seconds + spent
        name = f"{case.get('algorithm', 'adjacent-bai')}, {len(case['X'])} arms, kind {number % 6}"
        yield Row(name, spent, remark=f"{shown(found)}; exactly {exact:.2f}")
    counts = f"{accurate} within max(0.3, 1%), {covered} covered, {refused} without an interval"
    yield Row(f"all {INSTANCES} instances", seconds, remark=counts)


def against_other_methods(wanted: float = 1e-5) -> Iterator[Row]:
    """Every built-in algorithm that plays in phases, with no drift and with a mild one."""
    mean, drift = np.array([0.9, 0.1]), np.array([-0.15, 0.25])
    for name in [*PRESETS, *IN_PHASES]:
        for label, theta in [("constant", mean), ("switch", [mean + drift, mean - drift])]:
            budget = 200
            for _ in range(2):  # ln P is nearly proportional to T
                rough = adjbai.error_probability(
                    FOUR_ARMS, theta, budget, name, method="annealing", trials=256
                )
                budget = math.ceil(budget * (math.log(wanted) + 1) / min(rough.log_error + 1, -1))
            found, seconds = timed(FOUR_ARMS, theta, budget, name, method="annealing", precision=0.15)
            method = "importance" if name in PRESETS and name != "adjacent-blocked" else "plain"
            plain_trials = 1_000_000 if "p1" in name else 4_000_000  # the former are ten times slower
            other, its_seconds = timed(FOUR_ARMS, theta, budget, name, method=method, max_trials=plain_trials)
            overlap = (
                found.log_error_low <= other.log_error_high and other.log_error_low <= found.log_error_high
            )
            remark = f"{shown(found)} against {shown(other)}{'' if overlap else '; THEY DISAGREE'}"
            yield Row(f"{name}, {label}", seconds, method, its_seconds, remark)


def speeds() -> Iterator[Row]:
    e1, lead = SOARE[0], 0.2 * np.eye(16)[0]
    wave = np.sin(np.linspace(0, 2 * np.pi, 10_000))[:, None] * 0.5 * (SOARE[5] - e1) / 0.4
    coins = {"noise_kind": "bernoulli"}
    cases: list[tuple[str, np.ndarray, Any, int, dict[str, Any]]] = [
        ("adjacent-bai", np.eye(4), [0.12, 0.06, 0.06, 0.05], 80_000, coins),
        ("sequential-halving", np.eye(16), lead, 800_000, {}),
        ("successive-rejects", np.eye(16), lead, 500_000, {}),
        ("gse", np.eye(16), lead, 800_000, {}),
        ("od-linbai", np.eye(16), lead, 800_000, {}),
        ("peace-xy", SOARE, e1, 64_000, {}),
        ("p1-rage", SOARE, e1, 46_000, {}),
        ("adjacent-p1", SOARE, e1, 28_000, {}),
        ("p1-rage", SOARE, 1.25 * e1 + wave, 10_000, {}),
    ]
    for name, arms, theta, budget, options in cases:
        found, seconds = timed(arms, theta, budget, name, **options)
        kind = "smooth drift" if np.ndim(theta) == 2 else options.get("noise_kind", "gaussian")
        yield Row(f"{name}, {len(arms)} arms, {kind}", seconds, remark=f"{shown(found)}, {found.method}")


def run() -> Iterator[Row]:
    for method in ("annealing", "importance"):  # loads the compiled code
        timed(np.eye(2), [[0.6, 0.2], [0.5, 0.3]], 400, method=method, trials=256, noise_kind="bernoulli")
    yield from against_exact_values()
    yield from against_other_methods()
    yield from speeds()
