"""An instance's rounds, grouped into bins of nearly equal means.

The tape decides how many pulls of each arm fall in each bin. The order within a bin is drawn anew at every
play, so it must matter little. Unlike the bins of importance sampling, these keep their rounds in the order
of time, because a phase covers only a part of them.
"""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.simulation.instance import Instance
from adjbai.core.simulation.stationary import stationary_complexity

MOST_BINS = 64  # each bin adds a number per arm to the tape
_FEW_SEGMENTS = 8  # so few get a bin each
# The variance that the order within bins may add to the logarithm of the chance of an error. At this value,
# about half of the erring trials still err when that order is drawn anew.
_UNRESOLVED_VARIANCE = 0.7
# With 0/1 rewards that variance falls only as 1/bins, so leaving more of it is cheaper than a longer tape.
_UNRESOLVED_VARIANCE_OF_TOSSES = 4.0


class Bin:
    """Some segments of an instance, played one after the other.

    A 0/1 reward with mean p is split into two tosses, and is 1 if either succeeds. The second has the chance
    ``floor``, the arm's least mean in the bin, so its successes are binomial and can come from the tape. The
    first has the small chance (p − floor)/(1 − floor), and ``rest`` draws it. For other rewards the floor is
    the mean in the first segment, and ``rest`` draws the sum of the differences from it.
    """

    def __init__(self, instance: Instance, segments: Ints) -> None:
        whole, bernoulli = instance.sequence, instance.noise.bernoulli
        sequence = replace(whole, profile=whole.profile[segments], lengths=whole.lengths[segments])
        self._clock_at_starts = whole.ends[segments] - sequence.lengths
        self.is_constant = not np.ptp(sequence.profile, axis=0).any()
        self.floor = instance.base + instance.loadings @ sequence.profile[0]
        if bernoulli:
            lows = [(rows @ instance.loadings.T).min(axis=0) for rows in sequence.extreme_rows()]
            self.floor = (instance.base + np.min(lows, axis=0)).clip(0, 1)
        scale = np.where(self.floor < 1, 1 - self.floor, 1) if bernoulli else np.ones(len(self.floor))
        self.rest = copy.copy(instance)
        self.rest.sequence = sequence
        self.rest.base = (instance.base - self.floor) / scale
        self.rest.loadings = instance.loadings / scale[:, None]

    def rounds_before(self, clock: Ints) -> Ints:
        sequence = self.rest.sequence
        last = (np.searchsorted(self._clock_at_starts, clock, "right") - 1).clip(min=0)
        unplayed = (self._clock_at_starts[last] + sequence.lengths[last] - clock).clip(
            0, sequence.lengths[last]
        )
        return sequence.ends[last] - unplayed


class Binning:
    """The rarer an error is, the finer the bins must be."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance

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
        """Splits the bin that leaves most to chance, until little is left."""
        instance, sequence = self.instance, self.instance.sequence
        # In these coordinates, a squared distance is the mean over arms of the squared change in the mean.
        metric = np.linalg.qr(instance.loadings, mode="r") / np.sqrt(len(instance.loadings))
        points, shares = sequence.profile @ metric.T, sequence.lengths / sequence.budget
        noise = instance.noise.noise**2
        if instance.noise.bernoulli:
            means = instance.arm_set.arms @ sequence.mean + instance.noise.baseline
            noise = float(np.mean(means * (1 - means)))

        def describe(members: Ints) -> tuple[float, Ints, Floats]:
            weights = shares[members]
            centred = points[members] - weights @ points[members] / weights.sum()
            variances, axes = np.linalg.eigh(centred.T * weights @ centred)
            variance = variances.sum()
            if instance.noise.bernoulli:  # the first toss varies as much as the mean lies above the floor
                variance = np.sqrt(max(variance, 0) * weights.sum())
            return float(variance), members, centred @ axes[:, -1]

        groups = [describe(np.arange(len(points)))]
        # The oracle's exponent is about effort/(2·variance). The order within bins adds its share
        # of the variance, times twice the exponent.
        effort = sequence.budget / stationary_complexity(instance)
        variance = noise + (0 if instance.noise.bernoulli else groups[0][0])
        unresolved = _UNRESOLVED_VARIANCE_OF_TOSSES if instance.noise.bernoulli else _UNRESOLVED_VARIANCE
        allowed = unresolved * variance**2 / effort
        while len(groups) < MOST_BINS and sum(group[0] for group in groups) > allowed:
            groups.sort(key=lambda group: group[0])
            _, members, places = groups[-1]
            if not places.min() < 0 <= places.max():
                break
            groups[-1:] = describe(members[places < 0]), describe(members[places >= 0])
        return [members for _, members, _ in groups]
