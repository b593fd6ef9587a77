"""One error probability, computed in the calling process."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.algorithms.catalogue import parse_algorithm
from adjbai.core.arm_set import Arms, as_arm_set
from adjbai.core.arrays import as_budget, as_finite, as_whole
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InputError
from adjbai.core.estimation.tally import Estimate
from adjbai.core.fingerprint import plain
from adjbai.core.one_thread import one_thread
from adjbai.core.options import validated
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.progress import DEFAULT_SECONDS, Trials
from adjbai.core.simulation.simulation import prepare_simulation
from adjbai.core.waiting import shows_progress

AlgorithmLike = str | Mapping[str, Any] | type[Algorithm]


@shows_progress
@one_thread()
def error_probability(
    X: Arms,
    theta: ArrayLike,
    T: int | None = None,
    algorithm: AlgorithmLike = "adjacent-bai",
    noise: float = 1.0,
    method: str = "auto",
    trials: int | None = None,
    precision: float = 0.05,
    seed: int = 0,
    *,
    noise_kind: str = "gaussian",
    max_trials: int = 1_000_000,
    seconds: float = DEFAULT_SECONDS,
    epsilon: float = 0.0,
    link: str = "linear",
    offsets: ArrayLike | None = None,
) -> Estimate:
    """The probability that ``algorithm`` recommends an arm other than the best one in hindsight.

    ``X`` has a row per arm; pass an ``ArmSet`` to share its hull and designs between calls. ``theta`` is (d,)
    for a constant parameter, (T, d) for a row per round, or (S, d) with ``T`` given for S equal segments.
    ``algorithm`` is a name, ``{"name": ..., option: ...}`` or a subclass of ``Algorithm``.

    Sampling stops once the 95% interval's half-width is ``precision`` times the estimate, at ``max_trials``,
    or after ``seconds`` of computing, which are reckoned so that a result can be repeated. The result's
    ``precision`` says what was reached, and its ``note`` what more time buys. ``trials=N`` runs exactly N.

    ``method`` is "plain", "importance" or "annealing", and "auto" picks the cheapest. Annealing also stops
    once ln P is known to a fifth of ``precision``, and "auto" does not pick it if ``trials`` is given.

    Arm k's mean is xᵀθ, or its logistic function with ``link="logistic"``, plus ``offsets[k]``. An ``ArmSet``
    may also have candidates apart from its arms, and a noise scale for each arm.

    An arm within ``epsilon`` of the best is no error. The result also has the mean simple ``regret``, with
    ``regret_low`` and ``regret_high``, and each arm's share of the trials (``recommended``) and of the pulls
    (``allocation``). For an algorithm that stops, T is only a cap. ``rounds`` is then the mean number used,
    between ``rounds_low`` and ``rounds_high``, and ``stopped`` the share of trials that ended before the cap.

    >>> import adjbai
    >>> X, theta = adjbai.family("basis", d=3), [0.2, 0.19, 0.0]
    >>> algorithm = {"name": "static", "weights": [0.4, 0.4, 0.2]}
    >>> found = adjbai.error_probability(X, theta, 20_000, algorithm, epsilon=0.05)
    >>> found.method, found.error < 1e-25, round(found.regret, 3), found.allocation
    ('importance', True, 0.003, array([0.4, 0.4, 0.2]))
    """
    keys = {"noise": noise, "noise_kind": noise_kind, "epsilon": epsilon, "link": link, "offsets": offsets}
    cell, target = cell_and_target(
        X, theta, T, algorithm, method, trials, precision, seed, max_trials, seconds, **keys
    )
    return prepare_simulation(cell).finish(target).result(target)


def cell_and_target(
    X: Arms,
    theta: ArrayLike,
    T: int | None,
    algorithm: AlgorithmLike,
    method: str,
    trials: int | None,
    precision: float,
    seed: int,
    max_trials: int,
    seconds: float,
    **keys: Any,
) -> tuple[Cell, Trials]:
    """What the arguments of ``error_probability`` ask for."""
    stop = {"method": method, "precision": precision, "max": max_trials, "seconds": seconds, "count": trials}
    target = validated(Trials, plain(stop))
    cell, seed = cell_with_theta(X, theta, T, algorithm, keys), as_whole(seed, "seed", least=0)
    cell = replace(cell, seed=seed, method=target.method, shares=True)
    return replace(cell, counted=bool(target.count), seconds=target.seconds), target


def cell_with_theta(
    X: Arms, theta: ArrayLike, T: int | None, algorithm: AlgorithmLike, keys: Mapping[str, Any]
) -> Cell:
    """The cell of a caller's own θ. ``keys`` are those that every environment takes."""
    theta = as_finite(theta, "theta")
    if T is None and theta.ndim != 2:
        raise InputError("give T, or a theta with one row per round")
    return Cell(
        arm_set=as_arm_set(X),
        budget=as_budget(len(theta) if T is None else T),
        delta=math.nan,
        algorithm=as_algorithm(algorithm),
        environment=Environment.parse(Component("custom", {"theta": theta, **as_options(keys)})),
    )


def as_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's options in the types that a study file has."""
    return {key: one.tolist() if isinstance(one, np.ndarray) else plain(one) for key, one in given.items()}


def as_algorithm(algorithm: AlgorithmLike) -> Component:
    options = as_options(algorithm) if isinstance(algorithm, Mapping) else {"name": algorithm}
    name = options.pop("name", None)
    if isinstance(name, type):
        return parse_algorithm(Component(name.__qualname__, options, target=name))
    if not isinstance(name, str):
        raise InputError(f"an algorithm needs a name or a subclass of adjbai.Algorithm, not {name!r}")
    return parse_algorithm(Component(name, options))
