"""The first part of a search: the largest bias that drift alone can cause at one budget."""

from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.answers import Answers
from adjbai.core.adversary.search.arena import Arena, Task, watched
from adjbai.core.adversary.search.descent import (
    Chains,
    Errs,
    batches_of,
    descend,
    improved,
    screened,
    thresholds,
)
from adjbai.core.adversary.search.pushes import DriftAlone, SureDrift
from adjbai.core.adversary.search.sequences import hardest_edges
from adjbai.core.algorithms.base import Algorithm
from adjbai.core.estimation.plain import PlainSampler

BIAS_SECONDS = 3.0  # of rough cost, for each budget
_FEWEST_TRIALS, _MOST_TRIALS = 1024, 24_000  # fewer would leave too few guesses, and more find no more
_LONGEST_SECONDS = 8.0  # if the fewest trials cost more than this, they are played at a smaller T
_REPLAYS, _MOST_CHECKS = 32, 256
_NEARLY_ALL = 0.95  # of the trials; an algorithm that errs in fewer may owe that to chance


class Bias(NamedTuple):
    size: float  # the most by which drift was seen to shrink the best arm's lead
    attack: Attack | None  # None if no bias was found
    is_sure: bool  # whether the algorithm errs under the attack in nearly all trials, with noise and without


UNKNOWN_BIAS, _NO_BIAS = Bias(np.nan, None, False), Bias(0.0, None, False)


def find_bias(task: Task, budget: int, answers: Answers, rng: np.random.Generator) -> Bias:
    # A gap that leaves no room for drift is refused before the algorithm plays.
    hardest_edges(task.arm_set, task.gap, task.radius, task.arm_set.design("adjacent").weights)
    algorithm = task.prepare(budget)
    arena = _affordable(Arena(task, algorithm, watched(task, algorithm)))
    trials = int(np.clip(BIAS_SECONDS / arena.seconds_per_trial, _FEWEST_TRIALS, _MOST_TRIALS))
    game, errs, guesses = _most_promising(arena, answers, trials, rng)
    if np.isinf(guesses.levels[0]):
        return _NO_BIAS
    best = improved(game, errs, guesses, trials, rng).best(1)
    # The best of many looks too good if the algorithm is random, so it is measured afresh.
    (level,) = thresholds(game, errs, best.edges, best.points, replays=_REPLAYS // 4)
    if level >= game.highest:
        return _NO_BIAS
    size, attack = game.bias(level), game.attack(best)
    if size <= task.gap:
        return Bias(size, attack, False)

    share = _error_share(task, algorithm, attack, rng)
    if share < _NEARLY_ALL:
        noisy = SureDrift(arena, game.space.pieces)
        sturdy = descend(noisy, answers.of_game(noisy, arena.seconds_per_trial), trials, rng).best(1)
        if (its_share := _error_share(task, algorithm, noisy.attack(sturdy), rng)) > share:
            best, attack, share = sturdy, noisy.attack(sturdy), its_share
    replays = np.zeros(_REPLAYS, np.int64)
    quiet_share = errs(best.edges[replays], best.points[replays], np.zeros(_REPLAYS)).mean()
    return Bias(size, attack, bool(min(quiet_share, share) >= _NEARLY_ALL))


def _most_promising(
    arena: Arena, answers: Answers, trials: int, rng: np.random.Generator
) -> tuple[DriftAlone, Errs, Chains]:
    """Screens each way to cut time into pieces, until one of them causes an error."""
    screenings = []
    for pieces in (
        arena.timetable.own_pieces(),
        *arena.timetable.cycles(len(arena.task.arm_set.graph.vertices)),
    ):
        game = DriftAlone(arena, pieces)
        errs = answers.of_game(game, arena.seconds_per_trial)
        screenings.append((game, errs, guesses := screened(game, errs, trials, rng)))
        if guesses.levels[0] < 0:
            break
    return min(screenings, key=lambda screening: screening[2].levels[0])


def _affordable(arena: Arena) -> Arena:
    """The arena at a smaller T, if its trials take long and a smaller T makes them quicker."""
    while not arena.timetable.is_in_phases:
        batches = batches_of(_FEWEST_TRIALS) / 2  # so few trials leave out some stages
        seconds = _FEWEST_TRIALS * arena.seconds_per_trial + batches * arena.seconds_per_batch
        if seconds <= _LONGEST_SECONDS:
            break
        smaller = arena.task.arena(arena.budget * min(_LONGEST_SECONDS / seconds, 0.8))
        if smaller.budget >= arena.budget or smaller.timetable.is_in_phases:
            break
        arena = smaller
    return arena


def _error_share(task: Task, algorithm: Algorithm, attack: Attack, rng: np.random.Generator) -> float:
    """The share of ordinary trials that err."""
    sampler = PlainSampler(task.instance(attack.sequence(algorithm.budget)), algorithm)
    trials = int(np.clip(1e9 * BIAS_SECONDS / 8 / sampler.nanoseconds(), 8, _MOST_CHECKS))
    return sampler.run(trials, rng).failures / trials
