"""The rewards of single pulls, as a function of the arm, the round and one random number."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import RewardLaw, single_reward


class SingleRounds(NamedTuple):
    """In trial i and segment s, arm k has the mean ``base[i, k] + loadings[k] @ profile[s]``."""

    base: Floats  # (trials, K)
    loadings: Floats  # (K, R)
    profile: Floats  # (S, R)
    ends: Ints  # (S,), the number of rounds up to the end of each segment
    law: RewardLaw

    @classmethod
    def of(cls, instance: Instance, base: Floats) -> Self:
        # The arrays get one memory layout, since numba compiles a loop again for each layout that it meets.
        arrays = base, instance.loadings, instance.sequence.profile
        base, loadings, profile = (np.require(one, float, ["C", "W"]) for one in arrays)
        return cls(base, loadings, profile, instance.sequence.ends, instance.law)


class PlayedRounds(NamedTuple):
    """Single rounds that some trials have played one after the other."""

    trials: slice
    starts: Ints  # (trials,): the rounds that each had played before
    pulled: Ints  # (trials, rounds)
    draws: Floats  # (trials, rounds): the number that decided each reward
    rounds: SingleRounds

    @property
    def clocks(self) -> Ints:
        return self.starts[:, None] + np.arange(self.pulled.shape[1])

    def means(self) -> Floats:
        base, loadings, profile, ends, _ = self.rounds
        means = np.take_along_axis(base, self.pulled, axis=1)
        if loadings.size:
            means += np.vecdot(loadings[self.pulled], profile[ends.searchsorted(self.clocks, "right")])
        return means

    def rewards(self) -> Floats:
        return single_reward(self.rounds.law, self.pulled, self.means(), self.draws)


class Feed(NamedTuple):
    """How a step algorithm's loop gets its random numbers. Both functions must be in numba's subset."""

    before_step: Callable[..., None]  # (supply, trial, t), before `choose`, and before `recommend` at t = T
    draw: Callable[..., float]  # (supply, trial, t, row), for the reward of a pull


class StepInputs(NamedTuple):
    """All that a step algorithm's loop needs for a group of whole trials."""

    trials: slice
    rounds: SingleRounds
    feed: Feed
    supply: Any  # what the feed takes its numbers from
    rng: np.random.Generator  # for the algorithm's own draws
    compiled_rng: Any  # gives the same numbers in compiled code


def do_nothing(supply: Any, trial: int, t: int) -> None:
    pass


def _look_up(draws: Floats, trial: int, t: int, row: int) -> float:
    return draws[trial, t]


FROM_TABLE = Feed(do_nothing, _look_up)  # its supply is the table of draws itself

_DRAWS_AT_ONCE = 1 << 17  # so many numbers fit in the processor's cache


def groups_of_trials(trials: int, budget: int) -> list[slice]:
    size = max(_DRAWS_AT_ONCE // budget, 1)
    return [slice(first, min(first + size, trials)) for first in range(0, trials, size)]


class Record(NamedTuple):
    """What a step algorithm's loop writes. Its trials lie end to end in ``pulled`` and ``draws``.

    The loop begins a trial only if there is room for T more rounds. Room that stays unwritten takes no
    memory, so a trial that stops early costs only its own rounds.
    """

    pulled: Ints
    draws: Floats  # the number that decided each reward
    rounds: Ints  # (trials,)
    chosen: Ints  # (trials,)

    @classmethod
    def empty(cls, trials: int, budget: int) -> Self:
        room = min(trials * budget, budget + _DRAWS_AT_ONCE)
        return cls(np.empty(room, np.int64), np.empty(room), *np.zeros((2, trials), np.int64))

    def after(self, rounds: int) -> Self:
        """The room that is left after so many rounds."""
        return self._replace(pulled=self.pulled[rounds:], draws=self.draws[rounds:])

    def played(self, inputs: StepInputs, trials: range) -> Iterator[PlayedRounds]:
        """The rounds of these trials of the group: together if they are equally long, or else one by one."""
        lengths = self.rounds[trials.start : trials.stop]
        size, rest = len(trials) if (lengths == lengths[0]).all() else 1, self
        for first in trials[::size]:
            length, in_batch = int(self.rounds[first]), inputs.trials.start + first
            pulled = rest.pulled[: size * length].reshape(size, length)
            draws = rest.draws[: size * length].reshape(size, length)
            rounds = inputs.rounds._replace(base=inputs.rounds.base[first : first + size])
            yield PlayedRounds(
                slice(in_batch, in_batch + size), np.zeros(size, np.int64), pulled, draws, rounds
            )
            rest = rest.after(size * length)
