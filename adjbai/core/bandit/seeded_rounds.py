"""Each round's random number as a function of its trial's seed, for trials that may stop long before T."""

from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, State, child_seed, uniform
from adjbai.core.bandit.single_rounds import Feed, do_nothing
from adjbai.core.bandit.tape.seeded import fill_with_normals

_BLOCK = 32  # rounds whose numbers are drawn together, which is quicker and wastes little at a trial's end


class SeededRounds(NamedTuple):
    seeds: Seeds  # (trials,)
    are_uniform: bool
    numbers: Floats  # of one block
    held: Ints  # the trial and the block that these belong to
    state: State  # room for a generator

    @classmethod
    def of(cls, seeds: Seeds, are_uniform: bool) -> Self:
        return cls(seeds, are_uniform, np.empty(_BLOCK), np.full(2, -1), np.empty(1, np.uint64))


def _from_seed(supply: SeededRounds, trial: int, t: int, row: int) -> float:
    seeds, are_uniform, numbers, held, state = supply
    if held[0] != trial or held[1] != t // _BLOCK:
        held[0], held[1] = trial, t // _BLOCK
        state[0] = child_seed(seeds[trial], t // _BLOCK)
        if are_uniform:
            for place in range(_BLOCK):
                numbers[place] = uniform(state)
        else:
            fill_with_normals(numbers, state)
    return numbers[t % _BLOCK]


FROM_SEEDS = Feed(do_nothing, _from_seed)
