"""Other estimates of an error, which can show that annealing has missed a way to err.

They are unbiased. They are usually far too low, but by Markov's inequality they are k times too high with a
chance of at most 1/k.
"""

import math

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.design.variance import squared_norms
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.player import Player

_TRIALS_AT_ONCE = 1024  # which bounds the memory
_SHIFTED_BATCHES = 4  # about 1% of the plays of a cell
_RIVALS = 8  # with more, each would get too few trials
# In gaps. At 2, the rival leads by as much as it really trails. Short looks need more to agree on the rival.
_SHIFTS = np.geomspace(0.5, 8, _TRIALS_AT_ONCE)
_MOST_PLAIN_TRIALS = 1e6  # the default cap, so that annealing hides no error that plain sampling would show
_MOST_PLAIN_NANOSECONDS = 2e9  # about the time of a quick cell


def shifted_log_error(player: Player, rng: np.random.Generator) -> float:
    """Importance sampling, in which θ moves towards a close rival."""
    instance = player.instance
    points, candidates = instance.arm_set.coordinates, instance.arm_set.candidate_coordinates
    differences = candidates - candidates[instance.ranking.best]
    is_rival = instance.is_error & differences.any(axis=1)  # no θ moves a copy whose offset is lower
    if not is_rival.any():
        return -math.inf
    differences = differences[is_rival]
    # Each row is the shortest change of θ that makes one rival tie with the best arm.
    ties = differences * (instance.regrets[is_rival] / squared_norms(differences))[:, None]
    deviations = np.sqrt(instance.law.variances(instance.overall_means))
    closest = (
        ties[np.argsort(squared_norms(ties))[:_RIVALS]] @ points.T / np.where(deviations, deviations, np.inf)
    )
    log_weights = [
        _shifted_log_weights(player, _SHIFTS[:, None] * rng.choice(closest, _TRIALS_AT_ONCE), rng)
        for _ in range(_SHIFTED_BATCHES)
    ]
    return float(np.logaddexp.reduce(np.concatenate(log_weights))) - math.log(np.size(log_weights))


def _shifted_log_weights(player: Player, shifts: Floats, rng: np.random.Generator) -> Floats:
    def shift(normals: Floats, columns: Ints, arms: Ints, pulls: Ints, starts: Ints) -> None:
        columns, moves = np.broadcast_arrays(columns, shifts[:, arms] * np.sqrt(pulls))
        on_tape = columns < normals.shape[1]
        normals[np.nonzero(on_tape)[0], columns[on_tape]] += moves[on_tape]

    tapes = Tapes.drawn(len(shifts), player.layout, rng)
    played = player.play(tapes, before_noise=shift)
    log_weights = np.vecdot(tapes.normals**2 - played.normals**2, played.used) / 2 + played.log_corrections
    return np.where(played.erred, log_weights, -np.inf)


def plain_log_error(plain: PlainSampler, rng: np.random.Generator) -> float:
    trials = min(_MOST_PLAIN_TRIALS, _MOST_PLAIN_NANOSECONDS / plain.nanoseconds())
    batches = math.ceil(trials / _TRIALS_AT_ONCE)
    errors = sum(plain.run(_TRIALS_AT_ONCE, rng).failures for _ in range(batches))
    return math.log(errors / (batches * _TRIALS_AT_ONCE)) if errors else -math.inf
