"""What a step algorithm's loop needs to play its trials from tapes."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.single_rounds import Feed, SingleRounds, StepInputs, groups_of_trials
from adjbai.core.bandit.tape import step_draws
from adjbai.core.bandit.tape.cuts import Cuts
from adjbai.core.bandit.tape.own_draws import OWN
from adjbai.core.bandit.tape.step_draws import PythonStepDraws, StepDraws, before_step
from adjbai.core.bandit.tape.streams import Streams, next_number, rewind, stretch_lengths
from adjbai.core.bandit.tape.tapes import OpenTapes, Region

# The regions. A layout has the spreads only on request, since most algorithms look only at sums.
STRETCHES, SPREADS = "stretches", "spreads"
OWN_STREAMS, _OWN_SINGLES = f"{OWN} streams", f"{OWN} singles"
_MOST_OWN_STREAMS = 8  # each is as long as an arm's, and further draws within a round come from the seeds
_FIRST_OWN_KEY = 1 << 32  # among the seeded numbers, beyond the keys of the arms' streams
# In a stretch of a coin's tosses. A larger scale would not make a single unlucky toss more likely than ½.
_FEWEST_TOSSES = 6
# Quantiles of χ² are slow, so they are interpolated between these points, to within 1e-4 of their value.
_GRID = np.linspace(-25, 25, 2501)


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

    def _sums_of_squares(self, normals: Floats) -> Floats:
        """The χ² quantile for each column. It is its stretch's sum of squares about the mean."""
        if not normals.size:
            return normals
        places = (normals.clip(_GRID[0], _GRID[-2]) - _GRID[0]) / (_GRID[1] - _GRID[0])
        below, stretches = places.astype(np.int64), np.arange(normals.shape[1]) % len(self.lengths)
        low, high = self._log_quantiles[stretches, below], self._log_quantiles[stretches, below + 1]
        return np.exp(low + (places - below) * (high - low))

    @cached_property
    def _log_quantiles(self) -> Floats:
        """Of each stretch's χ² law, at each point of the grid."""
        return np.array([_log_quantiles(max(length - 1, 1)) for length in self.lengths.tolist()])

    def inputs(
        self, tapes: OpenTapes, log_weights: Floats, ordinary: np.random.BitGenerator
    ) -> Iterator[StepInputs]:
        instance, budget = self.instance, self.instance.sequence.budget
        regions = [tapes.region(name) for name in (STRETCHES, OWN_STREAMS, _OWN_SINGLES)]
        streams = regions[1].normals.shape[1] // len(self.lengths)
        counters = np.zeros(step_draws.COUNTERS, np.int64)
        spreads = tapes.region(SPREADS)
        squares = self._sums_of_squares(spreads.normals)
        no_cuts = Cuts(np.ones(streams, np.int64), np.ones((streams, 2)))
        for group in groups_of_trials(len(log_weights), self._horizon):
            of_arms, of_own, singles = (Region(one.normals[group], one.used[group]) for one in regions)
            seeds, weights = tapes.seeds[group], log_weights[group]
            rewards = Streams.of(
                of_arms, squares[group], seeds, 0, weights, self.lengths, self.cuts, instance.law.has_coin
            )
            own_streams = Streams.of(
                of_own,
                np.empty((len(seeds), 0)),
                seeds,
                _FIRST_OWN_KEY,
                weights,
                self.lengths,
                no_cuts,
                False,
            )
            progress = np.zeros(streams, np.int64), np.zeros(streams), np.zeros(1, np.uint64)
            own = StepDraws(own_streams, budget, singles.normals, singles.used, counters, *progress)
            rounds = SingleRounds.of(instance, np.broadcast_to(instance.base, (len(seeds), self.shape[0])))
            supply = Supply(rewards, own)
            yield StepInputs(group, rounds, FROM_STREAMS, supply, PythonStepDraws(own, ordinary), own)
        streams = max(streams, min(int(counters[step_draws.MOST_IN_CHOOSE]), _MOST_OWN_STREAMS))
        if squares.size:
            spreads.used[:] = regions[0].used & (self.columns()[1] > 1)
        tapes.region(STRETCHES, int(np.prod(self.shape)))
        tapes.region(OWN_STREAMS, streams * len(self.lengths))
        tapes.region(_OWN_SINGLES, streams + int(counters[step_draws.MOST_IN_RECOMMEND]))


@lru_cache(maxsize=1024)
def _log_quantiles(degrees: int) -> Floats:
    tails = ndtr(-np.abs(_GRID))
    return np.log(2 * np.where(_GRID < 0, gammaincinv(degrees / 2, tails), gammainccinv(degrees / 2, tails)))
