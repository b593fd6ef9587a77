"""Shuffled pulls under a θ that changes every round.

A Fisher–Yates shuffle needs a bounded random integer and a random memory access per round. Here each round
takes an arm from a coarse table, four rounds to a random number, and then randomly chosen surplus rounds go
to the arms that fell short. No step tells one round from another, so every order with the right counts is
equally likely, however coarse the table is.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from adjbai.core.arrays import Floats, Ints

_BITS = 53  # in one of NumPy's uniform doubles
_SLOT_BITS = 13


@njit(cache=True, nogil=True, error_model="numpy")
def shuffle_into(rng: np.random.Generator, counts: Ints, order: NDArray[np.int32]) -> int:
    """Fills the start of ``order``, which needs three spare entries, with the arms. Returns how many."""
    rounds = counts.sum()
    if rounds == 0:
        return 0
    slots = 1
    while slots < min(rounds // 2, 1 << _SLOT_BITS) and slots < 128 * len(counts):
        slots *= 2
    table = np.empty(slots, np.int32)
    filled = dealt = 0
    for arm in range(len(counts)):
        dealt += counts[arm]
        end = (dealt * slots + rounds // 2) // rounds
        table[filled:end] = arm
        filled = end

    surplus = -counts
    mask = np.uint64(slots - 1)
    for first in range(0, rounds, 4):
        bits = np.uint64(rng.random() * 2.0**_BITS)
        for part in range(4):
            arm = table[(bits >> np.uint64(_SLOT_BITS * part)) & mask]
            order[np.uint64(first + part)] = arm
            surplus[np.uint32(arm)] += 1
    for spare in range(rounds, (rounds + 3) // 4 * 4):
        surplus[order[spare]] -= 1

    # Dividing by a whole bucket size and rejecting the overflow makes the round exactly uniform.
    bucket = np.uint64(2**_BITS // rounds)
    for arm in range(len(counts)):
        while surplus[arm] < 0:
            chosen = np.uint64(rng.random() * 2.0**_BITS) // bucket
            if chosen < np.uint64(rounds) and surplus[np.uint32(order[chosen])] > 0:
                surplus[order[chosen]] -= 1
                order[chosen] = arm
                surplus[arm] += 1
    return rounds


@njit(cache=True, nogil=True, error_model="numpy")
def add_rewards(
    rng: np.random.Generator,
    order: NDArray[np.int32],
    base: Floats,
    loadings: Floats,
    profile: Floats,
    bernoulli: bool,
    sums: Floats,
) -> None:
    """Adds each round's 0/1 draw to its arm's sum, or else the drift in its mean, without ``base``."""
    if profile.shape[1] == 1 and not bernoulli:
        levels, totals = profile.ravel(), np.zeros(len(sums))
        for clock in range(len(order)):
            totals[np.uint32(order[clock])] += levels[clock]
        for arm in range(len(sums)):
            sums[arm] += totals[arm] * loadings[arm, 0]
        return
    for clock in range(len(order)):
        played, drift = np.uint32(order[clock]), 0.0
        for axis in range(profile.shape[1]):
            drift += loadings[played, axis] * profile[clock, axis]
        sums[played] += (rng.random() < base[played] + drift) if bernoulli else drift


@njit(cache=True, nogil=True, error_model="numpy")
def round_sums(
    rng: np.random.Generator,
    counts: Ints,
    starts: Ints,
    base: Floats,
    loadings: Floats,
    profile: Floats,
    bernoulli: bool,
) -> Floats:
    """As ``segment_sums``, where arm k's mean in round t is ``base[k] + loadings[k] @ profile[t]``."""
    sums = np.zeros(counts.shape)
    order = np.empty(len(profile) + 3, np.int32)
    for trial in range(len(counts)):
        rounds = shuffle_into(rng, counts[trial], order)
        played = profile[starts[trial] : starts[trial] + rounds]
        add_rewards(rng, order[:rounds], base, loadings, played, bernoulli, sums[trial])
        if not bernoulli:
            for arm in range(len(base)):
                sums[trial, arm] += counts[trial, arm] * base[arm]
    return sums
