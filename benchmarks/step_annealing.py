"""Annealing of step algorithms: against plain trials, against exact values, and its speed at T = 5,000.

The topic takes about half an hour.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import norm

from benchmarks import Timing
from benchmarks.annealing import compared, shown, timed
from tests.oracles.errors import two_coins
from tests.oracles.halving import halving_log_error
from tests.oracles.step_plugins import GivingUp, Halving, giving_up_log_errors

SHORT, LONG = 100, 400  # rounds, so that plain trials are cheap; 0/1 and ± rewards need the longer
PAIRS = 20
BEST = np.eye(4)[0]
SWITCH = np.outer([1, -1], [0.3, -0.3, 0, 0])
WAVE = np.outer(np.sin(np.linspace(0, 4 * np.pi, SHORT)), [1, -1, 0.5, 0])
COINS = {"noise_kind": "bernoulli"}


def against_plain_trials() -> Iterator[Timing]:
    cases: list[tuple[str, str, Any, int, dict[str, Any]]] = [
        ("ucb-e", "constant", 0.9 * BEST, SHORT, {}),
        ("ucb-e", "0/1 rewards", 0.39 + 0.22 * BEST, LONG, COINS),
        ("ucb-e", "± rewards, a switch", 0.45 * BEST + SWITCH / 2, LONG, {"noise_kind": "rademacher"}),
        ("continuous-rejects", "0/1 rewards, a switch", 0.39 + 0.22 * BEST + SWITCH / 6, LONG, COINS),
        ("lingape", "a wave", 0.9 * BEST + 0.3 * WAVE, SHORT, {}),
        ("bayes-gap", "a switch", 1.2 * BEST + SWITCH, SHORT, {}),
        ("top-two", "constant", 1.5 * BEST, SHORT, {}),
        ("linear-thompson", "constant", 1.7 * BEST, SHORT, {}),
    ]
    for name, label, theta, budget, keys in cases:
        measured = partial(timed, np.eye(4), theta, budget, name, precision=0.15, **keys)
        (found, seconds), (plain, its_seconds) = measured(method="annealing"), measured(method="plain")
        yield Timing(f"{name}, {label}", seconds, "plain", its_seconds, compared(found, plain))


def random_pairs(noise_kind: str) -> Timing:
    """On two arms, `continuous-rejects` pulls each equally often, so its error is known."""
    rng, errors, covered, seconds = np.random.default_rng(2027), [], 0, 0.0
    for seed in range(PAIRS):
        pulls, depth, angle = int(rng.integers(150, 500)), rng.uniform(6, 12), rng.uniform(0.15, 0.5)
        if noise_kind == "bernoulli":  # the arcsine transformation makes the gap `depth` standard errors
            theta = np.sin([angle + depth / np.sqrt(2 * pulls), angle]) ** 2
            exact = two_coins(*theta, pulls)
        else:
            theta, exact = [depth * np.sqrt(2 / pulls), 0], norm.logcdf(-depth)
        options = {"noise_kind": noise_kind, "seed": seed, "max_trials": 10_000}
        found, its_seconds = timed(np.eye(2), theta, 2 * pulls, "continuous-rejects", **options)
        seconds += its_seconds
        if found.method == "annealing" and found.log_error_low > -np.inf:
            errors.append(abs(found.log_error - exact) / max(0.3, -0.01 * exact))
            covered += found.log_error_low <= exact <= found.log_error_high
    remark = f"{len(errors)} annealed, {np.less(errors, 1).sum()} within max(0.3, 1%), {covered} covered"
    return Timing(f"{PAIRS} pairs of arms, {noise_kind}", seconds, remark=remark)


def against_exact_values() -> Iterator[Timing]:
    means = [0.5, 0.14, 0, 0]
    found, seconds = timed(np.eye(4), means, 5000, Halving)
    exact = halving_log_error(means, 5000)
    yield Timing("Sequential Halving in steps", seconds, remark=f"{shown(found)}; exactly {exact:.2f}")
    options: dict[str, Any] = {"look": 3, "limit": -18.8}
    found, seconds = timed(np.eye(2), [0.32, 0], 5000, {"name": GivingUp, **options})
    exact = np.logaddexp(*giving_up_log_errors(0.32, 5000, **options))
    yield Timing("an early and a late way to err", seconds, remark=f"{shown(found)}; exactly {exact:.2f}")


def speeds() -> Iterator[Timing]:
    for name, gap in [("continuous-rejects", 0.47), ("ucb-e", 0.44), ("lingape", 0.55)]:
        found, seconds = timed(np.eye(4), gap * BEST, 5000, name)
        yield Timing(f"{name}, 4 arms, T = 5,000", seconds, remark=f"{shown(found)}, {found.method}")


def run() -> Iterator[Timing]:
    yield from speeds()
    yield from against_exact_values()
    yield from map(random_pairs, ["gaussian", "bernoulli"])
    yield from against_plain_trials()
