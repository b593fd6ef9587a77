"""Arms, a parameter sequence and noise: the rewards that an algorithm meets, and the sampler for them."""

from functools import cached_property

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.law import RewardLaw
from adjbai.core.bandit.single_rounds import SingleRounds
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.ranking import TIED_GAP, Ranking, rank_arms, require_dimension
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES

# Rough costs in nanoseconds. They choose the sampler and size the batches, so they are fixed, not measured.
_PER_TABLE_ENTRY = 50.0
_PER_ROUND = 2.0
_PER_ARM = 20.0
_LARGEST_TABLE = 1 << 22  # rounds × arms; beyond the processor's cache a look-up is slower than a product


class Instance:
    def __init__(self, arm_set: ArmSet, sequence: ThetaSequence, noise: Noise, epsilon: float = 0.0) -> None:
        require_dimension(sequence.base, arm_set, "theta")
        self.arm_set, self.sequence, self.noise, self.epsilon = arm_set, sequence, noise, epsilon
        self.law = RewardLaw.of(noise, arm_set.noise_scales)
        self.base = arm_set.arms @ sequence.base + self.law.baseline
        self.loadings = arm_set.arms @ sequence.directions.T
        if noise.bernoulli:
            self._require_probabilities()

    @cached_property
    def ranking(self) -> Ranking:
        return rank_arms(self.arm_set, self.sequence)

    @cached_property
    def regrets(self) -> Floats:
        """How far each arm's mean reward is below the best arm's. A copy of an arm counts as that arm."""
        rows, representative = self.arm_set.candidates, self.arm_set.graph.representative
        return ((rows[self.ranking.best] - rows[representative]) @ self.sequence.mean).clip(min=0)

    @cached_property
    def is_error(self) -> Bools:
        """For each arm, whether recommending it is an error. An arm within ε of the best is none."""
        if self.epsilon:
            return self.regrets > self.epsilon * (1 + TIED_GAP)
        return self.arm_set.graph.representative != self.ranking.best

    @property
    def forgives_a_vertex(self) -> bool:
        """Whether ε makes an error of a non-adaptive algorithm rarer than a miss of the best arm."""
        return int(np.count_nonzero(~self.is_error[self.arm_set.graph.vertices])) > 1

    def reward_sums(
        self, rng: np.random.Generator, counts: Ints, arms: Ints, starts: Ints, block: int = 0
    ) -> Floats:
        """The sums when row i of ``counts`` pulls ``arms`` in random order from round ``starts[i]`` on."""
        sums = self.shuffled_sums(rng, counts, arms, starts, block)
        if self.noise.bernoulli:
            return sums - self.noise.baseline * counts
        if self.noise.noise_kind == "rademacher":
            return sums + self.noise.noise * (2.0 * rng.binomial(counts, 0.5) - counts)
        scatter = rng.standard_normal(counts.shape)
        scatter *= self.noise.noise * np.sqrt(counts[0] if counts.strides[0] == 0 else counts)
        return np.add(sums, scatter, out=scatter)

    def single_rounds(self, trials: int) -> SingleRounds:
        base = np.broadcast_to(self.base, (trials, len(self.base)))
        return SingleRounds(base, *self._drift, self.noise.bernoulli, float(self.noise.baseline))

    @cached_property
    def _drift(self) -> tuple[Floats, Floats, Ints]:
        """Arrays of one layout, since numba compiles a loop again for each layout that it meets."""
        profile = np.require(self.sequence.profile, float, ["C", "W"])
        return np.require(self.loadings, float, ["C", "W"]), profile, self.sequence.ends

    def shuffled_sums(
        self, rng: np.random.Generator, counts: Ints, arms: Ints, starts: Ints, block: int = 0
    ) -> Floats:
        """The reward sums without additive noise. With ``block``, they come in permuted blocks."""
        sequence, bernoulli = self.sequence, self.noise.bernoulli
        base, loadings = self.base[arms], self.loadings[arms]
        by_segment = self.by_segment(len(arms))
        if by_segment:
            means = base + sequence.profile @ loadings.T
            means = means.clip(0, 1) if bernoulli else means
            if len(means) == 1:
                return rng.binomial(counts, means[0]).astype(float) if bernoulli else counts * means[0]
        # The compiled samplers load here, so that a constant θ never waits for numba.
        counts, starts = np.array(counts, order="C"), np.array(starts)
        from adjbai.core.bandit.blocked import blocked_round_sums, blocked_segment_sums
        from adjbai.core.bandit.rounds import round_sums
        from adjbai.core.bandit.segments import segment_sums

        if by_segment:
            table = rng, counts, starts, means, sequence.ends, rng if bernoulli else None
            return blocked_segment_sums(*table, block) if block else segment_sums(*table)
        rounds = rng, counts, starts, base, *self.drift_by_round(loadings, counts.sum()), bernoulli
        sums = blocked_round_sums(*rounds, block) if block else round_sums(*rounds)
        return sums if bernoulli else sums + counts * base

    def drift_by_round(self, loadings: Floats, pulls: int) -> tuple[Floats, Floats]:
        """Returns ``loadings`` and ``profile`` for ``add_rewards``.

        If there are more ``pulls`` than rounds × arms, it is cheaper to multiply the two once, here.
        """
        profile = self.sequence.round_profile
        if loadings.shape[1] > 1 and len(profile) * len(loadings) <= min(pulls, _LARGEST_TABLE):
            return np.empty((len(loadings), 0)), profile @ loadings.T
        return loadings, profile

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
        per_round = _PER_ROUND + (rank - 1) / 2 + 3 * self.noise.bernoulli
        entries = (segments - 1 + 3 * segments * self.noise.bernoulli) * arms_played
        rounds = self.sequence.budget * per_round + 2 * _PER_TABLE_ENTRY * arms_played
        return _PER_TABLE_ENTRY * entries, rounds

    def _require_probabilities(self) -> None:
        for rows in self.sequence.extreme_rows():
            chances = self.base + rows @ self.loadings.T
            if chances.min() < -1e-12 or chances.max() > 1 + 1e-12:
                raise InfeasibleError(
                    "bernoulli rewards need success probabilities in [0, 1], but baseline + xᵀθ runs from "
                    f"{chances.min():.4g} to {chances.max():.4g}"
                )
