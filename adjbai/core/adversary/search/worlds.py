"""Rewards for a batch in which every trial meets a sequence of its own."""

from collections.abc import Iterator
from copy import copy

import numpy as np
from scipy.special import expit

from adjbai.core.adversary.search.timetable import Pieces
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.fresh import FreshRewards, fresh_inputs
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase, gaussian
from adjbai.core.bandit.single_rounds import PlayedRounds, SingleRounds, StepInputs
from adjbai.core.design.rounding import rounded_counts
from adjbai.core.environments.noise import Noise


class Worlds(FreshRewards):
    """Trial i has θ = ``thetas[i, s]`` in piece s, plus ``swings[i, s]`` in even rounds and minus it in odd.

    ``instance`` gives the arms and the noise. Its own θ is not used.
    A phase that spans several pieces gets their average θ, so the luck of its order is left out there.
    """

    def __init__(
        self,
        instance: Instance,
        pieces: Pieces,
        thetas: Floats,
        rng: np.random.Generator,
        swings: Floats | None = None,
    ) -> None:
        super().__init__(instance, len(thetas), rng)
        self.pieces, self.thetas = pieces, thetas
        offsets = instance.noise.offsets_for(self.arms) + instance.law.baseline
        self.means = linked(instance.noise, thetas @ instance.arm_set.arms.T) + offsets  # (trial, piece, arm)
        self._swings = None if swings is None else swings @ instance.arm_set.arms.T

    def mean_sums(self, phase: Phase) -> Floats:
        overlaps = self.pieces.overlaps(phase.starts, phase.counts.sum(axis=1))
        sums = phase.counts * np.vecmat(overlaps, self.means)[:, phase.arms]
        if self._swings is None:
            return sums
        return sums + self._even_less_odd(phase) * np.vecmat(overlaps, self._swings)[:, phase.arms]

    def successes(self, phase: Phase) -> Floats:
        chances = self.mean_sums(phase) / phase.counts.clip(min=1)
        return self.rng.binomial(phase.counts, chances.clip(0, 1)).astype(float)

    def single_rounds(self, arms: Ints, starts: Ints) -> PlayedRounds:
        index = np.arange(self.trials), self.pieces.at(starts)
        swings = 0 if self._swings is None else _signs(starts)[:, None] * self._swings[index]
        means, ends = self.means[index] + swings, np.array([self.budget])
        rounds = SingleRounds(means, np.zeros((self.arms, 0)), np.zeros((1, 0)), ends, self.instance.law)
        draws = self.instance.law.draws(self.rng, (self.trials, 1))
        return PlayedRounds(slice(self.trials), starts, arms[:, None], draws, rounds)

    def step_inputs(self, may_stop: bool) -> Iterator[StepInputs]:
        """The profile marks each segment's piece, so that a trial's loadings are simply its means."""
        ends = self.pieces.segments()[1].cumsum() if self._swings is None else np.arange(self.budget) + 1
        profile, means = np.eye(len(self.pieces))[self.pieces.at(ends - 1)], self.means
        if self._swings is not None:
            profile = np.hstack([profile, _signs(ends - 1)[:, None] * profile])
            means = np.hstack([means, self._swings])
        for trial, loadings in enumerate(np.ascontiguousarray(means.mT)):
            rounds = SingleRounds(np.zeros((1, self.arms)), loadings, profile, ends, self.instance.law)
            yield fresh_inputs(slice(trial, trial + 1), rounds, self.rng, may_stop)

    def _even_less_odd(self, phase: Phase) -> Floats:
        """How many more of each arm's pulls fall on even rounds than on odd, by the normal approximation."""
        rounds = phase.counts.sum(axis=1, keepdims=True).clip(min=1)
        average = rounds % 2 * _signs(phase.starts[:, None]) / rounds
        scatter = self.normal_sums(phase)
        scatter -= phase.counts * scatter.sum(axis=1, keepdims=True) / rounds
        return (
            phase.counts * average + np.sqrt((1 - average**2) * rounds / (rounds - 1).clip(min=1)) * scatter
        )


class QuietWorlds(Worlds):
    """Every reward is its mean, and drawn arms come up in their expected numbers."""

    def drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        return rounded_counts(rounds, weights, self.rng.random(self.trials))


def linked(noise: Noise, linear_means: Floats) -> Floats:
    return expit(linear_means) if noise.link == "logistic" else linear_means


def _signs(rounds: Ints) -> Ints:
    return 1 - rounds % 2 * 2


def quieted(instance: Instance, deviation: float) -> Instance:
    """The instance with only a trace of normal noise, which breaks exact ties as real noise would."""
    quiet = copy(instance)
    quiet.law = gaussian(np.full(len(instance.base), deviation), 0.0)
    return quiet
