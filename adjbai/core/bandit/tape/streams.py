"""The random numbers of a step algorithm's trial, with their coarse shape read from a tape.

A column for every round would make the tape too long. So each arm has a *stream*, whose n-th number decides
the reward of that arm's n-th pull. A small change in the tape then changes each arm's rewards a little, in
whatever order the algorithm pulls the arms. The algorithm's own draws come from further streams.

A stream is divided into *stretches*. In a stream of normal numbers, the tape gives the sum of each stretch.
A coin's stream has uniform numbers, and the tape gives how many of them fall between each two of its
``Cuts``. The single numbers come from the seeds, and follow their law given that. After the last stretch that
the tape covers, a stream goes on from the seeds alone.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.shuffling import Seeds, State, uniform
from adjbai.core.bandit.tape.cuts import Cuts
from adjbai.core.bandit.tape.quantiles import binomial_at, exact_binomial_at
from adjbai.core.bandit.tape.seeded import fill_with_normals, normal, seed_for
from adjbai.core.bandit.tape.tapes import Region
from adjbai.core.compiled.jit import compiled, inlined

_EARLY_GROWTH = 3.0  # times the coarseness; it limits a stretch as a share of the pulls before it
# Up to so many tosses get exact quantiles, since the weights of saddlepoint ones vary most for few tosses.
# With this many and a chance of 1e-12, a probability still does not underflow.
_FEW_TOSSES = 24


class Streams(NamedTuple):
    """Some streams of one kind, and how far the present trial has read them.

    The tape has a column for each stream, stretch and cut, in that order.
    """

    normals: Floats  # (trials, columns)
    used: Bools
    squares: Floats  # (trials, columns) or without columns: each stretch's sum of squares about its mean
    seeds: Seeds  # (trials, SEEDS)
    first_key: int  # among the seeded numbers
    log_weights: Floats  # (trials,): the sum of the weights that make the counts exact
    lengths: Ints  # of the stretches
    are_uniform: bool
    cut_counts: Ints
    cut_levels: Floats
    begun: Ints  # (streams,): how many stretches
    left: Ints  # (streams,): the numbers that remain in the present stretch
    numbers: Floats  # (streams, longest stretch): the present stretch
    lucks: Floats  # (cuts,): room for a stretch's numbers of the tape
    state: State  # room for its generator

    @classmethod
    def of(
        cls,
        region: Region,
        squares: Floats,
        seeds: Seeds,
        first_key: int,
        log_weights: Floats,
        lengths: Ints,
        cuts: Cuts,
        are_uniform: bool,
    ) -> Self:
        count = len(cuts.counts)
        progress = np.zeros(count, np.int64), np.zeros(count, np.int64), np.empty((count, lengths.max()))
        given = *region, squares, seeds, first_key, log_weights, lengths, are_uniform, *cuts
        return cls(*given, *progress, np.empty(cuts.levels.shape[1] - 1), np.empty(1, np.uint64))


def stretch_lengths(horizon: int, arms: int, coarseness: float, shortest: int) -> Ints:
    """A stretch that begins at an arm's pull n has at most ``coarseness`` × √(n·horizon/K) pulls.

    Short stretches come first, since an algorithm may give an arm up after a few unlucky pulls.
    """
    lengths, pulls = [], 0
    while pulls < horizon:
        longest = coarseness * min(_EARLY_GROWTH * pulls, math.sqrt(pulls * horizon / arms))
        lengths.append(min(max(int(longest), shortest), horizon - pulls))
        pulls += lengths[-1]
    return np.array(lengths)


def rewind(streams: Streams) -> None:
    for stream in range(len(streams.left)):
        streams.left[stream] = streams.begun[stream] = 0


def next_number(streams: Streams, trial: int, stream: int) -> float:
    if not streams.left[stream]:
        _begin_stretch(streams, trial, stream)
    streams.left[stream] -= 1
    return streams.numbers[stream, streams.left[stream]]


inlined(rewind, allocates=False)
inlined(next_number, allocates=False)


@compiled
def _begin_stretch(streams: Streams, trial: int, stream: int) -> None:
    stretch, state, lucks = streams.begun[stream], streams.state, streams.lucks[: streams.cut_counts[stream]]
    is_covered = stretch < len(streams.lengths)
    if is_covered:
        length, place = streams.lengths[stretch], stream * len(streams.lengths) + stretch
    else:  # These places lie beyond those of all covered stretches.
        length, place = streams.numbers.shape[1], stretch * len(streams.begun) + stream
    numbers = streams.numbers[stream, :length]
    streams.begun[stream], streams.left[stream] = stretch + 1, len(numbers)
    state[0] = seed_for(streams.seeds[trial], streams.first_key + place)
    for cut in range(len(lucks)):
        column = place * len(streams.lucks) + cut
        if is_covered and column < streams.normals.shape[1]:
            lucks[cut], streams.used[trial, column] = streams.normals[trial, column], True
        else:
            lucks[cut] = normal(state)
    if streams.are_uniform:
        streams.log_weights[trial] += _fill_with_uniforms(numbers, lucks, streams.cut_levels[stream], state)
    else:
        squares = streams.squares[trial, place] if is_covered and streams.squares.shape[1] else -1.0
        _fill_with_normals(numbers, lucks[0], squares, state)


@compiled
def _fill_with_normals(numbers: Floats, luck: float, squares: float, state: State) -> None:
    """The mean of normal numbers, their sum of squares about it and the rest are independent of each other.

    So the first can be replaced, and the second too, unless ``squares`` is negative.
    """
    fill_with_normals(numbers, state)
    mean = drawn_squares = 0.0
    for place in range(len(numbers)):
        mean += numbers[place] / len(numbers)
    for place in range(len(numbers)):
        numbers[place] -= mean
        drawn_squares += numbers[place] ** 2
    factor = math.sqrt(squares / drawn_squares) if squares >= 0 and drawn_squares else 1.0
    for place in range(len(numbers)):
        numbers[place] = luck / math.sqrt(len(numbers)) + factor * numbers[place]


@compiled
def _fill_with_uniforms(numbers: Floats, lucks: Floats, cuts: Floats, state: State) -> float:
    """Each count is binomial, given the counts below it. Returns the log-weight that makes them exact."""
    filled, low, log_weight = 0, 0.0, 0.0
    for part in range(len(lucks) + 1):
        high, count = cuts[part], len(numbers) - filled
        if part < len(lucks) and count <= _FEW_TOSSES:
            count = exact_binomial_at(lucks[part], count, (high - low) / (1 - low))
        elif part < len(lucks):
            count, correction = binomial_at(lucks[part], count, (high - low) / (1 - low))
            log_weight += correction
        for _ in range(count):  # the inside-out form of the Fisher–Yates shuffle
            point = uniform(state) * (filled + 1)  # Its whole part and its fraction are independent.
            place = int(point)
            numbers[filled] = numbers[place]
            numbers[place] = low + (high - low) * (point - place)
            filled += 1
        low = high
    return log_weight
