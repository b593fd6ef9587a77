"""Shuffled pulls under a θ that changes every round.

A Fisher–Yates shuffle needs a bounded random integer and a random memory access per round. Here each round
takes an arm from a coarse table, four rounds to a random number, and then randomly chosen surplus rounds go
to the arms that fell short. Every step treats all rounds alike, so every order with the right counts is
equally likely, however coarse the table is.
"""

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.shuffling import GOLDEN_GAMMA, Seeds, child_seed, split_mix
from adjbai.core.compiled.jit import compiled

_LANES = 4  # separate running sums, so that two rounds of one arm do not wait for each other
_SLOT_BITS = 16  # each lane takes so many bits of a random number, to pick a slot of the table
_TOGETHER = 8  # so many trials take turns on one stretch of the profile
_CACHED_NUMBERS = 1 << 14  # a stretch of this size fits in the processor's cache
_LONGEST_SHARED = 1 << 20  # rounds; the orders of longer trials take too much memory


@compiled
def shuffle_into(state: np.uint64, counts: Ints, order: NDArray[np.int32]) -> int:
    """Fills the start of ``order``, which needs three spare entries, with the arms. Returns how many."""
    rounds, arms = counts.sum(), len(counts)
    if rounds == 0:
        return 0
    slots = 1
    while slots < min(rounds // 2, 1 << _SLOT_BITS) and slots**2 < 4 * arms * rounds:
        slots *= 2
    table = np.empty(slots, np.int32)
    filled = dealt = 0
    for arm in range(arms):
        dealt += counts[arm]
        begin, filled = filled, (dealt * slots + (rounds - 1) // 2) // rounds
        table[begin:filled] = arm

    mask = np.uint64(slots - 1)
    seen, words = np.zeros(arms * _LANES, np.int32), (rounds + _LANES - 1) // _LANES
    for word in range(words):
        state += GOLDEN_GAMMA
        bits = split_mix(state)
        for lane in range(_LANES):
            arm = table[(bits >> np.uint64(_SLOT_BITS * lane)) & mask]
            order[np.uint64(word * _LANES + lane)] = arm
            seen[np.uint64(arm * _LANES + lane)] += 1
    surplus = -counts
    for entry in range(len(seen)):
        surplus[entry // _LANES] += seen[entry]
    for spare in range(rounds, words * _LANES):
        surplus[order[spare]] -= 1

    # Lemire's method: scale 32 bits to the rounds, and reject the few values that would bias the result.
    biased = np.uint64(2**32 % rounds)
    for arm in range(arms):
        missing = -surplus[arm]
        while missing > 0:
            state += GOLDEN_GAMMA
            scaled = (split_mix(state) >> np.uint64(32)) * np.uint64(rounds)
            chosen = scaled >> np.uint64(32)
            holder = np.uint32(order[chosen])
            # Arithmetic in place of a branch, which the processor could not predict.
            taken = (surplus[holder] > 0) & (scaled & np.uint64(2**32 - 1) >= biased)
            surplus[holder] -= taken
            order[chosen] += taken * (arm - np.int64(holder))
            missing -= taken
    return rounds


@compiled
def add_rewards(
    state: np.uint64,
    order: NDArray[np.int32],
    base: Floats,
    loadings: Floats,
    profile: Floats,
    tossed: bool,
    sums: Floats,
) -> None:
    """Adds each round's 0/1 draw to its arm's sum, or else the drift in its mean, without ``base``.

    If ``loadings`` has no columns and ``profile`` has, then ``profile[t, k]`` is arm k's drift itself.
    """
    arms, width, levels = len(sums), profile.shape[1], profile.ravel()
    tabulated = width != loadings.shape[1]
    totals = np.zeros(arms * _LANES)
    if tossed or not (tabulated or width == 1):
        for clock in range(len(order)):
            played = np.uint32(order[clock])
            reward = profile[clock, played] if tabulated else 0.0
            for axis in range(loadings.shape[1]):
                reward += loadings[played, axis] * profile[clock, axis]
            if tossed:
                state += GOLDEN_GAMMA
                uniform = np.int64(split_mix(state) >> np.uint64(11)) * 2.0**-53
                reward = 1.0 * (uniform < base[played] + reward)
            totals[np.uint64(played * _LANES + clock % _LANES)] += reward
    else:
        # One look-up a round. With a single direction, the arm's loading multiplies its total afterwards.
        whole = len(order) // _LANES
        for word in range(whole):
            for lane in range(_LANES):
                clock = word * _LANES + lane
                arm = order[np.uint64(clock)]
                totals[np.uint64(arm * _LANES + lane)] += levels[np.uint64(clock * width + arm * tabulated)]
        for clock in range(whole * _LANES, len(order)):
            totals[order[clock] * _LANES] += levels[clock * width + order[clock] * tabulated]
    for entry in range(len(totals)):
        scale = loadings[entry // _LANES, 0] if width == 1 and not (tabulated or tossed) else 1.0
        sums[entry // _LANES] += scale * totals[entry]


@compiled
def round_sums(
    seeds: Seeds,
    counts: Ints,
    starts: Ints,
    base: Floats,
    loadings: Floats,
    profile: Floats,
    tossed: bool,
) -> Floats:
    """The sums of ``add_rewards`` when row i of ``counts`` is shuffled and played from ``starts[i]``.

    Arm k's mean in round t is ``base[k] + loadings[k] @ profile[t]``.
    """
    sums = np.zeros(counts.shape)
    # Several trials play each stretch of a large profile in turn, while it is in the processor's cache.
    together = _TOGETHER if profile.size > _CACHED_NUMBERS and len(profile) <= _LONGEST_SHARED else 1
    stretch = max(_CACHED_NUMBERS // profile.shape[1], 32 * len(base)) if together > 1 else len(profile)
    orders, rounds = np.empty((together, len(profile) + 3), np.int32), np.zeros(together, np.int64)
    for first in range(0, len(counts), together):
        trials, longest = min(together, len(counts) - first), 0
        for one in range(trials):
            rounds[one] = shuffle_into(seeds[first + one], counts[first + one], orders[one])
            longest = max(longest, rounds[one])
        for begin in range(0, longest, stretch):
            for one in range(trials):
                order = orders[one, begin : min(begin + stretch, rounds[one])]
                played = profile[starts[first + one] + begin :]
                tosses = child_seed(seeds[first + one], begin)
                add_rewards(tosses, order, base, loadings, played, tossed, sums[first + one])
    return sums
