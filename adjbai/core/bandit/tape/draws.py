"""The random draws of a phase, read from tapes of normal numbers.

A trial reads its row in steps, and a step has a slot for each arm. A trial moves on only in steps in which it
draws something. So what it reads never depends on the calls that other trials of the batch make.
"""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, child_seed
from adjbai.core.bandit.sums.blocked import deal, part_of_block, pulls_in_blocks
from adjbai.core.bandit.tape.quantiles import binomial_at, hypergeometric_at
from adjbai.core.bandit.tape.seeded import normal_of
from adjbai.core.compiled.jit import compiled, inlined


class Reader(NamedTuple):
    """The tapes of a batch, and how far each trial has read its own."""

    normals: Floats  # (trials, length)
    used: Bools  # (trials, length): which numbers have been read
    seeds: Seeds  # (trials,): they give the numbers beyond the length
    cursors: Ints  # (trials,): where the next step begins
    log_weights: Floats  # (trials,): the sum of the weights that make the discrete draws exact
    slots: Ints  # each column's place within a step
    step: int  # the length of a step
    weighs: bool  # whether to compute those weights, which takes far longer than the draws


@compiled
def read(normals: Floats, used: Bools, seeds: Seeds, trial: int, place: int) -> float:
    if place >= normals.shape[1]:
        return normal_of(child_seed(seeds[trial], place))
    used[trial, place] = True
    return normals[trial, place]


@compiled
def gaussian_sums(tape: Reader, counts: Ints) -> Floats:
    """The sums of ``counts`` standard normal numbers."""
    normals, used, seeds, cursors, _, slots, step, _ = tape
    sums = np.zeros(counts.shape)
    for trial in range(len(counts)):
        start = cursors[trial]
        for arm in range(len(slots)):
            if counts[trial, arm]:
                normal = read(normals, used, seeds, trial, start + slots[arm])
                sums[trial, arm] = math.sqrt(counts[trial, arm]) * normal
                cursors[trial] = start + step
    return sums


def binomial(tape: Reader, trial: int, arm: int, tosses: int, chance: float) -> int:
    """The successes that one slot of the trial's present step stands for."""
    if chance >= 1:
        return tosses
    if not (tosses and chance > 0):
        return 0
    normal = read(tape.normals, tape.used, tape.seeds, trial, tape.cursors[trial] + tape.slots[arm])
    successes, log_weight = binomial_at(normal, tosses, chance, tape.weighs)
    tape.log_weights[trial] += log_weight
    return successes


# Counting references to the tape's arrays would take three times as long as the draw.
inlined(binomial, allocates=False)


@compiled
def binomials(tape: Reader, counts: Ints, chances: Floats) -> Ints:
    """The successes in ``counts`` tosses, where ``chances`` is (trial, arm) too."""
    successes = np.zeros(counts.shape, np.int64)
    for trial in range(len(counts)):
        for arm in range(len(tape.slots)):
            successes[trial, arm] = binomial(tape, trial, arm, counts[trial, arm], chances[trial, arm])
        tape.cursors[trial] += tape.step * (counts[trial].sum() > 0)
    return successes


@compiled
def multinomials(tape: Reader, rounds: Ints, weights: Floats) -> Ints:
    """Each arm's count is binomial, given the counts of the arms before it."""
    arms = len(tape.slots)
    counts, onward = np.zeros(weights.shape, np.int64), np.zeros(arms + 1)
    for trial in range(len(rounds)):
        for arm in range(arms - 1, -1, -1):
            onward[arm] = onward[arm + 1] + weights[trial, arm]
        left = rounds[trial]
        for arm in range(arms):
            counts[trial, arm] = binomial(tape, trial, arm, left, weights[trial, arm] / onward[arm])
            left -= counts[trial, arm]
        tape.cursors[trial] += tape.step * (rounds[trial] > 0)
    return counts


def _take(tape: Reader, trial: int, slots: Ints, urn: Ints, sample: int, taken: Ints) -> None:
    """Removes a random sample from one trial's urn, and writes its counts into ``taken``."""
    total, start = urn.sum(), tape.cursors[trial]
    if 0 < sample < total:
        tape.cursors[trial] += tape.step
    for kind in range(len(urn)):
        if 0 < sample < total and 0 < urn[kind] < total:
            normal = read(tape.normals, tape.used, tape.seeds, trial, start + slots[kind])
            taken[kind], log_weight = hypergeometric_at(normal, urn[kind], total, sample, tape.weighs)
            tape.log_weights[trial] += log_weight
        else:
            taken[kind] = min(urn[kind], sample)
        total -= urn[kind]
        sample -= taken[kind]
        urn[kind] -= taken[kind]


inlined(_take, allocates=False)


@compiled
def shuffled_tables(tape: Reader, counts: Ints, rooms: Ints) -> Ints:
    """The pulls (bin, trial, arm) when ``counts`` are shuffled into bins of ``rooms[trial]`` rounds."""
    tables, urns = np.zeros((rooms.shape[1], len(counts), len(tape.slots)), np.int64), counts.copy()
    for trial in range(len(counts)):
        for group in range(rooms.shape[1]):
            _take(tape, trial, tape.slots, urns[trial], rooms[trial, group], tables[group, trial])
    return tables


@compiled
def blocked_tables(tape: Reader, seeds: Seeds, counts: Ints, rooms: Ints, size: int) -> Ints:
    """The same for permuted blocks, where the bins are consecutive segments.

    The tape picks each segment's whole blocks. The few rounds of a block that straddles two segments are
    drawn from ``seeds``.
    """
    arms = counts.shape[1]
    tables = np.zeros((rooms.shape[1], len(counts), arms), np.int64)
    cuts, urn, slots = np.empty(arms + 1, np.int64), np.empty(arms, np.int64), np.zeros(arms, np.int64)
    state, taken = np.empty(1, np.uint64), np.empty(arms, np.int64)
    for trial in range(len(counts)):
        state[0] = seeds[trial]
        dealt, spare = deal(state, counts[trial], size, cuts, urn)
        for kind in range(1, arms):  # an empty kind takes no slot, so columns without pulls change nothing
            slots[kind] = slots[kind - 1] + (urn[kind - 1] > 0)
        opened = np.zeros(arms, np.int64)
        for segment in range(rooms.shape[1]):
            room = rooms[trial, segment]
            while room:
                whole = 0 if opened.sum() else min(room // size, urn.sum())
                if whole:
                    _take(tape, trial, slots, urn, whole, taken)
                    pulls = pulls_in_blocks(dealt, cuts, taken)
                else:
                    pulls = part_of_block(state, dealt, spare, cuts, urn, opened, room)
                for arm in range(arms):
                    tables[segment, trial, arm] += pulls[arm]
                    room -= pulls[arm]
    return tables
