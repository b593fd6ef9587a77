"""Measures the errors near a ``Mixture``, by sequential Monte Carlo from that mixture to the true law.

With q the mixture and φ the true law, the particles follow q^(1 − β)·φ^β among the tapes that err, while β
rises from 0 to 1. In one jump this would be importance sampling, whose weights vary too much in a region with
many walls. The estimate is unbiased for the whole error, but in practice it sees only the ways that q covers.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from adjbai.core.bandit.tape.tapes import SEEDS, Tapes, new_seeds
from adjbai.core.estimation.annealing.particles import Particles, ScaledPlayer
from adjbai.core.estimation.annealing.population import Population, accept_errors
from adjbai.core.estimation.annealing.second_search.mixture import Mixture, picked_parts

# These constants affect only the speed and the variance.
_WEIGHT_DEVIATION = 0.5  # of the log-weights of one level
_MOST_LEVELS = 30
_MOVES_PER_LEVEL = 4
_ACCEPTED_SHARE = 0.3  # at which the length of a step aims
_MOST_BATCHES = 16  # of draws from the mixture, to find the first errors


class Bridge(NamedTuple):
    mixture: Mixture
    error_share: float  # among the mixture's tapes
    levels: list[tuple[float, float]]  # β, and the length of a step there
    reseeding: float

    @property
    def plays(self) -> float:
        """The times that a crossing plays the algorithm, for each of its particles."""
        return 1 / self.error_share + _MOVES_PER_LEVEL * len(self.levels)


def build(
    player: ScaledPlayer, mixture: Mixture, size: int, reseeding: float, rng: np.random.Generator
) -> tuple[Bridge, Population] | None:
    """Crosses once, and chooses the levels on the way. Returns None if no tape of the mixture errs."""
    batches = [_errors(player, mixture, size, rng)]
    while sum(len(one.erred) for one in batches) < size and len(batches) < _MOST_BATCHES:
        batches.append(_errors(player, mixture, size, rng))
    errors, trials = Particles.joined(batches), size * len(batches)
    if not len(errors.erred):
        return None
    bridge = Bridge(mixture, max(len(errors.erred) / trials, 1 / _MOST_BATCHES), [], reseeding)
    population, beta, step = Population(player, errors, trials, 1.0, size, rng), 0.0, 0.5
    while beta < 1:
        spread = max(float(mixture.log_ratio(population.particles.normals).std()), _WEIGHT_DEVIATION)
        least = (1 - beta) / (_MOST_LEVELS - len(bridge.levels))
        rise = min(max(_WEIGHT_DEVIATION / spread, least), 1 - beta)
        beta = 1.0 if rise == 1 - beta else beta + rise
        bridge.levels.append((beta, step))
        accepted = _advance(population, bridge, rise, beta, step, 1, rng)
        step = min(step * math.exp(2 * (accepted - _ACCEPTED_SHARE)), 1.0)
    return bridge, population


def cross(
    player: ScaledPlayer, bridge: Bridge, size: int, sweeps: int, rng: np.random.Generator
) -> Population | None:
    """Its population's weights add up to an unbiased estimate. None stands for an estimate of 0."""
    trials = math.ceil(size / bridge.error_share)
    errors = _errors(player, bridge.mixture, trials, rng)
    if not len(errors.erred):
        return None
    population, before = Population(player, errors, trials, 1.0, size, rng), 0.0
    for beta, step in bridge.levels:
        _advance(population, bridge, beta - before, beta, step, sweeps, rng)
        before = beta
    return population


def _errors(player: ScaledPlayer, mixture: Mixture, trials: int, rng: np.random.Generator) -> Particles:
    parts = rng.choice(len(mixture.parts), trials, p=np.exp(mixture.log_shares))
    played = player.play(Tapes(mixture.drawn(parts, rng), new_seeds(rng, trials, SEEDS)))
    return played.rows(played.erred)


def _advance(
    population: Population,
    bridge: Bridge,
    rise: float,
    beta: float,
    step: float,
    sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Raises β, and makes the level's moves. Returns the share of them that were accepted."""
    mixture, accepted = bridge.mixture, []
    population.reweigh(-rise * mixture.log_ratio(population.particles.normals))
    means = np.array([part.mean for part in mixture.parts])
    for _ in range(sweeps * _MOVES_PER_LEVEL):
        # A step of Crank and Nicolson within one part keeps q, so the test needs only the factor (φ/q)^β.
        normals = population.particles.normals
        log_ratios = mixture.log_ratios(normals)
        parts = picked_parts(log_ratios, rng)
        lengths = np.minimum(step * np.exp(rng.uniform(-1, 1, (len(parts), 1))), 1)
        kept, fresh = normals - means[parts], mixture.drawn(parts, rng) - means[parts]
        moved = means[parts] + np.sqrt(1 - lengths**2) * kept + lengths * fresh
        loss = beta * (mixture.log_ratio(moved) - logsumexp(log_ratios, axis=0))
        rows = np.flatnonzero(loss < rng.standard_exponential(len(loss)))
        accepted.append(accept_errors(population.candidates(moved, rows, bridge.reseeding)))
    return float(np.mean(accepted))
