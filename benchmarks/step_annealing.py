"""Annealing of step algorithms: against plain trials, against exact values, and its speed at T = 5,000.

The topic takes about fifteen minutes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import Row
from benchmarks.annealing import shown, timed
from tests.oracles.halving import halving_log_error
from tests.oracles.step_plugins import GivingUp, Halving, giving_up_log_errors

SHORT = 100  # rounds, so that plain trials are cheap
BEST = np.eye(4)[0]
SWITCH = np.outer([1, -1], [0.3, -0.3, 0, 0])
WAVE = np.outer(np.sin(np.linspace(0, 4 * np.pi, SHORT)), [1, -1, 0.5, 0])
COINS = {"noise_kind": "bernoulli"}


def against_plain_trials() -> Iterator[Row]:
    cases: list[tuple[str, str, Any, dict[str, Any]]] = [
        ("ucb-e", "0/1 rewards", 0.27 + 0.46 * BEST, COINS),
        ("ucb-e", "± rewards, a switch", 0.9 * BEST + SWITCH, {"noise_kind": "rademacher"}),
        ("continuous-rejects", "0/1 rewards, a switch", 0.27 + 0.46 * BEST + SWITCH / 3, COINS),
        ("lingape", "a wave", 0.9 * BEST + 0.3 * WAVE, {}),
        ("bayes-gap", "a switch", 1.2 * BEST + SWITCH, {}),
        ("top-two", "constant", 1.5 * BEST, {}),
        ("linear-thompson", "constant", 1.7 * BEST, {}),
    ]
    for name, label, theta, keys in cases:
        found, seconds = timed(np.eye(4), theta, SHORT, name, method="annealing", precision=0.15, **keys)
        plain, its_seconds = timed(np.eye(4), theta, SHORT, name, method="plain", precision=0.15, **keys)
        yield Row(f"{name}, {label}", seconds, "plain", its_seconds, f"{shown(found)} against {shown(plain)}")


def against_exact_values() -> Iterator[Row]:
    means = [0.5, 0.14, 0, 0]
    found, seconds = timed(np.eye(4), means, 5000, Halving)
    exact = halving_log_error(means, 5000)
    yield Row("Sequential Halving in steps", seconds, remark=f"{shown(found)}; exactly {exact:.2f}")
    options: dict[str, Any] = {"look": 3, "limit": -18.8}
    found, seconds = timed(np.eye(2), [0.32, 0], 5000, {"name": GivingUp, **options})
    exact = np.logaddexp(*giving_up_log_errors(0.32, 5000, **options))
    yield Row("an early and a late way to err", seconds, remark=f"{shown(found)}; exactly {exact:.2f}")


def speeds() -> Iterator[Row]:
    cases: list[tuple[str, Any, dict[str, Any]]] = [
        ("lingape", 0.55 * BEST, {}),
        ("bayes-gap", 0.95 * BEST, {}),
        ("ucb-e", 0.47 * BEST, {}),
        ("continuous-rejects", [0.6, 0.4, 0.38, 0.3], COINS),
    ]
    for name, theta, keys in cases:
        found, seconds = timed(np.eye(4), theta, 5000, name, **keys)
        yield Row(f"{name}, 4 arms, T = 5,000", seconds, remark=f"{shown(found)}, {found.method}")


def run() -> Iterator[Row]:
    yield from against_plain_trials()
    yield from against_exact_values()
    yield from speeds()
