"""Annealing's accuracy, its coverage and its speed. The topic takes about a quarter of an hour.

No constant of the method was tuned on the random instances here.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import adjbai
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS
from adjbai.core.algorithms.steps.interface import Stepwise
from benchmarks import Timing
from tests.oracles.errors import two_arms_two_halves, two_coins
from tests.oracles.halving import halving_log_error
from tests.oracles.rejects import rejects_log_error

SOARE = np.vstack([np.eye(5), [np.cos(0.4), np.sin(0.4), 0, 0, 0]])
FOUR_ARMS = np.array([[1, 0], [0.6, 0.8], [-0.3, 0.9], [-0.5, -0.6]])
IN_PHASES = [
    name
    for name, kind in ALGORITHMS.items()
    if name not in ("static", "rage", "adjacent-rage")  # The last two stop, so T does not set their error.
    and not issubclass(kind, Stepwise)  # type: ignore[arg-type]
]


def timed(*arguments: Any, **options: Any) -> tuple[adjbai.Estimate, float]:
    start = time.process_time()
    return adjbai.error_probability(*arguments, **options), time.process_time() - start


def shown(found: adjbai.Estimate) -> str:
    return f"{found.log_error:.2f} ({found.log_error_low:.2f} to {found.log_error_high:.2f})"


def compared(found: adjbai.Estimate, other: adjbai.Estimate) -> str:
    overlap = found.log_error_low <= other.log_error_high and other.log_error_low <= found.log_error_high
    return f"{shown(found)} against {shown(other)}{'' if overlap else '; THEY DISAGREE'}"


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


def rejects_case(number: int, wanted: float) -> tuple[dict[str, Any], float]:
    """The same for Successive Rejects. Each of its phases is a way to err, and these compete."""
    rng = np.random.default_rng([2029, number])
    means, budget = [0.0, *-rng.uniform(0.14, 0.3, rng.integers(3, 9))], 10_000
    for _ in range(2):
        budget = math.ceil(budget * wanted / rejects_log_error(means, budget))
    case = {"X": np.eye(len(means)), "theta": means, "T": budget, "algorithm": "successive-rejects"}
    return case, rejects_log_error(means, budget)


def against_exact_values(
    case_of: Callable[[int, float], tuple[dict[str, Any], float]], count: int
) -> Iterator[Timing]:
    accurate = covered = refused = 0
    seconds = 0.0
    for number, wanted in enumerate(-np.geomspace(4, 300, count) * math.log(10)):
        case, exact = case_of(number, wanted)
        found, spent = timed(**case, method="annealing", seed=number)
        accurate += abs(found.log_error - exact) <= max(0.3, -0.01 * exact)
        covered += found.log_error_low <= exact <= found.log_error_high
        refused, seconds = refused + bool(found.note), seconds + spent
        name = f"{case.get('algorithm', 'adjacent-bai')}, {len(case['X'])} arms, instance {number}"
        yield Timing(name, spent, remark=f"{shown(found)}; exactly {exact:.2f}")
    counts = f"{accurate} within max(0.3, 1%), {covered} covered, {refused} without an interval"
    yield Timing(f"all {count} instances", seconds, remark=counts)


def against_other_methods(wanted: float = 1e-5) -> Iterator[Timing]:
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
            yield Timing(f"{name}, {label}", seconds, method, its_seconds, compared(found, other))


def drifting_chances(kind: int, rng: np.random.Generator) -> tuple[str, np.ndarray, int]:
    """A name, the chances (segment, arm) of three unrelated arms, and T."""
    phases = np.linspace(0, 2 * np.pi, 4000)[:, None] * rng.integers(1, 4) + rng.uniform(0, 2 * np.pi, 3)
    if kind == 0:
        return "waves", rng.uniform(0.55, 0.65) - np.array([0, 0.2, 0.22]) + 0.25 * np.sin(phases), 4000
    if kind == 1:
        return "waves that touch 0", [rng.uniform(0.12, 0.2), 0.03, 0.02] * (1 + np.sin(phases)), 4000
    if kind == 2:
        return "jumps in every round", np.add([0.65, 0.45, 0.4], rng.uniform(-0.3, 0.3, (4000, 3))), 4000
    return "100 periods", [0.053, 0.05, 0.049] * (1 + rng.uniform(-0.4, 0.4, (100, 1))), 10_000_000


def against_importance_sampling() -> Iterator[Timing]:
    """0/1 rewards whose chances keep changing, for which no exact value is at hand."""
    for number in range(8):
        label, chances, budget = drifting_chances(number % 4, np.random.default_rng([2028, number]))
        name = ("adjacent-bai", "g-bai")[number // 4]
        case = partial(timed, np.eye(3), chances, budget, name, noise_kind="bernoulli", seed=number)
        (found, seconds), (other, its_seconds) = (
            case(method="annealing"),
            case(method="importance", precision=0.1),
        )
        yield Timing(
            f"{name}, 0/1 rewards, {label}", seconds, "importance", its_seconds, compared(found, other)
        )


def speeds() -> Iterator[Timing]:
    e1, lead = SOARE[0], 0.2 * np.eye(16)[0]
    sine = np.sin(np.linspace(0, 2 * np.pi, 10_000))[:, None]
    wave = 1.25 * e1 + sine * 0.5 * (SOARE[5] - e1) / 0.4
    chances = [0.62, 0.35, 0.3, 0.3, 0.25, 0.25] + sine * [0.2, -0.2, 0.1, 0, -0.1, 0.15]
    coins = {"noise_kind": "bernoulli"}
    cases: list[tuple[str, np.ndarray, Any, int, dict[str, Any]]] = [
        ("adjacent-bai", np.eye(4), [0.12, 0.06, 0.06, 0.05], 80_000, coins),
        ("sequential-halving", np.eye(16), lead, 800_000, {}),
        ("successive-rejects", np.eye(16), lead, 500_000, {}),
        ("gse", np.eye(16), lead, 800_000, {}),
        ("od-linbai", np.eye(16), lead, 800_000, {}),
        ("peace-xy", SOARE, e1, 64_000, {}),
        ("p1-rage", SOARE, e1, 46_000, {}),
        ("adjacent-p1", SOARE, e1, 23_000, {}),
        ("p1-rage", SOARE, wave, 10_000, {}),
        ("p1-rage", SOARE, wave, 10_000, {"noise_kind": "rademacher"}),
        ("p1-rage", np.eye(6), chances, 10_000, coins),
        ("sequential-halving", np.eye(6), chances, 10_000, coins),
    ]
    for name, arms, theta, budget, options in cases:
        found, seconds = timed(arms, theta, budget, name, **options)
        kind = options.get("noise_kind", "gaussian") + (", smooth drift" if np.ndim(theta) == 2 else "")
        yield Timing(f"{name}, {len(arms)} arms, {kind}", seconds, remark=f"{shown(found)}, {found.method}")


def run() -> Iterator[Timing]:
    for method in ("annealing", "importance"):  # loads the compiled code
        timed(np.eye(2), [[0.6, 0.2], [0.5, 0.3]], 400, method=method, trials=256, noise_kind="bernoulli")
    yield from against_exact_values(exact_case, 48)
    yield from against_exact_values(rejects_case, 32)
    yield from against_other_methods()
    yield from against_importance_sampling()
    yield from speeds()
