"""The levels at which a coin's uniform number is compared with its chance."""

from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance

_MOST_CUTS = 3  # for an arm; each makes the tape longer
_SAMPLED_ROUNDS = 1024  # which show how an arm's mean varies
# Means that differ by less share a cut. The tape then still decides about 97% of a fair coin's variance.
_CLOSE_MEANS = 0.03
_DIGITS = 12  # beyond these, means differ only by rounding


class Cuts(NamedTuple):
    """A coin shows heads if its uniform number is below its chance, and an arm's *cuts* are such chances.

    If we know how many uniform numbers fall between each two cuts, we know the number of heads. Where the
    chance changes in every round, we know it nearly.
    """

    counts: Ints  # (arms,): how many cuts each arm has, which is 1 if there is no coin
    levels: Floats  # (arms, most cuts + 1), rising, and filled up with 1

    @classmethod
    def of(cls, instance: Instance) -> Self:
        means = _sampled_means(instance)
        chances = instance.law.chances(means) if instance.law.has_coin else np.full(means.shape, 0.5)
        by_arm = list(map(_cuts_for, chances))
        counts = np.array([len(one) for one in by_arm])
        levels = np.ones((len(by_arm), max(counts.max(), 1) + 1))
        for row, one in zip(levels, by_arm, strict=True):
            row[: len(one)] = one
        return cls(counts, levels)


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
