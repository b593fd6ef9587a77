"""Groups of rounds with nearly the same θ.

A shuffled algorithm does not care in which order the rounds come. So importance sampling may sort them, tilt
only how many pulls of each arm fall in each bin, and leave the order within a bin to the plain sampler.
A tape holds the same table, but keeps the rounds in the order of time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.sequence import ThetaSequence

_FEW_SEGMENTS = 8


@dataclass(frozen=True, eq=False)
class Bins:
    sequence: ThetaSequence  # with its segments in the order of the bins
    lengths: Ints  # (B,)
    profile: Floats  # (B, R), the mean in each bin
    scatter: Floats  # (R, R), the sum over rounds of the profile's squared deviation from its bin's mean
    places: Ints | None = None  # (S,), on request: where each segment stood before the sorting

    @property
    def exact(self) -> bool:
        return len(self.lengths) == len(self.sequence.lengths)

    def members(self) -> list[Ints]:
        """The segments of each bin, by their places and in the order of time."""
        assert self.places is not None
        firsts = np.searchsorted(self.sequence.ends, np.cumsum(self.lengths)[:-1], side="right")
        return [np.sort(places) for places in np.split(self.places, firsts)]


def finer_bins(sequence: ThetaSequence, importance: Floats, with_places: bool = False) -> Iterator[Bins]:
    """Yields finer and finer bins, and last a bin for each segment.

    ``importance`` (R,) says how much each column of the profile matters.

    Each step splits every bin along the column that varies most within bins, as a k-d tree does. It splits
    at the mean, not the median, so that rare spikes soon have bins of their own.
    """
    segments, rank = sequence.profile.shape
    one_round_each = segments == sequence.budget  # such a sequence is long, so copies are avoided
    firsts, sorted_by = np.array([0]), -1
    places = np.arange(segments) if with_places else None
    while len(firsts) < segments and segments > _FEW_SEGMENTS:
        sizes = np.diff(np.r_[firsts, segments])
        weighted = sequence.profile if one_round_each else sequence.profile * sequence.lengths[:, None]
        lengths = sizes if one_round_each else np.add.reduceat(sequence.lengths, firsts)
        totals = np.add.reduceat(weighted, firsts)
        means = totals / lengths[:, None]
        scatter = weighted.T @ sequence.profile - totals.T @ means
        yield Bins(sequence, lengths, means, scatter, places)

        column = int(np.argmax(scatter.diagonal() * importance))
        if column != sorted_by and rank == 1 and one_round_each and not with_places:
            sequence = replace(sequence, profile=np.sort(sequence.profile, axis=0))  # quicker than lexsort
        elif column != sorted_by:
            order = np.lexsort((sequence.profile[:, column], np.repeat(firsts, sizes)))
            sequence = replace(sequence, profile=sequence.profile[order], lengths=sequence.lengths[order])
            places = None if places is None else places[order]
        in_bins = np.split(sequence.profile[:, column], firsts[1:])
        below = np.array(list(map(np.searchsorted, in_bins, means[:, column])))
        below %= sizes  # rounding can put a whole bin below its mean
        firsts, sorted_by = np.union1d(firsts, firsts + (below if below.any() else sizes // 2)), column
    yield Bins(sequence, np.array(sequence.lengths), sequence.profile, np.zeros((rank, rank)), places)
