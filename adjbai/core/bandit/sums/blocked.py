"""The reward sums of pulls in ``permuted_blocks``: round by round, or over a few segments."""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, State, blocks_from, child_seed, set_aside, uniform
from adjbai.core.bandit.sums.rounds import add_rewards
from adjbai.core.bandit.sums.segments import hypergeometric
from adjbai.core.compiled.jit import compiled


@compiled
def blocked_round_sums(
    seeds: Seeds,
    counts: Ints,
    starts: Ints,
    base: Floats,
    loadings: Floats,
    profile: Floats,
    tossed: bool,
    size: int,
) -> Floats:
    """Works like ``round_sums``, but plays the pulls in permuted blocks of ``size`` rounds."""
    sums, state = np.zeros(counts.shape), np.empty(1, np.uint64)
    for trial in range(len(counts)):
        state[0] = seeds[trial]
        order = blocks_from(uniform(state), uniform(state), counts[trial], size)
        played = profile[starts[trial] : starts[trial] + len(order)]
        add_rewards(child_seed(seeds[trial], 0), order, base, loadings, played, tossed, sums[trial])
    return sums


@compiled
def take(state: State, urn: Ints, sample: int) -> Ints:
    """Removes a random sample from the urn, and returns its counts."""
    taken, total = np.zeros(len(urn), np.int64), urn.sum()
    for kind in range(len(urn)):
        taken[kind] = hypergeometric(state, urn[kind], total, sample)
        total -= urn[kind]
        sample -= taken[kind]
        urn[kind] -= taken[kind]
    return taken


@compiled
def deal(state: State, counts: Ints, size: int, cuts: Ints, urn: Ints) -> tuple[Ints, Ints]:
    """Returns what ``set_aside`` does, and fills ``cuts`` and ``urn``, which describe the kinds of block.

    The blocks from ``cuts[i]`` to ``cuts[i + 1]`` hold the same pulls, and there are ``urn[i]`` of them.
    """
    dealt, spare = set_aside(uniform(state), counts, size)
    end, blocks = 0, dealt.sum() // size
    cuts[-1] = blocks
    for arm in range(len(counts)):
        cuts[arm] = end % max(blocks, 1)
        end += dealt[arm]
    cuts.sort()
    for kind in range(len(urn)):
        urn[kind] = cuts[kind + 1] - cuts[kind]
    return dealt, spare


@compiled
def pulls_in_blocks(dealt: Ints, cuts: Ints, taken: Ints) -> Ints:
    """Each arm's pulls in a sample that holds ``taken[i]`` blocks of kind i."""
    pulls, before, blocks = np.zeros(len(dealt), np.int64), np.zeros(len(cuts), np.int64), cuts[-1]
    for kind in range(len(taken)):
        before[kind + 1] = before[kind] + taken[kind]
    end = counted = 0
    for arm in range(len(dealt)):
        end += dealt[arm]
        pulls[arm] = (
            end // blocks * before[-1] + before[np.searchsorted(cuts, end % blocks, "right") - 1] - counted
        )
        counted += pulls[arm]
    return pulls


@compiled
def part_of_block(
    state: State, dealt: Ints, spare: Ints, cuts: Ints, urn: Ints, opened: Ints, room: int
) -> Ints:
    """Takes up to ``room`` pulls from the ``opened`` block. If that is empty, the next block is opened."""
    if not opened.sum():
        block = pulls_in_blocks(dealt, cuts, take(state, urn, 1)) if urn.sum() else spare
        for arm in range(len(opened)):
            opened[arm] = block[arm]
    return take(state, opened, min(room, opened.sum()))


@compiled
def blocked_segment_sums(
    seeds: Seeds,
    counts: Ints,
    starts: Ints,
    means: Floats,
    ends: Ints,
    coins: np.random.Generator | None,
    size: int,
) -> Floats:
    """Works like ``segment_sums``, but in permuted blocks of ``size`` rounds. Its cost does not grow with T.

    There are at most as many kinds of block as arms. A segment holds a random sample of whole blocks, and
    parts of the blocks that straddle its ends.
    """
    sums, arms = np.zeros(counts.shape), counts.shape[1]
    cuts, urn, state = np.empty(arms + 1, np.int64), np.empty(arms, np.int64), np.empty(1, np.uint64)
    for trial in range(len(counts)):
        state[0] = seeds[trial]
        dealt, spare = deal(state, counts[trial], size, cuts, urn)
        opened, clock, stop = np.zeros(arms, np.int64), starts[trial], starts[trial] + counts[trial].sum()
        while clock < stop:
            segment = np.searchsorted(ends, clock, "right")
            room, unplayed = ends[segment] - clock, urn.sum()
            if not opened.sum() and unplayed and room >= size:
                pulls = pulls_in_blocks(dealt, cuts, take(state, urn, min(room // size, unplayed)))
            else:
                pulls = part_of_block(state, dealt, spare, cuts, urn, opened, room)
            for arm in range(arms):
                mean = means[segment, arm]
                sums[trial, arm] += pulls[arm] * mean if coins is None else coins.binomial(pulls[arm], mean)
                clock += pulls[arm]
    return sums
