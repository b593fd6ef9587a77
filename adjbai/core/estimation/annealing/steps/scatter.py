"""How normal or uniform numbers become the draws that ``SingleRounds`` turns into rewards."""

import math
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.compiled.jit import compiled

_MOST_CUTS = 3  # for an arm; each makes the tape longer
_SAMPLED_ROUNDS = 1024  # which show how an arm's mean varies
# Means that differ by less share a cut. The tape then still decides about 97% of a fair coin's variance.
_CLOSE_MEANS = 0.03
_DIGITS = 12  # beyond these, means differ only by rounding


class Scatter(NamedTuple):
    """A 0/1 or ± reward is the high one if its uniform number is below some level.

    An arm's *cuts* are such levels. The counts between them decide the sum of its rewards, or nearly so if
    the level changes with the round.
    """

    gaussian: bool
    bernoulli: bool
    noise: float
    widths: Ints  # (arms,): how many cuts each arm has; 1 under Gaussian noise
    cuts: Floats  # (arms, most cuts + 1), rising, and filled up with 1

    @classmethod
    def of(cls, instance: Instance) -> Self:
        noise = instance.noise
        chances = _sampled_means(instance) if noise.bernoulli else np.full((len(instance.base), 1), 0.5)
        levels = list(map(_cuts_for, chances))
        widths = np.array([len(one) for one in levels])
        cuts = np.ones((len(levels), max(widths.max(), 1) + 1))
        for row, one in zip(cuts, levels, strict=True):
            row[: len(one)] = one
        return cls(not noise.discrete, noise.bernoulli, float(noise.noise), widths, cuts)


@compiled
def as_draw(number: float, gaussian: bool, bernoulli: bool, noise: float) -> float:
    if gaussian:
        return noise * number
    return number if bernoulli else math.copysign(noise, 0.5 - number)


def _sampled_means(instance: Instance) -> Floats:
    """The means (arm, round) in evenly spaced rounds."""
    sequence = instance.sequence
    rounds = (np.arange(_SAMPLED_ROUNDS) + 0.5) / _SAMPLED_ROUNDS * sequence.budget
    profile = sequence.profile[sequence.ends.searchsorted(rounds, "right")]
    return (instance.base + profile @ instance.loadings.T).T.round(_DIGITS)


def _cuts_for(means: Floats) -> Floats:
    """All values of one arm's mean if they are few, and otherwise evenly spaced quantiles."""
    if len(np.unique(means)) > _MOST_CUTS:
        count = min(1 + int(np.ptp(means) / _CLOSE_MEANS), _MOST_CUTS)
        means = np.quantile(means, (np.arange(count) + 0.5) / count, method="inverted_cdf")
    return np.unique(means[(means > 0) & (means < 1)])
