"""Each round's random number as a function of its trial's seed, for trials that may stop long before T."""

from typing import NamedTuple

from adjbai.core.bandit.single_rounds import Feed, do_nothing
from adjbai.core.bandit.tape.seeded import normal
from adjbai.core.shuffling import Seeds, State, child_seed, uniform


class SeededRounds(NamedTuple):
    seeds: Seeds  # (trials,)
    are_uniform: bool
    state: State  # room for a generator


def _from_seed(supply: SeededRounds, trial: int, t: int, row: int) -> float:
    supply.state[0] = child_seed(supply.seeds[trial], t)
    return uniform(supply.state) if supply.are_uniform else normal(supply.state)


FROM_SEEDS = Feed(do_nothing, _from_seed)
