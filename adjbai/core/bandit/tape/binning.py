"""An instance's rounds, grouped into bins of nearly equal means.

The tape decides how many pulls of each arm fall in each bin. The order within a bin is drawn anew at every
play, so it must matter little. Unlike the bins of importance sampling, these keep their rounds in the order
of time, because a phase covers only a part of them.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bins import finer_bins
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.pooled_tosses import ORDERS
from adjbai.core.compiled.jit import compiled

MOST_BINS = 64  # each bin adds a number per arm to the tape
_FEW_SEGMENTS = 8  # so few get a bin each
# The variance that the order within bins may add to the logarithm of the chance of an error. At this value,
# about half of the erring trials still err when that order is drawn anew.
_UNRESOLVED_VARIANCE = 0.7


class Bin:
    """Some segments of an instance, played one after the other as an ``instance`` of their own."""

    def __init__(self, instance: Instance, segments: Ints) -> None:
        whole = instance.sequence
        sequence = replace(whole, profile=whole.profile[segments], lengths=whole.lengths[segments])
        self._clock_at_starts = whole.ends[segments] - sequence.lengths
        self.is_constant = not np.ptp(sequence.profile, axis=0).any()
        self.first_means = instance.base + instance.loadings @ sequence.profile[0]
        self.instance = instance.on_segments(sequence)

    def means_between(self, starts: Ints, stops: Ints, arms: Ints) -> Floats:
        """The mean reward (trial, arm) over each trial's range of the bin's rounds."""
        profile = self.instance.sequence.mean_profile_between(starts, stops)
        return self.instance.base[arms] + profile @ self.instance.loadings[arms].T

    def rounds_before(self, clock: Ints) -> Ints:
        """How many of the bin's rounds come before each of these rounds of the whole sequence."""
        sequence = self.instance.sequence
        return _rounds_before(clock, self._clock_at_starts, sequence.lengths, sequence.ends)


@compiled
def _rounds_before(clocks: Ints, starts: Ints, lengths: Ints, ends: Ints) -> Ints:
    """``starts`` are the segments' first rounds in the whole sequence, and ``ends`` their ends in the bin."""
    rounds = np.empty(len(clocks), np.int64)
    for place, clock in enumerate(clocks):
        last = max(np.searchsorted(starts, clock, "right") - 1, 0)
        rounds[place] = ends[last] - min(max(starts[last] + lengths[last] - clock, 0), lengths[last])
    return rounds


class Binning:
    """The bins of one instance. The rarer its errors are, the finer the bins must be."""

    def __init__(self, instance: Instance, effort: float) -> None:
        """``effort`` is T over the complexity of Eq. 47."""
        self.instance, self._effort = instance, effort

    @cached_property
    def segments(self) -> list[Bin] | None:
        """A bin for each segment, in the order of time, or None if there are too many."""
        count = len(self.instance.sequence.lengths)
        return [Bin(self.instance, np.array([one])) for one in range(count)] if count <= MOST_BINS else None

    @cached_property
    def bins(self) -> list[Bin]:
        if self.segments and len(self.segments) <= _FEW_SEGMENTS:
            return self.segments
        return [Bin(self.instance, members) for members in self._groups]

    @cached_property
    def bin_of_round(self) -> Ints:
        labels = np.empty(len(self.instance.sequence.lengths), np.int64)
        for label, members in enumerate(self._groups):
            labels[members] = label
        return np.repeat(labels, self.instance.sequence.lengths)

    @cached_property
    def _groups(self) -> list[Ints]:
        """The segments of each bin, in the coarsest binning that leaves little to chance."""
        instance, sequence = self.instance, self.instance.sequence
        # In these coordinates, a squared distance is the mean over arms of the squared change in the mean.
        metric = np.linalg.qr(instance.loadings, mode="r") / np.sqrt(len(instance.loadings))
        points, shares = sequence.profile @ metric.T, sequence.lengths / sequence.budget
        points -= shares @ points
        drift_variances, axes = np.linalg.eigh(points.T * shares @ points)

        # The oracle's exponent is about effort/(2·variance). The order within bins adds its share
        # of the variance, times twice the exponent.
        variance, unresolved = (
            float(instance.law.variances(instance.overall_means).mean()),
            _UNRESOLVED_VARIANCE,
        )
        if instance.law.mean_is_chance:  # the order then enters only through the mean of several weights
            unresolved *= ORDERS
        else:
            variance += drift_variances.sum()
        allowed = unresolved * variance**2 / self._effort

        along_axes = replace(sequence, profile=points @ axes)
        for bins in finer_bins(along_axes, np.ones(len(axes)), with_places=True):
            if len(bins.lengths) > MOST_BINS:
                break
            finest = bins
            if np.trace(bins.scatter) / sequence.budget <= allowed:
                break
        return finest.members()
