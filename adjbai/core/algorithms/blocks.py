"""Permuted blocks: an order of pulls in which every stretch of rounds holds nearly the design's shares."""

import numpy as np

from adjbai.core.arrays import Ints

_UNEVENNESS = 0.02  # the variance of a block's composition, as a share of what a full shuffle gives it


def block_size(counts: Ints, least: int = 2) -> int:
    """The smallest size, from ``least`` up, at which the blocks of this allocation differ little."""
    rounds = int(counts.sum())
    pulls, arms = np.unique(counts[counts > 0], return_counts=True)
    shares = pulls / rounds
    allowed = _UNEVENNESS * arms @ (shares * (1 - shares))
    for size in range(max(least, int(0.9 / shares[-1])), rounds):
        # An arm's pulls in a block are size·share, rounded up with this probability and otherwise down.
        up = pulls * size % rounds / rounds
        if arms @ (up * (1 - up)) <= allowed * size:
            return size
    return rounds


def blocked_schedule(counts: Ints, rng: np.random.Generator, size: int | None = None) -> Ints:
    """The arm of each round. Arm k is played ``counts[k]`` times, with probability n_k/T in every round.

    The pulls lie sorted by arm, like a deck of cards. Those that fill no whole block are taken out at even
    steps from a random start, so each is as likely as any other, and are played last. The rest are dealt
    round the blocks; the blocks are put in random order and each is shuffled.
    """
    deck = np.repeat(np.arange(len(counts)), counts)
    rounds, size = len(deck), size or block_size(counts)
    spare = rounds % size
    taken = (rng.integers(rounds) + rounds * np.arange(spare)) // max(spare, 1)
    blocks = rng.permutation(np.delete(deck, taken).reshape(size, rounds // size).T)
    return np.concatenate([rng.permuted(blocks, axis=1, out=blocks).ravel(), rng.permutation(deck[taken])])
