"""Rewards whose random numbers are read from tapes."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase
from adjbai.core.bandit.shuffling import Seeds
from adjbai.core.bandit.single_rounds import PlayedRounds, SingleRounds, StepInputs
from adjbai.core.bandit.sums.drift import drifting_sums
from adjbai.core.bandit.tape import draws, pooled_tosses
from adjbai.core.bandit.tape.binning import Bin, Binning
from adjbai.core.bandit.tape.own_draws import TapedGenerator
from adjbai.core.bandit.tape.seeded import seeds_for, table_of
from adjbai.core.bandit.tape.steps import SPREADS, STRETCHES, Stretches
from adjbai.core.bandit.tape.tapes import OpenTapes

PHASES, SINGLE_PULLS = "phases", "single pulls"  # the regions that this module reads
# Among the seeded numbers, a phase has a key for each bin, and then one for each of these uses.
_BLOCKS, _WEIGHTS, _BEYOND_TAPE, _SINGLE_PULL, _KEYS_PER_ROUND = 1 << 7, 2 << 7, 3 << 7, 4 << 7, 1021

# It may change the numbers that are about to become noise. It gets a region's name and numbers, and then the
# column, the arm, the pulls and the first round of each sum, which broadcast to (trials, sums).
BeforeNoise = Callable[[str, Floats, Ints, Ints, Ints, Ints], None]


class Coarsening:
    """The bins and the stretches of one instance, which say what a tape's columns decide.

    The stretches cover the first ``horizon`` pulls of each arm.
    """

    def __init__(self, instance: Instance, exponent: float, coarseness: float, horizon: int) -> None:
        self.instance, self.binning = instance, Binning(instance, exponent)
        self._coarseness, self._horizon = coarseness, horizon

    @cached_property
    def stretches(self) -> Stretches:
        return Stretches(self.instance, self._coarseness, self._horizon)


class TapedRewards:
    """The ``RewardSource`` that reads tapes, which is also the ``Luck`` of their phases.

    With tapes of standard normal numbers and the weights exp(``log_weights``), trials have their true law.
    A phase's weights are costly, so they are left out unless the source ``weighs``.
    """

    def __init__(
        self,
        coarsening: Coarsening,
        tapes: OpenTapes,
        weighs: bool = False,
        before_noise: BeforeNoise | None = None,
    ) -> None:
        self.instance, self._coarsening, self._tapes = coarsening.instance, coarsening, tapes
        self._weighs, self._before_noise = weighs, before_noise
        self.trials, self.budget = len(tapes.seeds), self.instance.sequence.budget
        self.arms = len(self.instance.arm_set)
        self._own_draws = TapedGenerator(tapes)
        self.rng: np.random.Generator = self._own_draws
        self._first_state = self._generator_state()
        self.log_weights = np.zeros(self.trials)
        self._cursors = np.zeros(self.trials, np.int64)
        self._spare_seeds = self._seeds(self._cursors, _BEYOND_TAPE)

    @property
    def left_the_tape(self) -> bool:
        """Whether the algorithm has made a draw that came from an ordinary generator."""
        return self._generator_state() != self._first_state

    def _generator_state(self) -> bytes:
        return self.rng.bit_generator.state["state"]["state"].tobytes()

    def drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        return draws.multinomials(self._reader(arms), np.array(rounds), np.array(weights, order="C"))

    def reward_sums(self, phase: Phase) -> Floats:
        sums = self.instance.law.sums(self, phase._replace(counts=np.array(phase.counts, order="C")))
        self._own_draws.phases += 1
        self._tapes.region(PHASES, int(self._cursors.max()))
        return sums

    def single_rounds(self, arms: Ints, starts: Ints) -> PlayedRounds:
        """Their noise comes from the seeds. The region's name only shows that such rounds were played."""
        self._tapes.region(SINGLE_PULLS, 1)
        normals = table_of(self._tapes.seeds, starts * _KEYS_PER_ROUND + _SINGLE_PULL, 1, True)
        numbers = ndtr(normals) if self.instance.law.has_coin else normals
        return PlayedRounds(slice(self.trials), starts, arms[:, None], numbers, self._rounds)

    def step_inputs(self, may_stop: bool) -> Iterator[StepInputs]:
        stretches = self._coarsening.stretches
        if self._before_noise:
            arms, pulls, starts = stretches.columns()
            for name in STRETCHES, SPREADS:
                self._before_noise(
                    name, self._tapes.region(name).normals, np.arange(len(arms)), arms, pulls, starts
                )
        return stretches.inputs(self._tapes, self.log_weights, self.rng.bit_generator)

    def mean_sums(self, phase: Phase) -> Floats:
        if phase.block and not self._coarsening.binning.segments:
            # Blocks cancel most of the drift, so their order is left to the seeds.
            return drifting_sums(self.instance, phase, lambda: self._seeds(phase.starts, _BLOCKS))
        return self._by_bin(phase, self._means_in)

    def successes(self, phase: Phase) -> Floats:
        binning = self._coarsening.binning
        if not phase.block or binning.segments:
            return self._by_bin(phase, self._successes_in)
        rounds = binning.bin_of_round, self._chances(self.instance.sequence.round_profile, phase.arms)
        given = self._seeds(phase.starts, _BLOCKS), phase.counts, np.array(phase.starts), phase.block
        return pooled_tosses.blocked_successes(self._reader(phase.arms), *given, *rounds)

    def heads(self, phase: Phase, chance: float) -> Ints:
        return draws.binomials(self._noise_reader(phase), phase.counts, np.full(phase.counts.shape, chance))

    def normal_sums(self, phase: Phase) -> Floats:
        return draws.gaussian_sums(self._noise_reader(phase), phase.counts)

    @cached_property
    def _rounds(self) -> SingleRounds:
        return SingleRounds.of(self.instance, np.broadcast_to(self.instance.base, (self.trials, self.arms)))

    def _seeds(self, starts: Ints, use: int) -> Seeds:
        """A seed for each trial. It follows the trial's own clock, so other trials have no effect on it."""
        return seeds_for(self._tapes.seeds, starts * _KEYS_PER_ROUND + use)

    def _reader(self, arms: Ints) -> draws.Reader:
        """An arm that is listed twice gets a second slot."""
        slots = arms.astype(np.int64)
        copies = int(np.bincount(slots).max())
        if copies > 1:
            slots += self.arms * np.tril(arms[:, None] == arms, -1).sum(axis=1)
        progress = self._spare_seeds, self._cursors, self.log_weights
        normals, used = self._tapes.region(PHASES)
        return draws.Reader(normals, used, *progress, slots, copies * self.arms, self._weighs)

    def _noise_reader(self, phase: Phase) -> draws.Reader:
        reader = self._reader(phase.arms)
        if self._before_noise:
            columns = reader.cursors[:, None] + reader.slots
            self._before_noise(
                PHASES, reader.normals, columns, phase.arms, phase.counts, phase.starts[:, None]
            )
        return reader

    def _by_bin(self, phase: Phase, sums_in: Callable[[Bin, int, Phase, Ints], Floats]) -> Floats:
        """Reads how many pulls of each arm fall in each bin, and adds up their sums.

        ``sums_in`` gets a bin, its number, the phase's pulls in it, and the bin's own clock at their start.
        """
        counts, arms, starts, block = phase
        binning = self._coarsening.binning
        bins = (block and binning.segments) or binning.bins
        if len(bins) == 1:
            return sums_in(bins[0], 0, Phase(counts, arms, starts), starts)
        clocks = np.concatenate([starts, starts + counts.sum(axis=1)])
        before, after = np.array([one.rounds_before(clocks) for one in bins]).T.reshape(2, len(starts), -1)
        met = np.flatnonzero((after > before).any(axis=0))
        rooms = np.array((after - before)[:, met], order="C")
        if block:
            tables = draws.blocked_tables(
                self._reader(arms), self._seeds(starts, _BLOCKS), counts, rooms, block
            )
        else:
            tables = draws.shuffled_tables(self._reader(arms), counts, rooms)
        sums = np.zeros(counts.shape)
        for number, table in zip(met.tolist(), tables, strict=True):
            sums += sums_in(bins[number], number, Phase(table, arms, starts), before[:, number])
        return sums

    def _means_in(self, group: Bin, number: int, part: Phase, clocks: Ints) -> Floats:
        if group.is_constant:
            return part.counts * group.first_means[part.arms]
        return drifting_sums(
            group.instance, part._replace(starts=clocks), lambda: self._seeds(part.starts, number)
        )

    def _successes_in(self, group: Bin, number: int, part: Phase, clocks: Ints) -> Floats:
        counts, arms, starts, _ = part
        if group.is_constant:
            chances = np.full(counts.shape, group.first_means[arms])
        else:
            chances = group.means_between(clocks, clocks + counts.sum(axis=1), arms).clip(0, 1)
        successes = draws.binomials(self._noise_reader(part), counts, chances)
        if self._weighs and not group.is_constant:
            sequence, seeds = group.instance.sequence, self._seeds(starts, _WEIGHTS + number)
            rounds = np.array(clocks), self._chances(sequence.profile, arms), sequence.ends
            self.log_weights += pooled_tosses.shuffled_log_weights(seeds, counts, successes, chances, *rounds)
        return successes.astype(float)

    def _chances(self, profile: Floats, arms: Ints) -> Floats:
        return (self.instance.base[arms] + profile @ self.instance.loadings[arms].T).clip(0, 1)
