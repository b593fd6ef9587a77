"""Arms, a parameter sequence and noise: the rewards that an algorithm meets, and what counts as an error."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats
from adjbai.core.bandit.law import RewardLaw
from adjbai.core.bandit.nonlinear import means_of
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.ranking import TIED_GAP, Ranking, rank_arms, rank_means, require_dimension
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES

# Rough costs in nanoseconds. They choose the sampler and size the batches, so they are fixed, not measured.
_PER_TABLE_ENTRY = 50.0
_PER_ROUND = 2.0
_PER_ARM = 20.0


class Instance:
    """In segment s, arm k has the mean ``base[k] + loadings[k] @ sequence.profile[s]``, baseline included.

    Under a logistic link, ``sequence`` is the given θ with more columns in its profile (see ``nonlinear``).
    """

    def __init__(self, arm_set: ArmSet, sequence: ThetaSequence, noise: Noise, epsilon: float = 0.0) -> None:
        require_dimension(sequence.base, arm_set, "theta")
        self.arm_set, self.noise, self.epsilon = arm_set, noise, epsilon
        self.law = RewardLaw.of(noise, arm_set.noise_scales)
        self.sequence, self.base, self.loadings, self._true_means = means_of(arm_set, sequence, noise)
        if self.law.mean_is_chance and (noise.link == "linear" or noise.offsets):
            self._require_probabilities()

    def on_segments(self, sequence: ThetaSequence) -> Self:
        """The same means on some of this instance's segments, in any order. It only draws rewards."""
        part = copy.copy(self)
        part.sequence = sequence
        return part

    @cached_property
    def ranking(self) -> Ranking:
        if self._true_means is not None:
            return rank_means(self.arm_set, self._true_means, self.sequence.budget)[0]
        return rank_arms(self.arm_set, self.sequence)

    @cached_property
    def regrets(self) -> Floats:
        """How far each candidate's mean is below the best one's. A copy counts as its original."""
        if self._true_means is not None:
            return rank_means(self.arm_set, self._true_means, self.sequence.budget)[1]
        rows, representative = self.arm_set.candidates, self.arm_set.graph.representative
        return ((rows[self.ranking.best] - rows[representative]) @ self.sequence.mean).clip(min=0)

    @cached_property
    def is_error(self) -> Bools:
        """For each candidate, whether recommending it is an error. One within ε of the best is none."""
        if self.epsilon or self._true_means is not None:
            return self.regrets > self.epsilon * (1 + TIED_GAP)
        return self.arm_set.graph.representative != self.ranking.best

    @cached_property
    def overall_means(self) -> Floats:
        """Each arm's mean over all T rounds."""
        return self.base + self.loadings @ self.sequence.mean_profile

    @property
    def forgives_a_vertex(self) -> bool:
        """Whether ε makes an error of a non-adaptive algorithm rarer than a miss of the best arm."""
        return int(np.count_nonzero(~self.is_error[self.arm_set.graph.vertices])) > 1

    def by_segment(self, arms_played: int) -> bool:
        """Whether the segment × arm table is the cheaper sampler."""
        table, rounds = self._costs(arms_played)
        too_long = self.sequence.budget * self.loadings.shape[1] > MAX_SEQUENCE_ENTRIES
        return table <= rounds or (too_long and len(self.sequence.lengths) < self.sequence.budget)

    def nanoseconds(self, arms_played: int) -> float:
        table, rounds = self._costs(arms_played)
        return _PER_ARM * arms_played + (table if self.by_segment(arms_played) else rounds)

    def _costs(self, arms_played: int) -> tuple[float, float]:
        segments, rank = self.sequence.profile.shape
        per_round = _PER_ROUND + (rank - 1) / 2 + 3 * self.law.mean_is_chance
        entries = (segments - 1 + 3 * segments * self.law.mean_is_chance) * arms_played
        rounds = self.sequence.budget * per_round + 2 * _PER_TABLE_ENTRY * arms_played
        return _PER_TABLE_ENTRY * entries, rounds

    def _require_probabilities(self) -> None:
        for rows in self.sequence.extreme_rows():
            chances = self.base + rows @ self.loadings.T
            if chances.min() < -1e-12 or chances.max() > 1 + 1e-12:
                mean = "baseline + xᵀθ" if self.noise.is_linear else "the mean with its offset"
                raise InfeasibleError(
                    f"bernoulli rewards need success probabilities in [0, 1], but {mean} runs from "
                    f"{chances.min():.4g} to {chances.max():.4g}"
                )
