"""The ``Recorder``s, which take note of what a batch of trials plays."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.law import Phase
from adjbai.core.bandit.single_rounds import PlayedRounds

_STRETCHES = 12  # single rounds are grouped into so many, which is few enough to read


class PullCounter:
    """Adds up each arm's pulls over all trials. With ``until``, it expects those before that round."""

    def __init__(self, arms: int, until: int | None = None) -> None:
        self.pulls, self._until = np.zeros(arms), until

    def add_phase(self, phase: Phase, sums: Floats) -> None:
        counts = phase.counts
        if self._until is not None:
            totals = ((self._until - phase.starts) / counts.sum(axis=1).clip(min=1)).clip(0, 1) @ counts
        elif counts.strides[0] == 0:  # All trials play the same counts.
            totals = counts[0] * float(len(counts))
        else:
            totals = np.einsum("nk->k", counts, dtype=float)
        self.pulls += np.bincount(phase.arms.astype(np.intp, copy=False), totals, len(self.pulls))

    def add_rounds(self, played: PlayedRounds) -> None:
        pulled = played.pulled if self._until is None else played.pulled[played.clocks < self._until]
        self.pulls += np.bincount(pulled.ravel(), minlength=len(self.pulls))


class Phases(NamedTuple):
    """What some trials played. A trial's phases come first, and the rest of its row is filled with zeros."""

    counts: Ints  # (trial, phase, arm)
    sums: Floats  # (trial, phase, arm), of the rewards


class PhaseLog:
    """Keeps each trial's pulls and reward sums, phase by phase.

    A phase is a call of ``play`` or ``draw`` in which the trial pulls some arm, or a stretch of single
    rounds. The stretches grow longer, since an algorithm's first rounds often decide the rest.
    """

    def __init__(self, trials: int, arms: int, budget: int) -> None:
        self._counts, self._sums = np.zeros((trials, 1, arms), np.int64), np.zeros((trials, 1, arms))
        self._phases = np.zeros(trials, np.int64)  # that each trial has begun
        self._stretch = np.full(trials, -1)  # of each trial's last round, or −1 if that was no single one
        self._stretch_ends = np.unique(np.ceil(budget * np.linspace(0, 1, _STRETCHES + 1)[1:] ** 2))

    def add_phase(self, phase: Phase, sums: Floats) -> None:
        rounds = phase.counts.sum(axis=1)
        # A run of calls that each play one round is how a round-by-round algorithm pulls.
        stretch = np.where(rounds == 1, self._stretch_ends.searchsorted(phase.starts, "right"), -1)
        trials = np.flatnonzero(rounds)
        numbers = self._numbered(trials, stretch[trials, None])
        self._add((trials[:, None], numbers, phase.arms), phase.counts[trials], sums[trials])

    def add_rounds(self, played: PlayedRounds, values: Floats | None = None) -> None:
        """``values`` (trial, round) are summed in place of the rewards."""
        values = played.rewards() if values is None else values
        trials = np.arange(len(self._phases))[played.trials]
        numbers = self._numbered(trials, self._stretch_ends.searchsorted(played.clocks, "right"))
        self._add((trials[:, None], numbers, played.pulled), 1, values)

    def phases(self) -> Phases:
        most = self._phases.max()
        return Phases(self._counts[:, :most], self._sums[:, :most])

    def _numbered(self, trials: Ints, stretches: Ints) -> Ints:
        """The number of the phase for each of these trials' next entries. A stretch of −1 begins one."""
        begins = (np.diff(stretches, prepend=self._stretch[trials, None]) != 0) | (stretches < 0)
        begun = self._phases[trials, None] + begins.cumsum(axis=1)
        self._phases[trials], self._stretch[trials] = begun[:, -1], stretches[:, -1]
        return begun - 1

    def _add(self, index: tuple[Ints, ...], counts: Ints | int, sums: Floats) -> None:
        if (most := self._phases.max()) > self._counts.shape[1]:
            padding = (0, 0), (0, most), (0, 0)
            self._counts, self._sums = np.pad(self._counts, padding), np.pad(self._sums, padding)
        np.add.at(self._counts, index, counts)
        np.add.at(self._sums, index, sums)
