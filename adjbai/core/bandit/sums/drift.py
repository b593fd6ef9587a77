"""Picks the sampler for a phase's sums of means, or for its successes. It loads numba only under drift."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Floats
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase

_LARGEST_TABLE = 1 << 22  # rounds × arms; beyond the processor's cache a look-up is slower than a product


def drifting_sums(
    instance: Instance,
    phase: Phase,
    seeds: Callable[[], NDArray[np.uint64]],
    coins: np.random.Generator | None = None,
) -> Floats:
    """Each arm's sum of means over its rounds, in a random order that ``seeds`` fixes for each trial.

    With ``coins``, each pull is a toss whose chance is the mean, and the sums count the successes.
    """
    sequence, tossed = instance.sequence, coins is not None
    base, loadings = instance.base[phase.arms], instance.loadings[phase.arms]
    by_segment = instance.by_segment(len(phase.arms))
    if by_segment:
        means = base + sequence.profile @ loadings.T
        means = means.clip(0, 1) if tossed else means
        if len(means) == 1:
            return coins.binomial(phase.counts, means[0]).astype(float) if coins else phase.counts * means[0]

    from adjbai.core.bandit.sums.blocked import blocked_round_sums, blocked_segment_sums
    from adjbai.core.bandit.sums.rounds import round_sums
    from adjbai.core.bandit.sums.segments import segment_sums

    counts, starts = np.array(phase.counts, order="C"), np.array(phase.starts)
    if by_segment:
        table = seeds(), counts, starts, means, sequence.ends, coins
        return blocked_segment_sums(*table, phase.block) if phase.block else segment_sums(*table)
    profile = sequence.round_profile
    if loadings.shape[1] > 1 and len(profile) * len(loadings) <= min(counts.sum(), _LARGEST_TABLE):
        # There are more pulls than rounds × arms, so it is cheaper to multiply the two once, here.
        loadings, profile = np.empty((len(loadings), 0)), profile @ loadings.T
    rounds = seeds(), counts, starts, base, loadings, profile, tossed
    sums = blocked_round_sums(*rounds, phase.block) if phase.block else round_sums(*rounds)
    return sums if tossed else sums + counts * base
