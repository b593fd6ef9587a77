"""What a step algorithm's loop needs to play its trials from tapes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.single_rounds import Feed, SingleRounds, StepInputs, groups_of_trials
from adjbai.core.bandit.tape import step_draws
from adjbai.core.bandit.tape.cuts import Cuts
from adjbai.core.bandit.tape.own_draws import OWN
from adjbai.core.bandit.tape.step_draws import PythonStepDraws, StepDraws, before_step
from adjbai.core.bandit.tape.streams import Streams, next_number, rewind, stretch_lengths
from adjbai.core.bandit.tape.tapes import OpenTapes, Region

STRETCHES, _OWN_STREAMS, _OWN_SINGLES = "stretches", f"{OWN} streams", f"{OWN} singles"  # the regions
_MOST_OWN_STREAMS = 8  # each is as long as an arm's, and further draws within a round come from the seeds
_FIRST_OWN_KEY = 1 << 32  # among the seeded numbers, beyond the keys of the arms' streams
# In a stretch of a coin's tosses. A larger scale would not make a single unlucky toss more likely than ½.
_FEWEST_TOSSES = 6


class Supply(NamedTuple):
    rewards: Streams
    own: StepDraws


def _before_step(supply: Supply, trial: int, t: int) -> None:
    if t == 0:
        rewind(supply.rewards)
    before_step(supply.own, trial, t)


def _next_draw(supply: Supply, trial: int, t: int, row: int) -> float:
    return next_number(supply.rewards, trial, row)


FROM_STREAMS = Feed(_before_step, _next_draw)


class Stretches:
    """How one instance's streams are divided, and so what each column of their region stands for."""

    def __init__(self, instance: Instance, coarseness: float, horizon: int) -> None:
        self.instance, self.cuts, self._horizon = instance, Cuts.of(instance), horizon
        shortest = _FEWEST_TOSSES if instance.law.has_coin else 1
        self.lengths = stretch_lengths(horizon, len(instance.arm_set), coarseness, shortest)
        self.shape = len(instance.arm_set), len(self.lengths), self.cuts.levels.shape[1] - 1

    def columns(self) -> tuple[Ints, Ints, Ints]:
        """Each column's arm, its number of pulls, and the round at which it would begin under even play."""
        arms, stretches, _ = np.indices(self.shape).reshape(3, -1)
        before = self.lengths.cumsum() - self.lengths
        return arms, self.lengths[stretches], before[stretches] * self.shape[0]

    def inputs(self, tapes: OpenTapes, log_weights: Floats) -> Iterator[StepInputs]:
        instance, budget = self.instance, self.instance.sequence.budget
        regions = [tapes.region(name) for name in (STRETCHES, _OWN_STREAMS, _OWN_SINGLES)]
        streams, counters = (
            regions[1].normals.shape[1] // len(self.lengths),
            np.zeros(step_draws.COUNTERS, np.int64),
        )
        no_cuts = Cuts(np.ones(streams, np.int64), np.ones((streams, 2)))
        for group in groups_of_trials(len(log_weights), self._horizon):
            of_arms, of_own, singles = (Region(one.normals[group], one.used[group]) for one in regions)
            seeds, weights = tapes.seeds[group], log_weights[group]
            rewards = Streams.of(of_arms, seeds, 0, weights, self.lengths, self.cuts, instance.law.has_coin)
            own_streams = Streams.of(of_own, seeds, _FIRST_OWN_KEY, weights, self.lengths, no_cuts, False)
            progress = np.zeros(streams, np.int64), np.zeros(streams), np.zeros(1, np.uint64)
            own = StepDraws(own_streams, budget, singles.normals, singles.used, counters, *progress)
            rounds = SingleRounds.of(instance, np.broadcast_to(instance.base, (len(seeds), self.shape[0])))
            yield StepInputs(group, rounds, FROM_STREAMS, Supply(rewards, own), PythonStepDraws(own), own)
        streams = max(streams, min(int(counters[step_draws.MOST_IN_CHOOSE]), _MOST_OWN_STREAMS))
        tapes.region(STRETCHES, int(np.prod(self.shape)))
        tapes.region(_OWN_STREAMS, streams * len(self.lengths))
        tapes.region(_OWN_SINGLES, streams + int(counters[step_draws.MOST_IN_RECOMMEND]))
