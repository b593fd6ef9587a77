"""Unbiased estimates of a step algorithm's error, which can show that annealing has missed a way to err."""

import math

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.estimation.annealing.steps.player import StepPlayer
from adjbai.core.estimation.annealing.steps.streams import Coins

_TRIALS = 2048  # for each estimate; together they are about 2% of the plays of a cell
_SMALLEST_UNIFORM = 2.0**-53


def step_log_error(player: StepPlayer, log_error: float, rng: np.random.Generator) -> float:
    """The larger of two estimates. ``log_error`` is the one that annealing found."""
    return max(_unlucky_start(player, min(log_error, 0.0), rng), _rare_coin(player, rng))


def _unlucky_start(player: StepPlayer, log_error: float, rng: np.random.Generator) -> float:
    """Importance sampling in which the best arm's first pulls are unlucky, or a rival's are lucky, or both.

    Each trial has its own number of such pulls, and its luck has a chance of at least exp(``log_error``).
    """
    instance, trials = player.instance, np.arange(_TRIALS)
    pulls = rng.choice(player.lengths.cumsum(), (_TRIALS, 1))
    first_pulls = np.sqrt(player.lengths / pulls) * (player.lengths.cumsum() <= pulls)  # of unit length
    distances = math.sqrt(-2 * log_error / player.shape[2]) * rng.uniform(0.3, 1, _TRIALS)
    shapes = (distances[:, None] * first_pulls)[..., None]
    best_shares = rng.choice([1, 1, 0.5, 0], (_TRIALS, 1, 1))  # of the squared distance
    rivals = rng.choice(np.flatnonzero(instance.is_error), _TRIALS)
    shifts = np.zeros((_TRIALS, *player.shape))
    shifts[:, instance.ranking.best] = -np.sqrt(best_shares) * shapes
    shifts[trials, rivals] = np.sqrt(1 - best_shares) * shapes
    shifts = shifts.reshape(_TRIALS, -1)
    played = player.play(shifts + rng.standard_normal(shifts.shape), 1.0, rng)
    log_weights = np.vecdot(shifts * played.used, shifts / 2 - played.normals) + played.log_corrections
    return _log_mean(log_weights[played.erred])


def _rare_coin(player: StepPlayer, rng: np.random.Generator) -> float:
    """Importance sampling in which the algorithm's first uniform number of one step is near 0 or 1.

    The step is the recommendation in a third of the trials, and otherwise a round, which is often early.
    """
    budget = player.instance.sequence.budget
    rounds = (budget + 1) ** rng.random(_TRIALS) - 1
    steps = np.where(rng.random(_TRIALS) < 1 / 3, budget, rounds.astype(np.int64))
    # The distance from the nearer end of [0, 1] has a uniform logarithm.
    log_range = math.log(0.5 / _SMALLEST_UNIFORM)
    distances = 0.5 * np.exp(-log_range * rng.random(_TRIALS))
    coins = Coins(steps, np.where(rng.random(_TRIALS) < 0.5, distances, 1 - distances))
    normals = rng.standard_normal((_TRIALS, math.prod(player.shape)))
    played = player.play_given(normals, 1.0, rng, player.new_seeds(_TRIALS, rng), coins)
    log_weights = np.log(2 * log_range * distances) + played.log_corrections
    return _log_mean(log_weights[played.erred])


def _log_mean(log_weights: Floats) -> float:
    return float(np.logaddexp.reduce(log_weights)) - math.log(_TRIALS)
