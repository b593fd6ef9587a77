"""The drifts of ``worst-drift`` for each kind of algorithm and noise."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.worst_drift.drift import Drift
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.bandit.law import RewardLaw
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.ranking import rank_arms
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.environments.tight import tight_edge
from adjbai.core.errors import InfeasibleError

_LEAST_NOISE = 0.01  # in units of Δ; it keeps the rate finite where no order of play can cause an error

DesignForMean = Callable[[ArmSet, Floats], Floats]


class Opponent(NamedTuple):
    """How a non-adaptive algorithm plays, whatever T is."""

    design: Floats | DesignForMean  # its unrounded weights, or how the oracle finds them
    independent: bool = False  # whether the estimate suffers from drawing each round's arm independently
    unevenness: float = 1.0  # the share that its order keeps of the variance which drift adds under a shuffle
    weighted: bool = True  # whether it allows for the arms' noise scales


def worst_drifts(arm_set: ArmSet, delta: float, noise: Noise, opponent: Opponent | None) -> tuple[Drift, ...]:
    """One or two drifts against an ``opponent``, and five against an adaptive algorithm (None).

    Two of the five are Adjacent-BAI's worst drift, with its segments in both orders. Two more have a segment
    in which the best arm looks worst, first or last. In the fifth, the first segment favours the closest
    rival.
    """
    radius = largest_norm(arm_set, noise)
    design, independent, unevenness, weighted = opponent or Opponent(arm_set.design("adjacent").weights)
    hashable = design if callable(design) else design.tobytes()
    found = _searched(arm_set, delta, noise, hashable, independent, unevenness, weighted)
    if opponent:
        return found
    worst = found[0]
    mean = delta * tight_edge(arm_set).mean
    mean = mean if mean @ mean < radius**2 else worst.mean
    best, rival, _ = rank_arms(arm_set, ThetaSequence.constant(mean, 1))
    reversal = Drift.chord(mean, -mean, radius)  # −θ̄ reverses the ranking of the arms
    rival_ahead = Drift.chord(mean, arm_set.candidates[rival] - arm_set.candidates[best], radius)
    return worst, worst.swapped(), reversal, reversal.swapped(), rival_ahead


def largest_norm(arm_set: ArmSet, noise: Noise) -> float:
    """The bound on ‖θ_t‖. It is 1, or less where success probabilities would otherwise leave [0, 1]."""
    if noise.link == "logistic" or not RewardLaw.of(noise, arm_set.noise_scales).mean_is_chance:
        return 1.0
    levels = noise.baseline + noise.offsets_for(len(arm_set))
    if (room := min(levels.min(), 1 - levels.max())) <= 0:
        offsets = " with these offsets" * (not noise.is_linear)
        raise InfeasibleError(
            f"a baseline of {noise.baseline:g}{offsets} leaves the success probabilities no room to drift "
            "both ways; use one between 0 and 1"
        )
    return min(1.0, float(room / np.linalg.norm(arm_set.arms, axis=1).max()))


@lru_cache(maxsize=1024)  # a study goes through all rows of an arm set before it moves to the next T
def _searched(
    arm_set: ArmSet,
    delta: float,
    noise: Noise,
    design: bytes | DesignForMean,
    independent: bool,
    unevenness: float,
    weighted: bool,
) -> tuple[Drift, ...]:
    # The compiled search loads here, so that a study without this kind never waits for it.
    from adjbai.core.adversary.worst_drift.race import Randomness
    from adjbai.core.adversary.worst_drift.search import Search

    law = RewardLaw.of(noise.linearised(), arm_set.noise_scales)
    law = law._replace(deviations=law.deviations.clip(min=_LEAST_NOISE * delta))
    randomness = Randomness(law, not independent, float(unevenness))
    search = Search(
        arm_set if weighted else arm_set.unweighted, delta, largest_norm(arm_set, noise), randomness
    )
    if callable(design):
        return (search.against_oracle(design),)
    return search.against_design(np.frombuffer(design))
