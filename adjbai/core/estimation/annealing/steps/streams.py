"""The noise of single rounds, with its coarse shape read from a tape.

Each arm has a *stream*, whose n-th number decides the reward of that arm's n-th pull. So a small change in
the tape changes each arm's rewards a little, in whatever order the algorithm then pulls the arms.

A stream is divided into *stretches*. Under Gaussian noise, the tape gives the sum of a stretch. Other rewards
come from uniform numbers, and the tape gives how many of them fall between each two *cuts* of [0, 1]. The
rest is drawn from its law given that. A larger number on the tape always means larger rewards.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjbai.core.algorithms.steps.loop import Feed
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.compiled.jit import compiled
from adjbai.core.estimation.annealing.quantiles import binomial_at
from adjbai.core.estimation.annealing.steps.generators import OpenGenerator, make_next_uniform, reseed
from adjbai.core.estimation.annealing.steps.scatter import Scatter, as_draw

# The weights of saddlepoint quantiles vary most for few tosses, and a trial has many short stretches. With
# this many tosses and a chance of 1e-12, a probability still does not underflow.
_FEW_TOSSES = 24


class Coins(NamedTuple):
    """For each trial, a step in which the algorithm's first uniform number is given."""

    steps: Ints  # T stands for `recommend`, and −1 for none
    uniforms: Floats


class Streams(NamedTuple):
    scatter: Scatter
    lengths: Ints  # of the stretches
    normals: Floats  # (trials, arms, stretches, cuts): the tapes
    used: Bools  # the same shape: which numbers have been read
    log_weights: Floats  # (trials,): the sum of the weights that make the counts exact
    seeds: NDArray[np.uint64]  # (trials, arms, stretches): for the noise that is not on the tape
    coins: Coins
    own_words: NDArray[np.uint64]  # of the algorithm's generator
    generator: OpenGenerator  # for the noise
    draws: Floats  # (arms, longest stretch): each arm's present stretch
    left: Ints  # (arms,): the draws that remain in it
    begun: Ints  # (arms,): the stretches that have begun


def _before_step(streams: Streams, trial: int, t: int) -> None:
    if t == 0:
        for row in range(len(streams.left)):
            streams.left[row] = streams.begun[row] = 0
    if t == streams.coins.steps[trial]:
        make_next_uniform(streams.own_words, streams.coins.uniforms[trial])


def _next_draw(streams: Streams, trial: int, t: int, row: int) -> float:
    if not streams.left[row]:
        _begin_stretch(streams, trial, row)
    streams.left[row] -= 1
    return streams.draws[row, streams.left[row]]


FROM_STREAMS = Feed(_before_step, _next_draw)


@compiled
def _begin_stretch(streams: Streams, trial: int, row: int) -> None:
    scatter, (rng, words), stretch = streams.scatter, streams.generator, streams.begun[row]
    draws = streams.draws[row, : streams.lengths[stretch]]
    normals = streams.normals[trial, row, stretch, : scatter.widths[row]]
    for cut in range(len(normals)):
        streams.used[trial, row, stretch, cut] = True
    streams.begun[row], streams.left[row] = stretch + 1, len(draws)
    reseed(words, streams.seeds[trial, row, stretch])
    if scatter.gaussian:
        _fill_with_normals(draws, normals[0], rng)
    else:
        streams.log_weights[trial] += _fill_with_uniforms(draws, normals, scatter.cuts[row], rng)
    for place in range(len(draws)):
        draws[place] = as_draw(draws[place], scatter.gaussian, scatter.bernoulli, scatter.noise)


@compiled
def _fill_with_normals(numbers: Floats, normal: float, rng: np.random.Generator) -> None:
    """The mean of normal numbers is independent of their differences from it, so it can be replaced."""
    total = 0.0
    for place in range(len(numbers)):
        numbers[place] = rng.standard_normal()
        total += numbers[place]
    shift = (normal * math.sqrt(len(numbers)) - total) / len(numbers)
    for place in range(len(numbers)):
        numbers[place] += shift


@compiled
def _fill_with_uniforms(numbers: Floats, normals: Floats, cuts: Floats, rng: np.random.Generator) -> float:
    """Each count is binomial, given the counts below it. Returns the log-weight that makes them exact."""
    filled, low, log_weight = 0, 0.0, 0.0
    for cell in range(len(normals) + 1):
        high, count = cuts[cell], len(numbers) - filled
        if cell < len(normals) and count <= _FEW_TOSSES:
            count = _exact_binomial_at(normals[cell], count, (high - low) / (1 - low))
        elif cell < len(normals):
            count, correction = binomial_at(normals[cell], count, (high - low) / (1 - low))
            log_weight += correction
        for _ in range(count):  # the inside-out form of the Fisher–Yates shuffle
            point = rng.random() * (filled + 1)  # Its whole part and its fraction are independent.
            place = int(point)
            numbers[filled] = numbers[place]
            numbers[place] = low + (high - low) * (point - place)
            filled += 1
        low = high
    return log_weight


@compiled
def _exact_binomial_at(normal: float, tosses: int, chance: float) -> int:
    """The quantile at Φ(``normal``). It adds up probabilities from the nearer end, for precision."""
    counted, other = (1 - chance, chance) if normal > 0 else (chance, 1 - chance)
    count, mass = 0, other**tosses
    rest = 0.5 * math.erfc(abs(normal) / math.sqrt(2)) - mass
    while rest > 0 and count < tosses:
        mass *= (tosses - count) / (count + 1) * counted / other
        count, rest = count + 1, rest - mass
    return tosses - count if normal > 0 else count
