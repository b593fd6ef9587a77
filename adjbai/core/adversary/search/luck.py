"""The game of drift and luck together, for an algorithm in phases.

Far in the tail, an error has about the probability of the cheapest luck that causes it. So the help in this
game is luck of a given *cost*, which is −ln of its probability. The trials have no other randomness, and take
the same time at any T.

The luck of a phase is a tilt of its reward sums. Each arm is tilted in proportion to its influence on the
estimate that is to be moved, which is the cheapest way to move it. The phase's counts are known by then, so
the luck follows whatever the algorithm does. Three things are random, and each is taken to be normal:

- the noise;
- which pulls meet which θ, as θ jumps within the phase in the direction that adds most variance;
- the counts, if the algorithm draws its arms.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.arena import Arena
from adjbai.core.adversary.search.descent import Chains
from adjbai.core.adversary.search.jumps import (
    jump_deviations,
    jumping_attack,
    noisiest_directions,
    weighted_products,
)
from adjbai.core.adversary.search.sequences import unit
from adjbai.core.adversary.search.worlds import Worlds
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.law import Phase
from adjbai.core.design.rounding import rounded_counts
from adjbai.core.environments.symmetry import influence_factors

_MOST_PIECES = 16  # more phases share their θ and their aim, since the descent slows with each coordinate
_RIDGE = 1e-6  # lets a phase that does not span the arms have an influence
_COST_RANGE = -5.0, 2.0  # of ln(cost), around that of a good design; beyond it no constant is told apart
# The first steps of the descent. The aims of all pieces together have a length of 1.
_AIM_STEP, _CORRECTION_STEP, _DRAW_STEP = 0.25, 0.1, 0.3


class Luck(NamedTuple):
    """The luck of each trial of a batch."""

    aims: Floats  # (trials, pieces, rank): the difference whose estimate it moves, in whitened coordinates
    costs: Floats  # (trials, pieces), for each round
    corrections: Floats  # (trials, arms): added to the influence, for estimators other than least squares
    on_draws: Floats  # (trials,): how far the counts are tilted; least squares gains nothing from that
    offsets: Floats  # (trials,): for rounding the counts, which in a very short phase chooses the arm


class Chord(NamedTuple):
    """The phases of a batch of trials, one for each, and the direction in which θ jumps within them."""

    rounds: Ints
    thetas: Floats
    directions: Floats


class LuckyWorlds(Worlds):
    def __init__(self, game: "DriftAndLuck", thetas: Floats, luck: Luck, rng: np.random.Generator) -> None:
        super().__init__(game.arena.noisy, game.space.pieces, thetas, rng)
        self._game, self._luck, self._law = game, luck, game.arena.noisy.law
        self._clock = np.zeros(self.trials, np.int64)
        self._drawn_means: Floats | None = None
        self.chords: list[Chord] = []

    def drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        self._drawn_means, tilts = self._tilted(rounds, weights, arms, self._luck.on_draws)
        return rounded_counts(
            rounds, weights * np.exp(tilts - tilts.max(axis=1)[:, None]), self._luck.offsets
        )

    def reward_sums(self, phase: Phase) -> Floats:
        rounds, means, self._drawn_means = phase.counts.sum(axis=1), self._drawn_means, None
        if means is None:
            shares = phase.counts / rounds.clip(min=1)[:, None]
            means, _ = self._tilted(rounds, shares, phase.arms, np.zeros(self.trials))
        self._clock = phase.starts + rounds
        return phase.counts * ((means.clip(0, 1) if self._law.mean_is_chance else means) - self._law.baseline)

    def _tilted(self, rounds: Ints, shares: Floats, arms: Ints, on_draws: Floats) -> tuple[Floats, Floats]:
        """The mean reward that each arm shows, and the logarithm of the factor on its chance to be drawn."""
        overlaps = self.pieces.overlaps(self._clock, rounds)
        thetas, aims = np.vecmat(overlaps, self.thetas), unit(np.vecmat(overlaps, self._luck.aims))
        influence = self._game.influence(shares, arms, aims) + self._luck.corrections[:, arms]
        means, loadings = np.vecmat(overlaps, self.means)[:, arms], self.instance.arm_set.arms[arms]

        def centred(values: Floats) -> Floats:
            return values - np.vecdot(shares, values)[:, None]

        directions = noisiest_directions(loadings, shares, influence)
        self.chords.append(Chord(rounds, thetas, directions))
        jumps = jump_deviations(self._game.arena, thetas, directions)[:, None] * (directions @ loadings.T)
        # These are the changes, for a tilt of 1, in the means and in the logarithms of the counts.
        of_means = self._law.of_arms(arms).variances(means) * influence
        of_means += jumps * centred(influence * jumps)
        of_counts = on_draws[:, None] * centred(influence * (means - self._law.baseline))
        variances = np.vecdot(shares, influence * of_means + of_counts**2).clip(min=1e-300)
        tilts = np.sqrt(2 * np.vecdot(overlaps, self._luck.costs) / variances)[:, None]
        return means + tilts * of_means, tilts * of_counts


class DriftAndLuck:
    """A level is the logarithm of the luck's cost for each round."""

    error_share, is_random = 0.4, False

    def __init__(self, arena: Arena, usual_exponent: float) -> None:
        arm_set = arena.task.arm_set
        self.arena, self.space = arena, arena.space(arena.timetable.own_pieces().merged(_MOST_PIECES))
        self.edges = len(self.space.edges.pairs)
        self.lowest, self.highest = (math.log(usual_exponent) + end for end in _COST_RANGE)
        self._points, candidates = influence_factors(arm_set, arena.allocation)
        best, rival = candidates[self.space.edges.pairs.T]
        self._sides, self._precisions = unit(rival - best), arm_set.noise_scales**-2.0
        aims, arms = len(self.space.pieces) * self._points.shape[1], len(arm_set)
        self._splits = np.cumsum([len(self.space.steps), aims, arms])
        of_luck = np.repeat([_AIM_STEP / aims**0.5, _CORRECTION_STEP, _DRAW_STEP], [aims, arms, 2])
        self.steps = np.r_[self.space.steps, of_luck]

    def guesses(self, edges: Ints, is_still: Bools, rng: np.random.Generator) -> Floats:
        """The luck begins by favouring the rival equally at all times."""
        aims = np.sqrt(self.space.pieces.shares)[:, None] * self._sides[edges, None]
        of_draws = np.column_stack([np.ones(len(edges)), rng.standard_normal(len(edges))])
        of_luck = aims.reshape(len(edges), -1), np.zeros((len(edges), len(self._points))), of_draws
        return np.hstack([self.space.guesses(edges, is_still, rng), *of_luck])

    def errs(self, edges: Ints, points: Floats, levels: Floats, rng: np.random.Generator) -> Bools:
        thetas = self.space.sequences(edges, points).thetas
        return self.arena.errs(LuckyWorlds(self, thetas, self._luck(points, levels), rng), thetas)

    def outcome(self, chains: Chains) -> tuple[float, Attack]:
        """The best chain's cost per round, and its attack with the chords of the trial in which it errs."""
        edges, points, levels = chains.best(1)
        means, thetas = self.space.sequences(edges, points)
        luck = self._luck(points, levels.clip(max=self.highest))
        worlds = LuckyWorlds(self, thetas, luck, np.random.default_rng(0))
        self.arena.errs(worlds, thetas)
        return math.exp(levels[0]), self._attack(means[0], thetas[0], worlds.chords)

    def influence(self, shares: Floats, arms: Ints, aims: Floats) -> Floats:
        """Each arm's weight in the least-squares estimate of the aim, from pulls in these shares."""
        points, precisions = self._points[arms], self._precisions[arms]
        information = weighted_products(points, shares * precisions) + _RIDGE * np.eye(points.shape[1])
        return precisions * (np.linalg.solve(information, aims[..., None])[..., 0] @ points.T)

    def _luck(self, points: Floats, levels: Floats) -> Luck:
        _, aims, corrections, of_draws = np.split(points, self._splits, axis=1)
        aims = unit(aims).reshape(len(points), len(self.space.pieces), -1)
        costs = np.exp(levels)[:, None] * np.vecdot(aims, aims) / self.space.pieces.shares
        return Luck(aims, costs, corrections, of_draws[:, 0], ndtr(of_draws[:, 1]))

    def _attack(self, mean: Floats, thetas: Floats, chords: list[Chord]) -> Attack:
        budget, played = self.arena.budget, sum(chord.rounds[0] for chord in chords)
        unplayed = self.space.pieces.overlaps(np.array([played]), np.array([budget - played])) @ thetas
        chords = [*chords, Chord(np.array([budget - played]), unplayed, np.zeros_like(unplayed))]
        rounds, centres, directions = map(np.concatenate, zip(*chords, strict=True))
        kept = rounds > 0
        return jumping_attack(self.arena, mean, rounds[kept] / budget, centres[kept], directions[kept])
