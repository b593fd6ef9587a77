"""The reward sums of pulls in ``permuted_blocks``: round by round, or over a few segments."""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.jit import compiled
from adjbai.core.shuffling import permuted_blocks, set_aside
from adjbai.core.simulation.rounds import add_rewards
from adjbai.core.simulation.segments import hypergeometric


@compiled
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
    for trial in range(len(counts)):
        order = permuted_blocks(rng, counts[trial], size)
        played = profile[starts[trial] : starts[trial] + len(order)]
        add_rewards(rng, order, base, loadings, played, bernoulli, sums[trial])
    return sums


@compiled
def _take(rng: np.random.Generator, urn: Ints, sample: int) -> Ints:
    """Removes a random sample from the urn, and returns its counts."""
    taken, total = np.zeros(len(urn), np.int64), urn.sum()
    for kind in range(len(urn)):
        taken[kind] = hypergeometric(rng, urn[kind], total, sample)
        total -= urn[kind]
        sample -= taken[kind]
        urn[kind] -= taken[kind]
    return taken


@compiled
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


@compiled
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
        dealt, spare = set_aside(rng, counts[trial], size)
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
