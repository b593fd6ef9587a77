"""Compiled random orders of pulls, which the samplers and the schedules of real experiments share."""

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Ints
from adjbai.core.compiled.jit import compiled

Seeds = NDArray[np.uint64]
State = NDArray[np.uint64]  # of a SplitMix64 generator: one number, which ``uniform`` changes in place

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, from SplitMix64


@compiled
def split_mix(state: np.uint64) -> np.uint64:
    """The output of SplitMix64 (Steele, Lea and Flood 2014), whose state steps by ``GOLDEN_GAMMA``.

    Numba inlines it. A call to NumPy's generator would cost more than simulating the round that needs it.
    """
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled
def uniform(state: State) -> float:
    """The generator's next number in [0, 1). Unlike NumPy's generators, it costs nothing to seed."""
    state[0] += GOLDEN_GAMMA
    return np.int64(split_mix(state[0]) >> np.uint64(11)) * 2.0**-53


@compiled
def child_seed(seed: np.uint64, key: int) -> np.uint64:
    """A seed for one part of the work that ``seed`` is for. Different keys give independent numbers."""
    return split_mix(seed ^ split_mix(np.uint64(key) * GOLDEN_GAMMA + GOLDEN_GAMMA))


@compiled
def _below(state: np.uint64, bound: int) -> tuple[np.uint64, np.uint64]:
    """The generator's next state, and an unbiased integer below ``bound`` by Lemire's method."""
    limit, low = np.uint64(bound), np.uint64(2**32 - 1)
    while True:
        state += GOLDEN_GAMMA
        scaled = (split_mix(state) >> np.uint64(32)) * limit
        if scaled & low >= limit or scaled & low >= np.uint64(2**32) % limit:
            return state, scaled >> np.uint64(32)


@compiled
def set_aside(offset: float, counts: Ints, size: int) -> tuple[Ints, Ints]:
    """Each arm's pulls in the whole blocks of this size, and in the rounds that are left over.

    The pulls lie sorted by arm, like a deck of cards. Those that fill no whole block are taken out at even
    steps from the uniform ``offset``, so each pull is as likely to be taken as any other.
    """
    rounds, dealt, spare = counts.sum(), counts.copy(), np.zeros(len(counts), np.int64)
    steps, start = rounds % size, int(offset * rounds)
    arm, end = 0, counts[0]
    for step in range(steps):
        while (start + rounds * step) // steps >= end:
            arm += 1
            end += counts[arm]
        dealt[arm] -= 1
        spare[arm] += 1
    return dealt, spare


def permuted_blocks(rng: np.random.Generator, counts: Ints, size: int) -> NDArray[np.int32]:
    """The arm of each round. Arm k is played ``counts[k]`` times, with chance n_k/T in every round."""
    return blocks_from(rng.random(), rng.random(), counts, size)


@compiled
def blocks_from(offset: float, seed: float, counts: Ints, size: int) -> NDArray[np.int32]:
    """The order of ``permuted_blocks`` that two uniform numbers stand for.

    The sorted pulls are dealt to the blocks in turn, like cards to players. The blocks are put in random
    order, and each is shuffled. The pulls that were set aside come last, shuffled too.
    """
    deck, rounds = np.empty(counts.sum(), np.int32), 0
    for part in set_aside(offset, counts, size):
        for arm in range(len(part)):
            deck[rounds : rounds + part[arm]] = arm
            rounds += part[arm]
    blocks, state = rounds // size, split_mix(np.uint64(seed * 2.0**53))
    piles, order = np.empty(blocks, np.int32), np.empty(rounds, np.int32)
    # Both loops are Fisher–Yates shuffles that fill their array as they go.
    for block in range(blocks):
        state, other = _below(state, block + 1)
        piles[block] = piles[other]
        piles[other] = block
    for block in range(blocks + 1):
        first = block * size
        top, stride = (np.int64(piles[block]), blocks) if block < blocks else (first, 1)
        for card in range(min(size, rounds - first)):
            state, other = _below(state, card + 1)
            order[np.uint64(first + card)] = order[np.uint64(first) + other]
            order[np.uint64(first) + other] = deck[np.uint64(top + card * stride)]
    return order
