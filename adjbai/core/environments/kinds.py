"""The environment kinds. Each maps a setting to the sequences whose worst error is the cell's error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.ranking import rank_arms, require_dimension
from adjbai.core.environments.sequence import ThetaSequence, single_rounds
from adjbai.core.environments.tight import tight_edge
from adjbai.core.errors import InfeasibleError
from adjbai.core.options import Numbers, Positive, Vector

Amplitude = Annotated[float, Field(ge=0)]
Sequences = tuple[ThetaSequence, ...]


@dataclass(frozen=True)
class Setting:
    arm_set: ArmSet
    budget: int
    delta: float  # NaN where θ is used as given
    noise: Noise


def stationary(setting: Setting, *, mean: Vector | None = None) -> Sequences:
    theta = setting.delta * tight_edge(setting.arm_set).mean if mean is None else mean
    return (ThetaSequence.constant(theta, setting.budget),)


def random(setting: Setting, *, seed: Annotated[int, Field(ge=0)] = 0) -> Sequences:
    """A constant θ, drawn uniformly from the unit sphere."""
    # A random family draws from the seed's own stream. That would make θ its first arm.
    rng = np.random.default_rng(seed).spawn(1)[0]
    theta = rng.standard_normal(setting.arm_set.arms.shape[1])
    return stationary(setting, mean=theta / np.linalg.norm(theta))


def switch(
    setting: Setting,
    *,
    amplitude: Amplitude = 0.5,
    at: Annotated[float, Field(gt=0, lt=1)] = 0.5,
    mean: Vector | None = None,
    direction: Vector | None = None,
) -> Sequences:
    """The drift is +``amplitude`` for the share ``at`` of the rounds, and then −``amplitude``."""
    first = round(at * setting.budget)
    if not 0 < first < setting.budget:
        raise InfeasibleError(f"a switch at {at:g} of T = {setting.budget} leaves one side with no round")
    lengths = np.array([first, setting.budget - first])
    return _drifting(setting, np.array([1.0, -1.0]), lengths, amplitude, mean, direction)


def ramp(
    setting: Setting,
    *,
    amplitude: Amplitude = 0.5,
    mean: Vector | None = None,
    direction: Vector | None = None,
) -> Sequences:
    """The drift falls in a straight line from +``amplitude`` to −``amplitude``."""
    lengths = single_rounds(setting.budget)
    return _drifting(setting, np.linspace(1, -1, setting.budget), lengths, amplitude, mean, direction)


def sinusoid(
    setting: Setting,
    *,
    amplitude: Amplitude = 0.5,
    cycles: Positive | None = None,
    period: Positive | None = None,
    mean: Vector | None = None,
    direction: Vector | None = None,
) -> Sequences:
    """The drift is ``amplitude``·sin(2πt/period) for t = 0, …, T − 1. The default is one cycle."""
    lengths = single_rounds(setting.budget)
    wave = np.arange(setting.budget, dtype=float)
    wave *= 2 * np.pi / (period or setting.budget / (cycles or 1))
    return _drifting(setting, np.sin(wave, out=wave), lengths, amplitude, mean, direction)


def _drifting(
    setting: Setting,
    shape: Floats,
    lengths: Ints,
    amplitude: float,
    mean: Floats | None,
    direction: Floats | None,
) -> Sequences:
    arm_set = setting.arm_set
    (centre,) = stationary(setting, mean=mean)
    if direction is None:
        best, rival, _ = tight_edge(arm_set) if mean is None else rank_arms(arm_set, centre)
        direction = arm_set.candidates[rival] - arm_set.candidates[best]
    require_dimension(centre.base, arm_set, "mean")
    require_dimension(direction, arm_set, "direction")
    if mean is None:
        shape -= np.einsum("s,s", shape, lengths) / setting.budget
    drift = amplitude * direction / np.linalg.norm(direction)
    return (ThetaSequence(centre.base, drift[None], shape[:, None], lengths),)


def custom(
    setting: Setting, *, theta: Numbers, means_of: list[str] | None = None, features: list[str] | None = None
) -> Sequences:
    """``means_of`` or ``features`` names the columns. A study's grid turns these into each arm set's θ."""
    if means_of:
        raise InfeasibleError("the columns of theta are the means of other arms than these")
    return (ThetaSequence.from_rows(theta, setting.budget),)


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True)
class SearchOptions:
    seconds: Annotated[float, Field(gt=0, le=1e6)] = 60.0


# The options of the kinds that depend on the algorithm. ``core.adversary.tailored`` builds their sequences.
TAILORED_KINDS: dict[str, type] = {
    "worst-drift": NoOptions,
    "hard-pair": NoOptions,
    "adversary": SearchOptions,
}

KINDS: dict[str, Callable[..., Any]] = {
    "stationary": stationary,
    "random": random,
    "switch": switch,
    "ramp": ramp,
    "sinusoid": sinusoid,
    **TAILORED_KINDS,
    "custom": custom,
}
