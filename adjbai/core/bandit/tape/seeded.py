"""Random numbers that follow from a seed and a key alone, so that no trial depends on its batch."""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, State, child_seed, uniform
from adjbai.core.compiled.jit import compiled


@compiled
def _two_normals(state: State) -> tuple[float, float]:
    """Independent standard normal numbers, by Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        square = x * x + y * y
        if 0 < square < 1:
            factor = math.sqrt(-2 * math.log(square) / square)
            return x * factor, y * factor


@compiled
def normal(state: State) -> float:
    return _two_normals(state)[0]


@compiled
def fill_with_normals(numbers: Floats, state: State) -> None:
    for place in range(0, len(numbers), 2):
        numbers[place], numbers[min(place + 1, len(numbers) - 1)] = _two_normals(state)


@compiled
def normal_of(seed: np.uint64) -> float:
    """By the method of Box and Muller, which needs no array for a generator's state."""
    radius, turn = child_seed(seed, 0) / 2.0**64, child_seed(seed, 1) / 2.0**64
    return math.sqrt(-2 * math.log(max(radius, 2.0**-64))) * math.cos(2 * math.pi * turn)


@compiled
def seed_for(seeds: Seeds, key: int) -> np.uint64:
    """The seed of one part of a trial. It rests on only one of the tape's ``seeds``."""
    return child_seed(seeds[key % len(seeds)], key)


@compiled
def seeds_for(seeds: Seeds, keys: Ints) -> Seeds:
    """``seed_for``, with a row of ``seeds`` and a key for each trial."""
    found = np.empty(len(seeds), np.uint64)
    for trial in range(len(seeds)):
        found[trial] = seed_for(seeds[trial], keys[trial])
    return found


@compiled
def table_of(seeds: Seeds, keys: Ints, width: int, are_normal: bool) -> Floats:
    """A row of normal or uniform numbers for each trial, from its row of ``seeds`` and its key."""
    table, state = np.empty((len(seeds), width)), np.empty(1, np.uint64)
    for trial in range(len(seeds)):
        state[0] = seed_for(seeds[trial], keys[trial])
        for column in range(width):
            table[trial, column] = normal(state) if are_normal else uniform(state)
    return table
