"""Pulls in permuted blocks, with the law of ``blocked_schedule``: round by round, or over a few segments."""

import numpy as np
from numba import njit

from adjbai.core.arrays import Floats, Ints
from adjbai.core.simulation.rounds import GOLDEN_GAMMA, add_rewards, split_mix
from adjbai.core.simulation.segments import hypergeometric


@njit(cache=True, nogil=True, error_model="numpy")
def _split(rng: np.random.Generator, counts: Ints, size: int) -> tuple[Ints, Ints]:
    """Each arm's pulls in the whole blocks, and in the leftover rounds."""
    rounds, dealt, spare = counts.sum(), counts.copy(), np.zeros(len(counts), np.int64)
    steps, start = rounds % size, int(rng.random() * rounds)
    arm, end = 0, counts[0]
    for step in range(steps):
        while (start + rounds * step) // steps >= end:
            arm += 1
            end += counts[arm]
        dealt[arm] -= 1
        spare[arm] += 1
    return dealt, spare


@njit(cache=True, nogil=True, error_model="numpy")
def _below(state: np.uint64, bound: int) -> tuple[np.uint64, np.uint64]:
    """The generator's next state, and an unbiased integer below ``bound`` by Lemire's method."""
    limit, low = np.uint64(bound), np.uint64(2**32 - 1)
    while True:
        state += GOLDEN_GAMMA
        scaled = (split_mix(state) >> np.uint64(32)) * limit
        if scaled & low >= limit or scaled & low >= np.uint64(2**32) % limit:
            return state, scaled >> np.uint64(32)


@njit(cache=True, nogil=True, error_model="numpy")
def blocked_round_sums(
    rng: np.random.Generator,
    counts: Ints,
    starts: Ints,
    base: Floats,
    loadings: Floats,
    profile: Floats,
    bernoulli: bool,
    size: int,
) -> Floats:
    """As ``round_sums``, in blocks of ``size`` rounds."""
    sums = np.zeros(counts.shape)
    deck, order = np.empty(len(profile), np.int32), np.empty(len(profile), np.int32)
    piles = np.empty(len(profile) // size + 1, np.int32)
    for trial in range(len(counts)):
        rounds = 0
        for part in _split(rng, counts[trial], size):
            for arm in range(len(part)):
                for _ in range(part[arm]):
                    deck[np.uint64(rounds)] = arm
                    rounds += 1
        blocks, state = rounds // size, split_mix(np.uint64(rng.random() * 2.0**53))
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
        played = profile[starts[trial] : starts[trial] + rounds]
        add_rewards(rng, order[:rounds], base, loadings, played, bernoulli, sums[trial])
    return sums


@njit(cache=True, nogil=True, error_model="numpy")
def _take(rng: np.random.Generator, urn: Ints, sample: int) -> Ints:
    """Removes a random sample from the urn, and returns its counts."""
    taken, total = np.zeros(len(urn), np.int64), urn.sum()
    for kind in range(len(urn)):
        taken[kind] = hypergeometric(rng, urn[kind], total, sample)
        total -= urn[kind]
        sample -= taken[kind]
        urn[kind] -= taken[kind]
    return taken


@njit(cache=True, nogil=True, error_model="numpy")
def _take_blocks(rng: np.random.Generator, dealt: Ints, cuts: Ints, urn: Ints, sample: int) -> Ints:
    """Each arm's pulls in a random sample of blocks. Those from ``cuts[i]`` to ``cuts[i + 1]`` are alike."""
    taken, pulls = _take(rng, urn, sample), np.zeros(len(dealt), np.int64)
    before, blocks = np.zeros(len(cuts), np.int64), cuts[-1]
    for kind in range(len(taken)):
        before[kind + 1] = before[kind] + taken[kind]
    end = counted = 0
    for arm in range(len(dealt)):
        end += dealt[arm]
        pulls[arm] = (
            end // blocks * sample + before[np.searchsorted(cuts, end % blocks, "right") - 1] - counted
        )
        counted += pulls[arm]
    return pulls


@njit(cache=True, nogil=True, error_model="numpy")
def blocked_segment_sums(
    rng: np.random.Generator,
    counts: Ints,
    starts: Ints,
    means: Floats,
    ends: Ints,
    bernoulli: bool,
    size: int,
) -> Floats:
    """As ``segment_sums``, in blocks of ``size`` rounds, at a cost that does not grow with T.

    The deal makes at most one kind of block per arm. A segment holds a sample of whole blocks, and parts of
    those that straddle its ends.
    """
    sums, arms = np.zeros(counts.shape), counts.shape[1]
    cuts, urn = np.empty(arms + 1, np.int64), np.empty(arms, np.int64)
    for trial in range(len(counts)):
        dealt, spare = _split(rng, counts[trial], size)
        blocks, clock = dealt.sum() // size, starts[trial]
        end, cuts[arms] = 0, blocks
        for arm in range(arms):
            cuts[arm] = end % max(blocks, 1)
            end += dealt[arm]
        cuts.sort()
        for kind in range(arms):
            urn[kind] = cuts[kind + 1] - cuts[kind]
        opened, stop = np.zeros(arms, np.int64), clock + counts[trial].sum()
        while clock < stop:
            segment = np.searchsorted(ends, clock, "right")
            room, unplayed = ends[segment] - clock, urn.sum()
            if not opened.sum() and unplayed and room >= size:
                pulls = _take_blocks(rng, dealt, cuts, urn, min(room // size, unplayed))
            else:
                if not opened.sum():
                    opened = _take_blocks(rng, dealt, cuts, urn, min(unplayed, 1)) if unplayed else spare
                pulls = _take(rng, opened, min(room, opened.sum()))
            for arm in range(arms):
                mean = means[segment, arm]
                sums[trial, arm] += rng.binomial(pulls[arm], mean) if bernoulli else pulls[arm] * mean
                clock += pulls[arm]
    return sums
