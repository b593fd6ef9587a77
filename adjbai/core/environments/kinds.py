"""The environment kinds. Each maps a setting to the sequences whose worst error is the cell's error."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.adversary.attack import Attack
from adjbai.core.environments.hard_pair import hard_pair as build_hard_pair
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.ranking import rank_arms, require_dimension
from adjbai.core.environments.sequence import ThetaSequence, single_rounds
from adjbai.core.environments.tight import tight_edge
from adjbai.core.environments.worst_drift.drift import Drift
from adjbai.core.environments.worst_drift.sequences import Opponent, largest_norm, worst_drifts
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
    # Gives the ``shares`` and ``weights`` of the algorithm, on which the hard pair depends.
    first_half: Callable[[], tuple[Floats, Floats | None]] | None = None
    # Gives how the algorithm plays, or None if it is adaptive. The worst drift depends on it.
    opponent: Callable[[], Opponent | None] | None = None
    # Gives what the adversary's search finds against the algorithm.
    attacks: Callable[[], tuple[Attack, ...]] | None = None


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
        direction = arm_set.arms[rival] - arm_set.arms[best]
    require_dimension(centre.base, arm_set, "mean")
    require_dimension(direction, arm_set, "direction")
    if mean is None:
        shape -= np.einsum("s,s", shape, lengths) / setting.budget
    drift = amplitude * direction / np.linalg.norm(direction)
    return (ThetaSequence(centre.base, drift[None], shape[:, None], lengths),)


def worst_drift(setting: Setting) -> Sequences:
    assert setting.opponent
    drifts = worst_drifts(setting.arm_set, setting.delta, setting.noise, setting.opponent())
    return tuple(one.sequence(setting.budget, largest_norm(setting.arm_set, setting.noise)) for one in drifts)


def hard_pair(setting: Setting) -> Sequences:
    assert setting.first_half
    return build_hard_pair(setting.arm_set, setting.budget, setting.delta, *setting.first_half()).sequences


def adversary(setting: Setting, *, seconds: Annotated[float, Field(gt=0, le=1e6)] = 60.0) -> Sequences:
    """What a search of about ``seconds`` finds, and `worst-drift`, the tight mean and the hard pair.

    The cell's error is the largest, so at no T is it below the error under one of those kinds.
    """
    assert setting.opponent and setting.attacks
    radius, opponent = largest_norm(setting.arm_set, setting.noise), setting.opponent()
    drifts = list(worst_drifts(setting.arm_set, setting.delta, setting.noise, opponent))
    others = list(stationary(setting))
    with suppress(InfeasibleError):
        others += hard_pair(setting)
    # The oracle is told one mean, and its worst drift has been compared with the tight mean already.
    if not (opponent and callable(opponent.design)):
        drifts += [Drift.of(one) for one in others if one.largest_norm <= radius]
    attacks = [*setting.attacks(), *(Attack.slow(drift, radius) for drift in drifts)]
    distinct = {attack.to_json(): attack for attack in attacks}
    return tuple(attack.sequence(setting.budget) for attack in distinct.values())


def custom(
    setting: Setting, *, theta: Numbers, means_of: list[str] | None = None, features: list[str] | None = None
) -> Sequences:
    """``means_of`` or ``features`` names the columns. A study's grid turns these into each arm set's θ."""
    if means_of:
        raise InfeasibleError("the columns of theta are the means of other arms than these")
    return (ThetaSequence.from_rows(theta, setting.budget),)


KINDS: dict[str, Callable[..., Sequences]] = {
    "stationary": stationary,
    "random": random,
    "switch": switch,
    "ramp": ramp,
    "sinusoid": sinusoid,
    "worst-drift": worst_drift,
    "hard-pair": hard_pair,
    "adversary": adversary,
    "custom": custom,
}
