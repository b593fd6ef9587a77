"""Fixed confidence: a round beside a NumPy batch, the published instance, and Adjacent-RAGE beside RAGE."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import adjbai
from benchmarks import Timing

RISK, CAP = 0.01, 10**7
PUBLISHED = adjbai.ArmSet(np.vstack([np.eye(6), [np.cos(0.1), np.sin(0.1), 0, 0, 0, 0]])), 2 * np.eye(6)[0]
# Wang, Tzeng and Proutiere (2021), read from their figure.
PUBLISHED_ROUNDS = {"tracking": 8800, "track-and-stop": 1450, "lingame": 3400}


def timed(work: Callable[[], float]) -> tuple[float, float]:
    """The processor time, and what ``work`` returns."""
    start = time.process_time()
    found = work()
    return time.process_time() - start, found


def mean_rounds(arm_set: adjbai.ArmSet, theta: np.ndarray, name: str, trials: int) -> float:
    algorithm: dict[str, Any] = {"name": name, "stop_risk": RISK}
    algorithm |= {"design": "uniform"} if name == "tracking" else {}
    return adjbai.error_probability(
        arm_set, theta, 10**10 if "rage" in name else CAP, algorithm, trials=trials
    ).rounds


def numpy_batch(arms: np.ndarray, theta: np.ndarray, trials: int) -> float:
    """The arms in turn, with the usual rule over all arms. Finished trials are dropped.

    It is kind to NumPy: all trials pull the same arms, so they share one V⁻¹.
    """
    rng, inverse = np.random.default_rng(0), np.eye(len(theta))
    moments, total, t = np.zeros((trials, len(theta))), 0, 0
    while len(moments):
        arm, t = arms[t % len(arms)], t + 1
        gain = inverse @ arm
        inverse -= np.outer(gain, gain) / (1 + arm @ gain)
        moments += np.outer(arm @ theta + rng.standard_normal(len(moments)), arm)
        mapped = arms @ inverse
        means = moments @ mapped.T
        rows, leaders = np.arange(len(means)), means.argmax(axis=1)
        own = np.vecdot(mapped, arms)
        variances = own[leaders, None] + own - 2 * arms[leaders] @ mapped.T
        slack = (means[rows, leaders, None] - means) ** 2 - 2 * math.log((1 + math.log(t)) / RISK) * variances
        slack[rows, leaders] = 1
        total += len(moments)
        moments = moments[slack.min(axis=1) <= 0]
    return total / trials


def beside_numpy(case: str, arm_set: adjbai.ArmSet, theta: np.ndarray, trials: int) -> Timing:
    mean_rounds(arm_set, theta, "tracking", 1)
    seconds, rounds = timed(partial(mean_rounds, arm_set, theta, "tracking", trials))
    arms = arm_set.arms[arm_set.canonical_rows]
    baseline, its_rounds = timed(partial(numpy_batch, arms, theta, trials))
    remark = f"mean rounds {rounds:,.0f} and {its_rounds:,.0f}"
    return Timing(case, seconds / rounds / trials, "NumPy batch", baseline / its_rounds / trials, remark)


def varied_instances() -> Iterator[tuple[adjbai.ArmSet, np.ndarray]]:
    """Five arm sets, each with four random θ of length 1."""
    rng = np.random.default_rng(2027)
    for family, options in [
        ("sphere", {"K": 10, "d": 3}),
        ("sphere", {"K": 30, "d": 6}),
        ("circle", {"K": 16}),
        ("basis", {"d": 8}),
        ("soare", {"d": 5, "omega": 0.3}),
    ]:
        arm_set = adjbai.ArmSet(adjbai.family(family, **options))
        for theta in rng.normal(size=(4, arm_set.arms.shape[1])):
            yield arm_set, theta / np.linalg.norm(theta)


def run() -> Iterator[Timing]:
    yield beside_numpy("round with the rule, 7 arms, d = 6", *PUBLISHED, 1000)
    circle = adjbai.ArmSet(adjbai.family("circle", K=1000))
    yield beside_numpy("round with the rule, 1,000 arms, d = 2", circle, 40 * circle.arms[0], 100)
    for name in [*PUBLISHED_ROUNDS, "lingape", "top-two", "rage", "adjacent-rage"]:
        mean_rounds(*PUBLISHED, name, 1)
        seconds, rounds = timed(partial(mean_rounds, *PUBLISHED, name, 1000))
        published = f", published {PUBLISHED_ROUNDS[name]:,}" if name in PUBLISHED_ROUNDS else ""
        yield Timing(f"1,000 trials, {name}", seconds, remark=f"mean rounds {rounds:,.0f}{published}")
    start = time.process_time()
    ratios = np.array(
        [
            mean_rounds(*one, "adjacent-rage", 200) / mean_rounds(*one, "rage", 200)
            for one in varied_instances()
        ]
    )
    remark = (
        f"{np.exp(np.log(ratios).mean()):.2f} of RAGE's rounds, from {ratios.min():.2f} to {ratios.max():.2f}"
    )
    yield Timing("adjacent-rage and rage, 20 instances", time.process_time() - start, remark=remark)
