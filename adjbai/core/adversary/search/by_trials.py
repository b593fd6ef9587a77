"""The search by ordinary trials, at a budget at which errors are common.

It serves algorithms whose luck cannot be chosen phase by phase. For the others it adds a sequence for small
budgets, where many ways to err count together and the cheapest one says little.
"""

import math

import numpy as np
from scipy.special import ndtri

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.arena import Arena
from adjbai.core.adversary.search.descent import Chains, Errs, moved
from adjbai.core.adversary.search.jumps import jump_deviations, jumping_attack, noisiest_directions
from adjbai.core.adversary.search.sequences import unit
from adjbai.core.adversary.search.timetable import Pieces
from adjbai.core.adversary.search.worlds import Worlds
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.environments.symmetry import influence_factors

# Counts of errors are noisy, so these keep the numbers that are steered few, and the trials for each many.
_MOST_PIECES, _MOST_EDGES, _GUESSES = 6, 8, 96
_SURVIVORS = 32, 11, 4, 1  # of the rounds of the tournament
_STEPS = np.geomspace(1.0, 0.5, 12)
_FOR_LEVEL, _FOR_TOURNAMENT, _FOR_DESCENT, _FOR_DUEL = 0.04, 0.36, 0.4, 0.2  # shares of the trials
_LEVEL_ROUNDS = 4
_DIRECTION_STEP = 0.2  # the first step of the jumps' direction, which begins with a length of 1
_LEAST_DEVIATIONS = 0.3  # keeps a share of errors near or above 1/2 from calling for an infinite gap
BATCHES = _LEVEL_ROUNDS + len(_SURVIVORS) + len(_STEPS) + 1


class DriftAndNoise:
    """A level l pushes by sinh(l) gaps. That stands in for a change of T, and keeps errors countable."""

    # Rarer errors would show the tail better, but fewer of them could be counted.
    error_share, is_random = 0.08, True
    lowest, highest = -math.asinh(8), math.asinh(0.9)

    def __init__(self, arena: Arena) -> None:
        timetable = arena.timetable
        even = Pieces(np.linspace(0, arena.budget, _MOST_PIECES + 1), arena.budget)
        self._phases = timetable.own_pieces() if timetable.is_in_phases else even
        self.arena, self.space = arena, arena.space(self._phases.merged(_MOST_PIECES))
        self.edges = min(len(self.space.edges.pairs), _MOST_EDGES)
        self.steps = np.r_[self.space.steps, np.full(self.space.dimension, _DIRECTION_STEP)]

    def guesses(self, edges: Ints, is_still: Bools, rng: np.random.Generator) -> Floats:
        arm_set, shares = self.arena.task.arm_set, self.arena.allocation / self.arena.allocation.sum()
        points, candidates = influence_factors(arm_set, shares)
        best, rival = candidates[self.space.edges.pairs[edges].T]
        directions = noisiest_directions(arm_set.arms, shares, (rival - best) @ points.T)
        return np.hstack([self.space.openings(edges, rng) * ~is_still[:, None], directions])

    def errs(self, edges: Ints, points: Floats, levels: Floats, rng: np.random.Generator) -> Bools:
        sequences, directions = self.space.sequences(edges, points), self._directions(points)
        jumps = directions * jump_deviations(self.arena, sequences.thetas, directions)[..., None]
        thetas = self.space.pushed(edges, sequences, np.sinh(levels))
        worlds = Worlds(self.arena.noisy, self.space.pieces, thetas, rng, jumps if jumps.any() else None)
        return self.arena.errs(worlds, sequences.thetas)

    def attack(self, edge: Ints, point: Floats) -> Attack:
        (mean,), (thetas,) = self.space.sequences(edge, point)
        thetas = thetas[self.space.pieces.at(self._phases.ends - 1)]
        directions = np.broadcast_to(self._directions(point)[0], thetas.shape)
        return jumping_attack(self.arena, mean, self._phases.shares, thetas, directions)

    def _directions(self, points: Floats) -> Floats:
        return unit(points[:, None, -self.space.dimension :])


def by_trials(game: DriftAndNoise, errs: Errs, trials: int, rng: np.random.Generator) -> tuple[float, Attack]:
    """A tournament among guesses, and a descent from its winner.

    Returns the exponent per round that the attack would have if the estimates were normal, and the attack.
    """
    edges, level = np.arange(_GUESSES) % game.edges, 0.0
    points = game.guesses(edges, np.arange(_GUESSES) < game.edges, rng)

    def error_shares(edges: Ints, points: Floats, level: float, share_of_trials: float) -> Floats:
        replays = max(int(share_of_trials * trials / len(edges)), 1)
        played = np.repeat(np.arange(len(edges)), replays)
        erred = errs(edges[played], points[played], np.full(len(played), level))
        return (erred.reshape(-1, replays).sum(axis=1) + game.error_share) / (replays + 1)

    def adjusted(level: float, share: float) -> float:
        """The level at which a point that has this share of errors would have the wanted one."""
        gaps = (1 - math.sinh(level)) * _deviations(game.error_share) / _deviations(share)
        return float(np.clip(math.asinh(1 - gaps), game.lowest, game.highest))

    for _ in range(_LEVEL_ROUNDS):
        level = adjusted(level, error_shares(edges, points, level, _FOR_LEVEL / _LEVEL_ROUNDS).mean())
    for count in _SURVIVORS:
        shares = error_shares(edges, points, level, _FOR_TOURNAMENT / len(_SURVIVORS))
        kept = np.argsort(-shares, kind="stable")[:count]
        edges, points, level = edges[kept], points[kept], adjusted(level, shares[kept].mean())

    pairs = int(_FOR_DESCENT * trials / len(_STEPS) / 2)
    # So faint a gradient needs long moves. They may go astray, so the winner stays in for a last duel.
    descended = moved(
        game, errs, Chains(edges, points, np.array([level])), _STEPS, pairs, pairs**0.5 / 4, rng
    )
    points = np.vstack([points, descended])
    shares = error_shares(np.tile(edges, 2), points, level, _FOR_DUEL)
    exponent = (_deviations(shares.max()) / (1 - math.sinh(level))) ** 2 / 2 / game.arena.budget
    return exponent, game.attack(edges, points[[shares.argmax()]])


def _deviations(share: float) -> float:
    return max(-float(ndtri(share)), _LEAST_DEVIATIONS)
