"""The second part of a search: independent starts, each of which looks for the least exponent."""

from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.answers import Answers
from adjbai.core.adversary.search.arena import Arena, Task, at_rest
from adjbai.core.adversary.search.by_trials import BATCHES, DriftAndNoise, by_trials
from adjbai.core.adversary.search.descent import USUAL_TRIALS, batches_of, descend
from adjbai.core.adversary.search.luck import DriftAndLuck

STARTS_PER_SIZE = 3
_MOST_DOUBLINGS = 4  # later starts are no larger, so that a long search has many to share out
_COUNTED_TRIALS = 60_000  # with fewer, counts of errors cannot tell apart constants that differ by a tenth
# The budgets at which the games are played, as −ln P of a good design under its worst drift.
_DEEP, _SHALLOW = 100.0, 2.5


class Start(NamedTuple):
    exponent: float  # about −ln P/T under the attack, by which starts are compared; it is never reported
    attack: Attack


class Prices(NamedTuple):
    """Rough costs in seconds, from operation counts."""

    of_starts: list[float]  # one for each size
    of_common_errors: float  # of the search by trials beside the starts, or 0 if they are such searches

    def of_start(self, number: int) -> float:
        return self.of_starts[_doublings(number)]

    def affords_common_errors(self, seconds: float) -> bool:
        """The starts keep at least half of the time."""
        return 0 < self.of_common_errors <= seconds / 2

    @property
    def first_start_trials(self) -> int:
        return USUAL_TRIALS if self.of_common_errors else _COUNTED_TRIALS

    def starts_within(self, seconds: float) -> int:
        seconds -= self.of_common_errors * self.affords_common_errors(seconds)
        spent = np.repeat(self.of_starts, STARTS_PER_SIZE).cumsum()
        return int(spent.searchsorted(seconds, "right") + max(seconds - spent[-1], 0) // self.of_starts[-1])


def prices_of(task: Task) -> Prices:
    def price(arena: Arena, trials: int, batches: float) -> float:
        return trials * arena.seconds_per_trial + batches * arena.seconds_per_batch

    (shallow, deep), sizes = _arenas(task), [1 << doublings for doublings in range(_MOST_DOUBLINGS + 1)]
    counted = [price(shallow, size * _COUNTED_TRIALS, BATCHES) for size in sizes]
    if deep is None:
        return Prices(counted, 0.0)
    return Prices(
        [price(deep, size * USUAL_TRIALS, batches_of(size * USUAL_TRIALS)) for size in sizes], counted[0]
    )


def run_start(task: Task, number: int, answers: Answers, rng: np.random.Generator) -> Start:
    (shallow, deep), size = _arenas(task), 1 << _doublings(number)
    if deep is None:
        return _by_trials(shallow, size, answers, rng)
    game = DriftAndLuck(deep, _usual_exponent(task))
    errs = answers.of_game(game, deep.seconds_per_trial)
    return Start(*game.outcome(descend(game, errs, size * USUAL_TRIALS, rng)))


def attack_for_common_errors(task: Task, answers: Answers, rng: np.random.Generator) -> Attack:
    return _by_trials(_arenas(task)[0], 1, answers, rng).attack


def _by_trials(arena: Arena, size: int, answers: Answers, rng: np.random.Generator) -> Start:
    game = DriftAndNoise(arena)
    return Start(
        *by_trials(game, answers.of_game(game, arena.seconds_per_trial), size * _COUNTED_TRIALS, rng)
    )


def _doublings(number: int) -> int:
    """Later starts are larger, in case the first ones were too small to agree."""
    return min(number // STARTS_PER_SIZE, _MOST_DOUBLINGS)


def _arenas(task: Task) -> tuple[Arena, Arena | None]:
    """The arena in which errors are common, and the one far in the tail if the algorithm has few phases."""
    exponent = _usual_exponent(task)
    shallow = task.arena(_SHALLOW / exponent)
    deep = task.arena(_DEEP / exponent) if shallow.timetable.is_in_phases else None
    return shallow, deep if deep and deep.timetable.is_in_phases else None


def _usual_exponent(task: Task) -> float:
    """About −ln P/T of the Adjacent design under its worst drift. It only sets the scales."""
    instance = at_rest(task._replace(noise=task.noise.linearised()), 1)
    variance = float(instance.law.variances(instance.base).mean())
    if not instance.law.mean_is_chance:
        variance += task.radius**2 * float(np.vecdot(task.arm_set.arms, task.arm_set.arms).max()) / 2
    return task.gap**2 / task.arm_set.design("adjacent").value / 2 / variance
