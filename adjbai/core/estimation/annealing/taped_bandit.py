"""A bandit whose randomness is a given array of normal numbers, with a row for each trial."""

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.single_rounds import SingleRounds
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing import draws, pooled_tosses
from adjbai.core.estimation.annealing.binning import Bin, Binning

# A run's time grows with the square of the tape's length: there are more levels, and each takes longer.
LONGEST_TAPE = 8192


class TapedBandit(Bandit):
    """With standard normal numbers and the weights exp(``log_weights``), it has the law of ``Bandit``.

    If the tape is too short, it is extended by new numbers of standard deviation ``scale``. The weights of
    ``pooled_tosses`` are costly, so they are left out unless the bandit ``weighs_pooling``.
    """

    def __init__(
        self,
        binning: Binning,
        normals: Floats,
        scale: float,
        rng: np.random.Generator,
        weighs_pooling: bool = False,
    ) -> None:
        super().__init__(binning.instance, len(normals), rng)
        self._binning, self._scale, self._weighs_pooling = binning, scale, weighs_pooling
        self.normals = normals
        self.used: Bools = np.zeros(normals.shape, bool)
        self.log_weights = np.zeros(self.trials)
        self._cursors = np.zeros(self.trials, np.int64)

    def _tape(self, arms: Ints, steps: int = 1) -> draws.Tape:
        """The tape, with room for so many more steps. An arm that is listed twice gets a second slot."""
        every, slots = len(self._instance.arm_set), arms.astype(np.int64)
        copies = int(np.bincount(slots).max())
        if copies > 1:
            slots += every * np.tril(arms[:, None] == arms, -1).sum(axis=1)
        length = int(self._cursors.max()) + steps * copies * every
        if length > LONGEST_TAPE:
            raise InfeasibleError(
                f"a trial has too many phases and arms for annealing, which follows at most {LONGEST_TAPE:,} "
                "random draws"
            )
        if (missing := length - self.normals.shape[1]) > 0:
            self.normals = np.c_[self.normals, self._rng.normal(0, self._scale, (self.trials, missing))]
            self.used = np.c_[self.used, np.zeros((self.trials, missing), bool)]
        return draws.Tape(self.normals, self.used, self._cursors, self.log_weights, slots, copies * every)

    def _single_rounds(self) -> SingleRounds:
        raise InfeasibleError(
            'annealing follows single rounds only in a `Stepwise` algorithm; use method "auto"'
        )

    def _drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        return draws.multinomials(self._tape(arms), np.array(rounds), np.array(weights, order="C"))

    def _reward_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        counts, noise = np.array(counts, order="C"), self._instance.noise
        if block and not self._binning.segments:
            sums = self._blocked_round_sums(counts, arms, starts, block)
        else:
            sums = self._binned_sums(counts, arms, starts, block)
        if noise.bernoulli:
            return sums - noise.baseline * counts
        if not noise.noise:
            return sums
        if noise.gaussian:
            return sums + noise.noise * draws.gaussian_sums(self._tape(arms), counts)
        heads = draws.binomials(self._tape(arms), counts, np.full(counts.shape, 0.5))
        return sums + noise.noise * (2.0 * heads - counts)

    def _binned_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        """The sums without additive noise."""
        bins = (block and self._binning.segments) or self._binning.bins
        if len(bins) == 1:
            return self._sums_in(bins[0], counts, arms, starts)
        clocks, which = np.unique([starts, starts + counts.sum(axis=1)], return_inverse=True)
        before, after = np.array([one.rounds_before(clocks) for one in bins]).T[which]
        met = np.flatnonzero((after > before).any(axis=0))
        rooms = np.array((after - before)[:, met], order="C")
        if len(met) == 1:
            tables = counts[None]
        elif block:
            tables = draws.blocked_tables(self._tape(arms, len(met)), self._rng, counts, rooms, block)
        else:
            tables = draws.shuffled_tables(self._tape(arms, max(len(met) - 1, 0)), counts, rooms)
        sums = np.zeros(counts.shape)
        for index, table in zip(met, tables, strict=True):
            sums += self._sums_in(bins[index], table, arms, before[:, index])
        return sums

    def _sums_in(self, group: Bin, counts: Ints, arms: Ints, starts: Ints) -> Floats:
        if self._instance.noise.bernoulli:
            return self._successes_in(group, counts, arms, starts).astype(float)
        if group.is_constant:
            return counts * group.first_means[arms]
        return group.instance.shuffled_sums(self._rng, counts, arms, starts)

    def _successes_in(self, group: Bin, counts: Ints, arms: Ints, starts: Ints) -> Ints:
        if group.is_constant:
            return draws.binomials(self._tape(arms), counts, np.full(counts.shape, group.first_means[arms]))
        pooled = group.means_between(starts, starts + counts.sum(axis=1), arms).clip(0, 1)
        successes = draws.binomials(self._tape(arms), counts, pooled)
        if self._weighs_pooling:
            sequence = group.instance.sequence
            rounds = np.array(starts), self._chances(sequence.profile, arms), sequence.ends
            self.log_weights += pooled_tosses.shuffled_log_weights(
                self._rng, counts, successes, pooled, *rounds
            )
        return successes

    def _blocked_round_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        """Blocks cancel most of the drift, so their order is left to ``rng``."""
        instance, binning = self._instance, self._binning
        if not instance.noise.bernoulli:
            return instance.shuffled_sums(self._rng, counts, arms, starts, block)
        tape = self._tape(arms, len(binning.bins))
        rounds = binning.bin_of_round, self._chances(instance.sequence.round_profile, arms)
        return pooled_tosses.blocked_successes(
            tape, self._rng, counts, np.array(starts), block, *rounds, self._weighs_pooling
        )

    def _chances(self, profile: Floats, arms: Ints) -> Floats:
        return (self._instance.base[arms] + profile @ self._instance.loadings[arms].T).clip(0, 1)
