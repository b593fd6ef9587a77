"""The cost of a plain trial beside NumPy vectorised over trials, and of whole rare-event estimates."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import adjbai
from benchmarks import Timing, best_time

ARMS, ROUNDS = 10, 10_000


def numpy_trials(arms: np.ndarray, thetas: np.ndarray, counts: np.ndarray, trials: int) -> np.ndarray:
    """Algorithm 1 as a careful NumPy user writes it: permute, index, add noise, bincount."""
    rng, means = np.random.default_rng(0), thetas @ arms.T
    order = rng.permuted(np.tile(np.repeat(np.arange(len(arms)), counts), (trials, 1)), axis=1)
    rewards = means[np.arange(len(thetas)), order] + rng.standard_normal(order.shape)
    order += len(arms) * np.arange(trials)[:, None]
    sums = np.bincount(order.ravel(), rewards.ravel(), trials * len(arms)).reshape(trials, -1)
    return (arms @ np.linalg.solve((arms.T * counts) @ arms, arms.T @ sums.T)).argmax(axis=0)


def numpy_seconds(arms: np.ndarray, thetas: np.ndarray) -> float:
    """A trial, at the best of several batch sizes."""
    counts = adjbai.round_design(adjbai.optimal_design(arms).weights, len(thetas))
    return min(
        best_time(partial(numpy_trials, arms, thetas, counts, size), 5) / size for size in (10, 50, 250)
    )


def plain_seconds(theta: np.ndarray, budget: int, trials: int) -> float:
    """A trial, with the hull, the design and the rounding counted in."""
    work = partial(adjbai.error_probability, np.eye(ARMS), theta, budget, method="plain", trials=trials)
    return best_time(work) / trials


def smooth(lead: float, directions: int) -> np.ndarray:
    thetas = np.zeros((ROUNDS, ARMS))
    thetas[:, 0] = lead
    phases = np.outer(np.arange(ROUNDS), np.arange(1, directions + 1)) * 2 * np.pi / ROUNDS
    thetas[:, :directions] += np.sin(phases) / 2
    return thetas


def run() -> Iterator[Timing]:
    arms = np.eye(ARMS)
    for directions in (1, 3, 10):
        thetas = smooth(0.1, directions)
        case = f"trial, smooth drift in {directions} of 10 directions, T = 10⁴"
        yield Timing(case, plain_seconds(thetas, ROUNDS, 20_000), "NumPy", numpy_seconds(arms, thetas))
    halves = smooth(0.1, 1)[[2500, 7500]]
    baseline = numpy_seconds(arms, np.repeat(halves, ROUNDS // 2, axis=0))
    yield Timing("trial, two segments, T = 10⁴", plain_seconds(halves, ROUNDS, 10**6), "NumPy", baseline)
    for power, shown in [(3, "³"), (6, "⁶"), (8, "⁸")]:
        yield Timing(f"trial, two segments, T = 10{shown}", plain_seconds(halves, 10**power, 10**6))
    yield Timing("trial, constant θ, T = 10⁴", plain_seconds(halves[0], ROUNDS, 10**6), "NumPy", baseline)

    sphere = adjbai.ArmSet(np.random.default_rng(0).normal(size=(400, 20)) / 5)
    rare = {
        "two arms, two segments, T = 200,000": (np.eye(2), [[0.8, 0.6], [-0.6, -0.8]], 200_000),
        "five tied arms, T = 500,000": (np.eye(5), [0.2, 0, 0, 0, 0], 500_000),
        "10 arms, smooth drift in 1 direction, T = 10⁴": (arms, smooth(0.54, 1), None),
        "10 arms, smooth drift in 10 directions, T = 10⁴": (arms, smooth(0.55, 10), None),
        "399 neighbours, two segments, T = 10⁵": (sphere, sphere.arms[0] + [[0.1], [-0.1]], 100_000),
    }
    for case, problem in rare.items():
        work = partial(adjbai.error_probability, *problem)
        yield Timing(f"estimate to 5%, {case}", best_time(work), remark=f"ln P = {work().log_error:.1f}")
