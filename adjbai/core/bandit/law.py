"""The law of a reward, given its mean. Every sampler and every estimator reads the noise from here.

A reward is made of a coin and a normal number Z:

    reward = low + jump·(1 if the coin shows heads, else 0) + deviation·Z.

Each kind of noise in ``LAWS`` is one choice of these parts. It has a coin or a normal part, but not both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.noise import Noise
from adjbai.core.errors import InfeasibleError


class Phase(NamedTuple):
    """One call of ``play``, in which trial i pulls ``arms[k]`` exactly ``counts[i, k]`` times."""

    counts: Ints  # (trials, arms played)
    arms: Ints  # rows of the arm set
    starts: Ints  # (trials,): the rounds that each trial has played before
    block: int = 0  # the size of the permuted blocks, or 0 for a uniformly random order


class Luck(Protocol):
    """The random parts of a phase's reward sums, each (trials, arms played).

    They may be drawn afresh, read from a tape, or drawn under a tilt.
    """

    def mean_sums(self, phase: Phase) -> Floats:
        """The sum of each arm's means, over the rounds that the random order gives to it."""

    def successes(self, phase: Phase) -> Floats:
        """The heads, when each pull tosses a coin whose chance is the arm's mean in that round."""

    def heads(self, phase: Phase, chance: float) -> Ints:
        """The heads, when each pull tosses a coin with this chance."""

    def normal_sums(self, phase: Phase) -> Floats:
        """The sum of one standard normal number for each pull."""


class RewardLaw(NamedTuple):
    """The parts of each arm's reward. It is a tuple of arrays and numbers, so compiled code can read it.

    The *means* that its methods take include the ``baseline``, and have the arms along their last axis.
    """

    deviations: Floats  # (K,), of the normal part
    jumps: Floats  # (K,), the distance between the coin's two values
    scales: Floats  # (K,), the σ of the paper's bounds, which is at least the standard deviation
    chance: float = 0.0  # of heads, unless the mean is that chance
    mean_is_chance: bool = False  # otherwise the noise has the mean 0, and is added to the arm's mean
    baseline: float = 0.0  # algorithms see each reward less this

    @classmethod
    def of(cls, noise: Noise, arm_scales: Floats) -> "RewardLaw":
        """``arm_scales`` has a factor for each arm, which multiplies the noise."""
        return LAWS[noise.noise_kind](noise.noise * np.array(arm_scales, float), float(noise.baseline))

    def of_arms(self, arms: Ints) -> Self:
        return self._replace(
            deviations=self.deviations[arms], jumps=self.jumps[arms], scales=self.scales[arms]
        )

    @property
    def has_coin(self) -> bool:
        """Whether a reward takes one of two values."""
        return bool(self.jumps.any())

    @property
    def is_normal(self) -> bool:
        return bool(self.deviations.any())

    def chances(self, means: Floats) -> Floats:
        """The chance of heads at each of these means."""
        return means.clip(0, 1) if self.mean_is_chance else np.full(means.shape, self.chance)

    def variances(self, means: Floats) -> Floats:
        """The variance of a reward at each of these means."""
        chances = self.chances(means)
        return self.deviations**2 + self.jumps**2 * chances * (1 - chances)

    def sums(self, luck: Luck, phase: Phase) -> Floats:
        """Each arm's sum of rewards in the phase, as the algorithm sees them."""
        if self.mean_is_chance:
            return luck.successes(phase) - self.baseline * phase.counts
        sums = luck.mean_sums(phase)
        if self.has_coin:
            excess = luck.heads(phase, self.chance) - self.chance * phase.counts
            return sums + self.jumps[phase.arms] * excess
        if self.is_normal:
            noise = luck.normal_sums(phase)
            noise *= self.deviations[phase.arms]
            return np.add(sums, noise, out=noise)
        return sums

    def draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """The numbers that ``single_reward`` takes: uniform ones for a coin, and otherwise normal ones."""
        return rng.random(shape) if self.has_coin else rng.standard_normal(shape)


def single_reward(law: RewardLaw, arm: Any, mean: Any, draw: Any) -> Any:
    """The reward of one pull. It works on whole arrays too, and numba can compile it."""
    if law.mean_is_chance:
        return 1.0 * (draw < mean) - law.baseline
    return mean + law.deviations[arm] * draw + law.jumps[arm] * ((draw < law.chance) - law.chance)


def gaussian(scales: Floats, baseline: float) -> RewardLaw:
    return RewardLaw(deviations=scales, jumps=np.zeros(len(scales)), scales=scales)


def rademacher(scales: Floats, baseline: float) -> RewardLaw:
    """The noise is +σ or −σ, by a fair coin."""
    return RewardLaw(deviations=np.zeros(len(scales)), jumps=2 * scales, scales=scales, chance=0.5)


def bernoulli(scales: Floats, baseline: float) -> RewardLaw:
    """The reward is 1 or 0, and its mean alone sets its variance."""
    if (scales != 1).any():
        raise InfeasibleError(
            "bernoulli rewards take their spread from their means; leave `noise_scales` out"
        )
    zeros, ones = np.zeros(len(scales)), np.ones(len(scales))
    return RewardLaw(deviations=zeros, jumps=ones, scales=ones, mean_is_chance=True, baseline=baseline)


LAWS: dict[str, Callable[[Floats, float], RewardLaw]] = {
    "gaussian": gaussian,
    "rademacher": rademacher,
    "bernoulli": bernoulli,
}
