"""The generator that gives a step algorithm its own random numbers from the tapes.

The j-th draw within a call of ``choose`` is the next number of the j-th of the algorithm's own streams. Each
draw of ``recommend`` has a column to itself. Every draw is an increasing function of one normal number.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.shuffling import State
from adjbai.core.bandit.shuffling import uniform as seeded_uniform
from adjbai.core.bandit.tape.quantiles import log_upper_tail
from adjbai.core.bandit.tape.seeded import normal as seeded_normal
from adjbai.core.bandit.tape.seeded import seed_for
from adjbai.core.bandit.tape.streams import Streams, next_number, rewind
from adjbai.core.compiled.jit import compiled, inlined, method_of

_LEAST, _MOST = 2.0**-1022, 1 - 2.0**-53  # uniform numbers stay within these, so their logarithms are finite
_SPARE_KEY = 1 << 40  # among the seeded numbers, beyond the keys of all streams

# The entries of `StepDraws.counters`.
_TRIAL, _STEP, _DRAWN, MOST_IN_CHOOSE, MOST_IN_RECOMMEND = range(5)
COUNTERS = 5


class StepDraws(NamedTuple):
    """It stands in for ``rng`` in compiled code, and has the ``METHODS`` below.

    The sum of a stretch cannot single out one rare toss among thousands. So the tape also gives the *least*
    of each stream's T uniform numbers, and the others are spread over the rest of the unit interval.
    """

    streams: Streams
    budget: int
    singles: Floats  # (trials, columns): a number for each stream's least, and then those of `recommend`
    singles_used: Bools
    counters: Ints
    until_least: Ints  # (streams,): how many draws come before the least
    least: Floats  # (streams,)
    spare: State  # for the draws that have no stream or column


def before_step(draws: StepDraws, trial: int, t: int) -> None:
    if t == 0:
        _begin_trial(draws, trial)
    draws.counters[_STEP], draws.counters[_DRAWN] = t, 0


inlined(before_step, allocates=False)


@compiled
def _begin_trial(draws: StepDraws, trial: int) -> None:
    rewind(draws.streams)
    draws.counters[_TRIAL] = trial
    draws.spare[0] = seed_for(draws.streams.seeds[trial], _SPARE_KEY)
    for stream in range(len(draws.least)):
        draws.until_least[stream] = int(seeded_uniform(draws.spare) * draws.budget)
        draws.least[stream] = -math.expm1(log_upper_tail(draws.singles[trial, stream]) / draws.budget)


def _next(draws: StepDraws, is_uniform: bool) -> float:
    """The algorithm's next standard normal number, or its next uniform one."""
    counters, streams = draws.counters, len(draws.least)
    trial, index, is_last = counters[_TRIAL], counters[_DRAWN], counters[_STEP] == draws.budget
    counters[_DRAWN] += 1
    most = MOST_IN_RECOMMEND if is_last else MOST_IN_CHOOSE
    counters[most] = max(counters[most], index + 1)
    if is_last and streams + index < draws.singles.shape[1]:
        draws.singles_used[trial, streams + index] = True
        number = draws.singles[trial, streams + index]
    elif not is_last and index < streams:
        number = next_number(draws.streams, trial, index)
        draws.until_least[index] -= 1
    else:
        return seeded_uniform(draws.spare) if is_uniform else seeded_normal(draws.spare)
    if not is_uniform:
        return number
    number = 0.5 * math.erfc(-number / math.sqrt(2))
    if not is_last:
        draws.singles_used[trial, index], least = True, draws.least[index]
        number = least if draws.until_least[index] == -1 else least + (1 - least) * number
    return min(max(number, _LEAST), _MOST)


inlined(_next, allocates=False)


@compiled
def _several(draws: StepDraws, is_uniform: bool, size: int) -> Floats:
    numbers = np.empty(size)
    for index in range(size):
        numbers[index] = _next(draws, is_uniform)
    return numbers


@compiled
def _gamma(draws: StepDraws, shape: float) -> float:
    """Marsaglia and Tsang's (2000) method. It accepts most first tries, and only those are on the tape."""
    factor = 1.0
    if shape < 1:
        shape, factor = shape + 1, seeded_uniform(draws.spare) ** (1 / shape)
    centre, number = shape - 1 / 3, _next(draws, False)
    while True:
        cube = (1 + number / math.sqrt(9 * centre)) ** 3
        if cube > 0:
            log_chance = number**2 / 2 + centre * (1 - cube + math.log(cube))
            if seeded_uniform(draws.spare) < math.exp(log_chance):
                return factor * centre * cube
        number = seeded_normal(draws.spare)


def random(draws: StepDraws, size: int | None = None) -> Any:
    if size is None:
        return _next(draws, True)
    return _several(draws, True, size)


def standard_normal(draws: StepDraws, size: int | None = None) -> Any:
    if size is None:
        return _next(draws, False)
    return _several(draws, False, size)


def normal(draws: StepDraws, loc: float = 0.0, scale: float = 1.0, size: int | None = None) -> Any:
    if size is None:
        return float(loc) + float(scale) * _next(draws, False)
    return float(loc) + float(scale) * _several(draws, False, size)


def uniform(draws: StepDraws, low: float = 0.0, high: float = 1.0) -> float:
    return float(low) + float(high - low) * _next(draws, True)


def integers(draws: StepDraws, low: int, high: int | None = None) -> int:
    if high is None:
        return int(_next(draws, True) * low)
    return low + int(_next(draws, True) * (high - low))


def exponential(draws: StepDraws, scale: float = 1.0) -> float:
    return -float(scale) * log_upper_tail(_next(draws, False))


def gumbel(draws: StepDraws, loc: float = 0.0, scale: float = 1.0) -> float:
    return float(loc) - float(scale) * math.log(max(-log_upper_tail(-_next(draws, False)), _LEAST))


def gamma(draws: StepDraws, shape: float, scale: float = 1.0) -> float:
    return float(scale) * _gamma(draws, float(shape))


def beta(draws: StepDraws, a: float, b: float) -> float:
    first = _gamma(draws, float(a))
    return first / (first + _gamma(draws, float(b)))


METHODS: list[Callable[..., Any]] = [
    random,
    standard_normal,
    normal,
    uniform,
    integers,
    exponential,
    gumbel,
    gamma,
    beta,
]


class PythonStepDraws(np.random.Generator):
    """The same numbers for a step algorithm that runs as Python. Other draws come from NumPy's generator."""

    def __init__(self, draws: StepDraws, ordinary: np.random.BitGenerator) -> None:
        super().__init__(ordinary)
        self.draws = draws


def _for_python(method: Callable[..., Any]) -> Callable[..., Any]:
    names = method.__code__.co_varnames[1 : method.__code__.co_argcount]
    ordinary = getattr(np.random.Generator, method.__name__)

    def draw(self: PythonStepDraws, *arguments: Any, **keywords: Any) -> Any:
        fits = len(arguments) <= len(names) and all(name in names for name in keywords)
        if fits and all(map(np.isscalar, (*arguments, *keywords.values()))):
            return method(self.draws, *arguments, **keywords)
        return ordinary(self, *arguments, **keywords)

    return draw


for _method in METHODS:
    method_of(StepDraws, _method)
    setattr(PythonStepDraws, _method.__name__, _for_python(_method))
