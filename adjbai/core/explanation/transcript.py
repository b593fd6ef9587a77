"""Trials phase by phase: what each arm gave, beside what could be expected of it."""

from typing import NamedTuple, Self

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.algorithms.trial import play
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase
from adjbai.core.bandit.recorders import PhaseLog
from adjbai.core.bandit.single_rounds import PlayedRounds
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.estimation.player import Player

# Places within a phase at which its drift is sampled. Steps of the golden ratio match no drift's period.
_PLACES = np.arange(512) * (1 + 5**0.5) / 2 % 1


class Transcript(NamedTuple):
    """The first four are (trial, phase, arm). They are 0 in the phases that a trial does not have."""

    counts: Ints
    sums: Floats  # of the rewards, as the algorithm sees them
    expected_sums: Floats  # given the counts
    variances: Floats  # of the sums, from the noise and from the order of the pulls
    recommended: Ints

    @property
    def ends(self) -> Ints:
        """The rounds (trial, phase) that have been played at the end of each phase."""
        return self.counts.sum(axis=2).cumsum(axis=1)

    @property
    def starts(self) -> Ints:
        return self.ends - self.counts.sum(axis=2)

    def rows(self, index: Ints | Bools) -> "Transcript":
        return Transcript._make(field[index] for field in self)

    def with_phases(self, phases: int) -> "Transcript":
        """The same trials in tables of this length. The phases that are cut off must be empty."""
        padding = (0, 0), (0, max(phases - self.counts.shape[1], 0)), (0, 0)
        tables = [np.pad(table[:, :phases], padding) for table in self[:4]]
        return Transcript._make([*tables, self.recommended])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        phases = max(part.counts.shape[1] for part in parts)
        return cls._make(map(np.concatenate, zip(*(part.with_phases(phases) for part in parts), strict=True)))


def z_scores(excess: Floats, variances: Floats) -> Floats:
    """Luck, in standard deviations. Where nothing is random, there is none."""
    return np.divide(excess, np.sqrt(variances), out=np.zeros(np.shape(excess)), where=variances > 0)


def candidate_terms(instance: Instance) -> Floats:
    """A row for each candidate: its base mean, and then its loadings on the sequence's profile.

    For candidates that are not arms, these give zᵀθ, which a link turns into the mean.
    """
    if not instance.arm_set.has_candidates:
        return np.c_[instance.base, instance.loadings]
    return instance.arm_set.candidates @ np.vstack([instance.sequence.base, instance.sequence.directions]).T


class WindowMeans:
    """An instance's means within windows of rounds. A window runs from its start up to its end."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self._sequence = instance, instance.sequence

    def means(self, starts: Ints, ends: Ints) -> Floats:
        """Each arm's mean in each window, baseline included."""
        profile = self._sequence.mean_profile_between(starts, ends)
        return self.instance.base + profile @ self.instance.loadings.T

    def variances(self, starts: Ints, ends: Ints) -> Floats:
        """The variance (window, arm) of each arm's mean over the rounds of each window."""
        loadings, sequence = self.instance.loadings, self._sequence
        found = np.zeros((len(starts), len(loadings)))
        drifts = sequence.ends.searchsorted(starts, "right") < sequence.ends.searchsorted(ends - 1, "right")
        for start, end in np.unique(np.c_[starts, ends][drifts], axis=0):
            profile = sequence.profile[sequence.ends.searchsorted(start + _PLACES * (end - start), "right")]
            found[(starts == start) & (ends == end)] = (profile @ loadings.T).var(axis=0)
        return found


class _MomentLog:
    """A ``Recorder`` that keeps three logs: of the rewards, of their means and of their variances."""

    def __init__(self, drift: WindowMeans, trials: int, horizon: int) -> None:
        self._drift, self._law = drift, drift.instance.law
        sizes = trials, len(drift.instance.base), horizon
        self.rewards, self.means, self.variances = PhaseLog(*sizes), PhaseLog(*sizes), PhaseLog(*sizes)

    def add_phase(self, phase: Phase, sums: Floats) -> None:
        counts, law = phase.counts, self._law.of_arms(phase.arms)
        rounds = counts.sum(axis=1)
        window = phase.starts, phase.starts + rounds
        means = self._drift.means(*window)[:, phase.arms]
        spread = self._drift.variances(*window)[:, phase.arms]
        # An arm's rounds are a sample, without replacement, of the phase's.
        from_order = spread * (rounds[:, None] - counts) / np.maximum(rounds[:, None] - 1, 1)
        # The variance of a 0/1 reward at the phase's mean chance holds the spread already.
        from_noise = (law.variances(means) - law.mean_is_chance * spread).clip(min=0)
        self.rewards.add_phase(phase, sums)
        self.means.add_phase(phase, counts * (means - law.baseline))
        self.variances.add_phase(phase, counts * (from_noise + from_order))

    def add_rounds(self, played: PlayedRounds) -> None:
        means = played.means()
        self.rewards.add_rounds(played)
        self.means.add_rounds(played, means - self._law.baseline)
        self.variances.add_rounds(played, self._law.of_arms(played.pulled).variances(means))

    def transcript(self, recommended: Ints) -> Transcript:
        counts, sums = self.rewards.phases()
        return Transcript(counts, sums, self.means.phases().sums, self.variances.phases().sums, recommended)


def transcribe(player: Player, tapes: Tapes, horizon: int, alone: bool = False) -> Transcript:
    """Plays the tapes as one batch or, with ``alone``, each as a batch of its own.

    ``horizon`` is the number of rounds over which the stretches of single rounds are spread.
    """
    drift, trials, parts = WindowMeans(player.instance), len(tapes.seeds), []
    for batch in [tapes.rows(slice(row, row + 1)) for row in range(trials)] if alone else [tapes]:
        log = _MomentLog(drift, len(batch.seeds), horizon)
        parts.append(log.transcript(player.play(batch, [log]).recommended))
    return Transcript.joined(parts)


def transcribe_fresh(
    instance: Instance, algorithm: Algorithm, trials: int, horizon: int, rng: np.random.Generator
) -> Transcript:
    """Ordinary trials. Tapes would need weights for that, where 0/1 rewards drift."""
    log = _MomentLog(WindowMeans(instance), trials, horizon)
    return log.transcript(play(algorithm, FreshRewards(instance, trials, rng), [log]).recommended)
