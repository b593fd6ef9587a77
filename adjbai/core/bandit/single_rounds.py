"""The rewards of single pulls, as a function of the arm, the round and one random number."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.noise import Noise


class SingleRounds(NamedTuple):
    """In trial i and segment s, arm k has the mean ``base[i, k] + loadings[k] @ profile[s]``.

    A reward is the mean plus a draw. A Bernoulli reward is 1 if the draw is below the mean and 0 otherwise,
    and then ``baseline`` is subtracted.
    """

    base: Floats  # (trials, K)
    loadings: Floats  # (K, R)
    profile: Floats  # (S, R)
    ends: Ints  # (S,), the number of rounds up to the end of each segment
    bernoulli: bool = False
    baseline: float = 0.0

    def rewards(self, arms: Ints, rounds: Ints, draws: Floats) -> Floats:
        """The reward in each trial i, which pulls ``arms[i]`` in round ``rounds[i]``."""
        means = self.base[np.arange(len(arms)), arms]
        if self.loadings.size:
            means += np.vecdot(self.loadings[arms], self.profile[self.ends.searchsorted(rounds, "right")])
        return (draws < means).astype(float) - self.baseline if self.bernoulli else means + draws


def noise_draws(noise: Noise, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """The draws that ``SingleRounds`` turns into rewards with this kind of noise."""
    if noise.bernoulli:
        return rng.random(shape)
    if noise.noise_kind == "rademacher":
        return np.copysign(noise.noise, rng.random(shape) - 0.5)
    draws = rng.standard_normal(shape)
    draws *= noise.noise
    return draws
