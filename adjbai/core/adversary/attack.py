"""A piecewise-constant sequence within a ball, written so that it serves every T."""

import json
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.adversary.worst_drift.drift import Drift
from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.sequence import ThetaSequence, single_rounds

_NEGLIGIBLE = 1e-13  # a direction that is used this much less than the main one is rounding error


class Attack(NamedTuple):
    """Piece s takes the share ``shares[s]`` of a cycle, and has θ = ``mean + shifts[s]``."""

    mean: Floats  # (d,)
    shares: Floats  # (S,)
    shifts: Floats  # (S, d)
    radius: float  # the bound on ‖θ_t‖
    cycle: int | None = None  # the rounds after which the pieces repeat; without it they span all T rounds
    swings: Floats | None = None  # (S, d): added in the even rounds of a piece, and subtracted in the odd

    @classmethod
    def of_drift(cls, drift: Drift, radius: float) -> Self:
        return cls(drift.mean, np.array([drift.split, 1 - drift.split]), drift.profile * drift.step, radius)

    def sequence(self, budget: int) -> ThetaSequence:
        """Rounds the pieces to whole rounds. The mean stays exact, and θ stays within the ball."""
        cycle = self.cycle or budget
        ends = np.round(cycle * self.shares.cumsum()).clip(1, max(cycle - 1, 1)).astype(np.int64)
        ends[-1] = cycle
        pieces, lengths = repeated(np.diff(ends, prepend=0), budget)
        shifts = self.shifts
        if self.swings is not None:
            shifts = np.vstack([shifts + self.swings, shifts - self.swings])
            pieces, lengths = np.repeat(pieces, lengths), single_rounds(budget)
            pieces[1::2] += len(self.shifts)
        rounds = np.bincount(pieces, lengths, len(shifts))
        shifts = (shifts - rounds @ shifts / budget) * (rounds > 0)[:, None]
        shifts *= min(1.0, reaches(self.mean, shifts, self.radius).min())
        _, sizes, axes = np.linalg.svd(shifts, full_matrices=False)
        axes = axes[sizes > _NEGLIGIBLE * sizes[0]]
        if not len(axes):
            pieces, lengths = pieces[:1], np.array([budget])
        return ThetaSequence(self.mean, axes, (shifts @ axes.T)[pieces], lengths, self.to_json())

    def to_json(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"), default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {name: np.array(one) for name, one in fields.items() if isinstance(one, list)})


def repeated(lengths: Ints, budget: int) -> tuple[Ints, Ints]:
    """The piece and the length of each segment, if pieces of these lengths repeat until T."""
    cycles = -(-budget // int(lengths.sum()))
    single_rounds(cycles * len(lengths))  # this refuses more segments than fit into memory
    cut_off = np.diff(np.tile(lengths, cycles).cumsum().clip(max=budget), prepend=0)
    return np.tile(np.arange(len(lengths)), cycles)[cut_off > 0], cut_off[cut_off > 0]


def reaches(starts: Floats, directions: Floats, radius: float) -> Floats:
    """For each row, the greatest multiple of the direction that leads from the start into the ball."""
    sizes, overlaps = np.vecdot(directions, directions), np.vecdot(starts, directions)
    slack = (radius**2 - np.vecdot(starts, starts)).clip(min=0)
    lengths = np.sqrt(overlaps**2 + sizes * slack) - overlaps
    return np.divide(lengths, sizes, out=np.full(lengths.shape, np.inf), where=sizes > 0)
