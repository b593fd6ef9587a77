"""A parameter sequence θ_1, …, θ_T, stored as segments so that a simple one takes little memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, Ints, as_finite, in_chunks
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES

_ROWS_AT_ONCE = 1 << 16  # this bounds the memory that a pass over a long profile needs


@dataclass(frozen=True, eq=False)
class ThetaSequence:
    """Segment s lasts ``lengths[s]`` rounds and has θ = ``base + profile[s] @ directions``."""

    base: Floats  # (d,)
    directions: Floats  # (R, d)
    profile: Floats  # (S, R)
    lengths: Ints  # (S,)
    recipe: str = ""  # a short text from which it can be built again, if it has one

    @classmethod
    def constant(cls, theta: Floats, budget: int) -> Self:
        return cls(theta, np.zeros((0, len(theta))), np.zeros((1, 0)), np.array([budget]))

    @classmethod
    def from_segments(cls, rows: Floats, lengths: Ints) -> Self:
        """Equal neighbouring rows become one segment, and the drift keeps only the directions it uses."""
        starts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])
        rows, lengths = rows[starts], np.add.reduceat(lengths, starts)
        if len(rows) == 1:
            return cls.constant(rows[0], int(lengths[0]))
        base = rows[0]
        # Columns are scaled first, so that a coordinate in small units does not pass for rounding error.
        scale = np.abs(rows).max(axis=0)
        scale[scale == 0] = 1
        drift = (rows - base) / scale
        _, sizes, axes = np.linalg.svd(np.linalg.qr(drift, mode="r"), full_matrices=False)
        axes = axes[sizes > 1e-13 * sizes[0]]
        return cls(base, axes * scale, drift @ axes.T, lengths)

    @classmethod
    def from_rows(cls, theta: ArrayLike, budget: int) -> Self:
        """One row is a constant; S rows are S segments, equal to within a round."""
        rows = np.atleast_2d(as_finite(theta, "theta"))
        if rows.ndim != 2 or rows.size == 0:
            raise InfeasibleError(f"theta must be one row of numbers or a table, not of shape {rows.shape}")
        if len(rows) > budget:
            raise InfeasibleError(f"theta has {len(rows):,} rows, more than the T = {budget:,} rounds")
        return cls.from_segments(rows, np.diff(np.arange(len(rows) + 1) * budget // len(rows)))

    @cached_property
    def budget(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def ends(self) -> Ints:
        """The number of rounds up to the end of each segment."""
        return np.cumsum(self.lengths)

    @cached_property
    def mean(self) -> Floats:
        """θ̄, which decides the best arm."""
        return self.base + self.mean_profile @ self.directions

    @cached_property
    def mean_profile(self) -> Floats:
        return np.einsum("s,sr->r", self.lengths, self.profile) / self.budget

    def mean_profile_between(self, starts: Ints, ends: Ints) -> Floats:
        """The mean of ``profile`` from each start up to its end, along a new last axis."""
        totals = self._total_before(ends) - self._total_before(starts)
        return totals / (ends - starts).clip(min=1)[..., None]

    def _total_before(self, rounds: Ints) -> Floats:
        segments = self.ends.searchsorted(rounds)
        surplus = self.ends[segments] - rounds
        return self._running_totals[segments] - surplus[..., None] * self.profile[segments]

    @cached_property
    def _running_totals(self) -> Floats:
        return np.cumsum(self.lengths[:, None] * self.profile, axis=0)

    @cached_property
    def round_profile(self) -> Floats:
        """``profile`` with one row per round."""
        one_per_round = len(self.lengths) == self.budget
        return self.profile if one_per_round else np.repeat(self.profile, self.lengths, axis=0)

    def extreme_rows(self) -> list[Floats]:
        """Chunks of rows of ``profile``, one of which maximises any given convex function of θ_t."""
        if self.profile.shape[1] == 1:
            return [np.array([[self.profile.min()], [self.profile.max()]])]
        return in_chunks(self.profile, _ROWS_AT_ONCE)

    @cached_property
    def largest_norm(self) -> float:
        thetas = (self.base + rows @ self.directions for rows in self.extreme_rows())
        return float(max(np.linalg.norm(theta, axis=1).max() for theta in thetas))

    def scaled(self, factor: float) -> Self:
        return replace(self, base=factor * self.base, directions=factor * self.directions)

    def to_array(self) -> Floats:
        """(T, d), one row per round."""
        return self.base + self.round_profile @ self.directions


def single_rounds(budget: int) -> Ints:
    """The lengths of T one-round segments, which take no memory."""
    if budget > MAX_SEQUENCE_ENTRIES:
        raise InfeasibleError(
            f"T = {budget:,} is past the limit of {MAX_SEQUENCE_ENTRIES:,} for a θ that changes every round"
        )
    return np.broadcast_to(np.int64(1), budget)


def halves(budget: int) -> Ints:
    """The lengths of two halves. For odd T the first is longer, as Theorem 1 needs."""
    if budget < 2:
        raise InfeasibleError("T = 1 cannot be split into two halves")
    return np.array([budget - budget // 2, budget // 2])
