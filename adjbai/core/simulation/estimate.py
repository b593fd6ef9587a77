"""One error probability, computed in the calling process."""

import math
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.algorithms.catalogue import parse_algorithm
from adjbai.core.arm_set import Arms, as_arm_set
from adjbai.core.arrays import as_budget, as_finite, as_whole
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import plain
from adjbai.core.options import validated
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.progress import Trials
from adjbai.core.simulation.simulation import Simulation
from adjbai.core.simulation.tally import Estimate

AlgorithmLike = str | Mapping[str, Any] | type[Algorithm]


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
) -> Estimate:
    """The probability that ``algorithm`` recommends an arm other than the best one in hindsight.

    ``X`` has a row per arm; pass an ``ArmSet`` to share its hull and designs between calls. ``theta`` is (d,)
    for a constant parameter, (T, d) for a row per round, or (S, d) with ``T`` given for S equal segments.
    ``algorithm`` is a name, ``{"name": ..., option: ...}`` or a subclass of ``Algorithm``.

    Sampling stops once the 95% interval's half-width is ``precision`` times the estimate, or at
    ``max_trials``; the result's ``precision`` says what was reached. ``trials=N`` runs exactly N.
    """
    theta = as_finite(theta, "theta")
    if T is None and theta.ndim != 2:
        raise InputError("give T, or a theta with one row per round")
    stop = {"method": method, "precision": precision, "max": max_trials, "count": trials}
    target = validated(Trials, plain(stop))
    keys = {"theta": theta, **plain({"noise": noise, "noise_kind": noise_kind})}
    cell = Cell(
        arm_set=as_arm_set(X),
        budget=as_budget(len(theta) if T is None else T),
        delta=math.nan,
        algorithm=as_algorithm(algorithm),
        environment=Environment.parse(Component("custom", keys)),
        seed=as_whole(seed, "seed", least=0),
        method=target.method,
    )
    return Simulation(cell).finish(target).estimate


def as_algorithm(algorithm: AlgorithmLike) -> Component:
    options = plain(dict(algorithm)) if isinstance(algorithm, Mapping) else {"name": algorithm}
    name = options.pop("name", None)
    if isinstance(name, type):
        return parse_algorithm(Component(name.__qualname__, options, target=name))
    if not isinstance(name, str):
        raise InputError(f"an algorithm needs a name or a subclass of adjbai.Algorithm, not {name!r}")
    return parse_algorithm(Component(name, options))
