"""Shuffled pulls over a few constant segments, at a cost that does not grow with T.

Only the number of each arm's pulls in each segment matters, and that table is multivariate hypergeometric.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, State, uniform
from adjbai.core.compiled.jit import compiled

# The hat of Stadlober's ratio-of-uniforms method has width 2√(2/e)·√(variance + ½) + 3 − 2√(3/e).
_HAT_SLOPE = 2 * math.sqrt(2 / math.e)
_HAT_OFFSET = 3 - 2 * math.sqrt(3 / math.e)


@compiled
def hypergeometric(state: State, good: int, total: int, sample: int) -> int:
    """How many of ``good`` marked items fall in a random ``sample`` of ``total``.

    Ratio of uniforms (Stadlober 1990). Bounds on the log-probability settle nearly every proposal, which
    saves the eight log-factorials of the exact test.
    """
    least, most = max(0, sample + good - total), min(good, sample)
    if least == most:
        return least
    share = good / total
    centre = sample * share + 0.5
    variance = sample * share * (1 - share) * (total - sample) / (total - 1)
    width = _HAT_SLOPE * math.sqrt(variance + 0.5) + _HAT_OFFSET
    mode = int((sample + 1.0) * (good + 1.0) / (total + 2.0))
    while True:
        height = 1.0 - uniform(state)
        proposal = centre + width * (uniform(state) - 0.5) / height
        if proposal < least or proposal >= most + 1:
            continue
        drawn = int(proposal)
        # The 2 × 2 table at the mode. Each step away from it raises a and d by one and lowers b and c.
        a, b, c, d = mode, good - mode, sample - mode, total - good - sample + mode
        steps = float(drawn - mode)
        if steps == 0:
            return drawn
        if steps < 0:
            a, b, c, d, steps = b, a, d, c, -steps
        rising, falling = (a + 1.0) * (d + 1.0), float(b) * c
        reach = steps / (min(a, b, c, d) + 0.5)
        level = 2 * math.log(height)
        if reach < 0.9:
            bend = 0.5 * steps * (steps - 1) * ((a + d + 2.0) / rising + (b + c) / falling)
            if level <= steps * (1 - rising / falling) - bend / (1 - reach):
                return drawn
            if level > steps * (falling / rising - 1) - bend / (1 + reach):
                continue
        exact = 0.0
        for size, change in ((a, steps), (b, -steps), (c, -steps), (d, steps)):
            exact += math.lgamma(size + 1.0) - math.lgamma(size + change + 1.0)
        if level <= exact:
            return drawn


@compiled
def segment_sums(
    seeds: Seeds,
    counts: Ints,
    starts: Ints,
    means: Floats,
    ends: Ints,
    coins: np.random.Generator | None,
) -> Floats:
    """Each arm's sum of mean rewards, or of 0/1 draws, when row i of ``counts`` is played from ``starts[i]``.

    ``means`` is (segment, arm). ``coins`` makes the 0/1 draws. With None, numba need not compile those.
    """
    sums = np.zeros(counts.shape)
    left, state = np.empty(counts.shape[1], np.int64), np.empty(1, np.uint64)
    for trial in range(len(counts)):
        state[0], unplayed = seeds[trial], 0
        for arm in range(len(left)):
            left[arm] = counts[trial, arm]
            unplayed += left[arm]
        clock = starts[trial]
        segment = np.searchsorted(ends, clock, side="right")
        while unplayed:
            room = min(ends[segment] - clock, unplayed)
            undealt = unplayed
            clock += room
            unplayed -= room
            for arm in range(len(left)):
                if left[arm] == 0:
                    continue
                pulls = left[arm] if room == undealt else hypergeometric(state, left[arm], undealt, room)
                undealt -= left[arm]
                left[arm] -= pulls
                room -= pulls
                mean = means[segment, arm]
                sums[trial, arm] += pulls * mean if coins is None else coins.binomial(pulls, mean)
            segment += 1
    return sums
