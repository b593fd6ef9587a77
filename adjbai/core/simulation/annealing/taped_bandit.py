"""A bandit whose randomness is a given array of normal numbers, with a row for each trial."""

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.environments.single_rounds import SingleRounds
from adjbai.core.errors import InfeasibleError
from adjbai.core.simulation.annealing import draws
from adjbai.core.simulation.annealing.binning import Bin, Binning
from adjbai.core.simulation.bandit import Bandit

# A run's time grows with the square of the tape's length: there are more levels, and each takes longer.
LONGEST_TAPE = 8192


class TapedBandit(Bandit):
    """With standard normal numbers and the weights exp(``log_weights``), it has the law of ``Bandit``.

    If the tape is too short, it is extended by new numbers of standard deviation ``scale``.
    """

    def __init__(self, binning: Binning, normals: Floats, scale: float, rng: np.random.Generator) -> None:
        super().__init__(binning.instance, len(normals), rng)
        self._binning, self._scale = binning, scale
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
        heads = draws.binomials(self._tape(arms), counts, np.full(len(arms), 0.5))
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
        rest = np.zeros(counts.shape)
        if not group.is_constant:
            rest = group.rest.shuffled_sums(self._rng, counts, arms, starts)
        if self._instance.noise.bernoulli:
            return rest + draws.binomials(self._tape(arms), counts - rest.astype(np.int64), group.floor[arms])
        return rest + counts * group.floor[arms]

    def _blocked_round_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        """Blocks cancel most of the drift, so their order is left to ``rng``."""
        instance, binning = self._instance, self._binning
        if not instance.noise.bernoulli:
            return instance.shuffled_sums(self._rng, counts, arms, starts, block)
        means = instance.base[arms] + instance.sequence.round_profile @ instance.loadings[arms].T
        floors = np.array([one.floor[arms] for one in binning.bins])
        sums, failures = draws.blocked_first_tosses(
            self._rng, counts, np.array(starts), block, binning.bin_of_round, means, floors
        )
        for index in np.flatnonzero(failures.any(axis=(1, 2))):
            sums += draws.binomials(self._tape(arms), failures[index], floors[index])
        return sums
