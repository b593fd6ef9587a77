"""Rewards whose random numbers are drawn afresh from a generator."""

from collections.abc import Iterator

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase
from adjbai.core.bandit.single_rounds import (
    FROM_TABLE,
    PlayedRounds,
    SingleRounds,
    StepInputs,
    groups_of_trials,
)
from adjbai.core.bandit.sums.drift import drifting_sums
from adjbai.core.bandit.tape.tapes import new_seeds


def fresh_inputs(trials: slice, rounds: SingleRounds, rng: np.random.Generator, may_stop: bool) -> StepInputs:
    """A table of T numbers for each trial is quickest, unless a trial may leave most of them unused."""
    if not may_stop:
        table = rounds.law.draws(rng, (len(rounds.base), int(rounds.ends[-1])))
        return StepInputs(trials, rounds, FROM_TABLE, table, rng, rng)
    from adjbai.core.bandit.seeded_rounds import FROM_SEEDS, SeededRounds  # it loads numba

    supply = SeededRounds.of(new_seeds(rng, len(rounds.base)), rounds.law.has_coin)
    return StepInputs(trials, rounds, FROM_SEEDS, supply, rng, rng)


class FreshRewards:
    """The ``RewardSource`` of independent trials, which is also the ``Luck`` of their phases."""

    def __init__(self, instance: Instance, trials: int, rng: np.random.Generator) -> None:
        self.instance, self.trials, self.rng = instance, trials, rng
        self.budget, self.arms = instance.sequence.budget, len(instance.arm_set)
        self._base = np.broadcast_to(instance.base, (trials, self.arms))
        self._rounds: SingleRounds | None = None

    def drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        return self.rng.multinomial(rounds, weights)

    def reward_sums(self, phase: Phase) -> Floats:
        return self.instance.law.sums(self, phase)

    def single_rounds(self, arms: Ints, starts: Ints) -> PlayedRounds:
        self._rounds = self._rounds or SingleRounds.of(self.instance, self._base)
        draws = self.instance.law.draws(self.rng, (self.trials, 1))
        return PlayedRounds(slice(self.trials), starts, arms[:, None], draws, self._rounds)

    def step_inputs(self, may_stop: bool) -> Iterator[StepInputs]:
        for group in [slice(0, self.trials)] if may_stop else groups_of_trials(self.trials, self.budget):
            yield fresh_inputs(group, SingleRounds.of(self.instance, self._base[group]), self.rng, may_stop)

    def mean_sums(self, phase: Phase) -> Floats:
        return drifting_sums(self.instance, phase, lambda: new_seeds(self.rng, len(phase.counts)))

    def successes(self, phase: Phase) -> Floats:
        return drifting_sums(self.instance, phase, lambda: new_seeds(self.rng, len(phase.counts)), self.rng)

    def heads(self, phase: Phase, chance: float) -> Ints:
        return self.rng.binomial(phase.counts, chance)

    def normal_sums(self, phase: Phase) -> Floats:
        same_in_all = phase.counts.strides[0] == 0
        sums = self.rng.standard_normal(phase.counts.shape)
        sums *= np.sqrt(phase.counts[0] if same_in_all else phase.counts)
        return sums


class StagedRewards(FreshRewards):
    """Each trial has constant ``means`` (trial, arm) of its own, whatever θ the instance has."""

    def __init__(self, instance: Instance, means: Floats, rng: np.random.Generator) -> None:
        super().__init__(instance, len(means), rng)
        self._base = means

    def mean_sums(self, phase: Phase) -> Floats:
        return phase.counts * self._base[:, phase.arms]

    def successes(self, phase: Phase) -> Floats:
        return self.rng.binomial(phase.counts, self._base[:, phase.arms]).astype(float)
