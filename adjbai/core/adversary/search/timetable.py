"""When an algorithm plays what, and how to cut time into pieces that fit it."""

from contextlib import suppress
from typing import Self

import numpy as np

from adjbai.core.adversary.attack import repeated
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.law import Phase
from adjbai.core.bandit.single_rounds import PlayedRounds

MOST_PHASES = 256  # an algorithm with more is too slow to follow phase by phase, and is treated as in steps
_GRID_PIECES = 12
_LONGEST_CYCLE = 64  # of single rounds; every round of a trial costs in proportion to it
_SHORT_CYCLE = 12  # it holds the periods 2, 3, 4 and 6


class Pieces:
    """Stretches of time that each have one θ. If they are fewer than T rounds in all, they repeat."""

    def __init__(self, ends: Ints | Floats, budget: int) -> None:
        self.ends = np.setdiff1d(np.ceil(ends).astype(np.int64), [0])
        self.lengths, self.cycle, self.budget = np.diff(self.ends, prepend=0), int(self.ends[-1]), budget
        self.shares = self.lengths / self.cycle

    @classmethod
    def grid(cls, budget: int, count: int = _GRID_PIECES) -> Self:
        """The early pieces are shorter, since an algorithm's first rounds often decide the rest."""
        return cls(budget * np.linspace(0, 1, count + 1) ** 2, budget)

    def __len__(self) -> int:
        return len(self.ends)

    def merged(self, most: int) -> "Pieces":
        """At most so many pieces, each of which joins some neighbours."""
        kept = np.ceil(np.linspace(0, len(self), min(most, len(self)) + 1)[1:]).astype(np.int64)
        return Pieces(self.ends[kept - 1], self.budget)

    def at(self, rounds: Ints) -> Ints:
        return self.ends.searchsorted(rounds % self.cycle, "right")

    def segments(self) -> tuple[Ints, Ints]:
        """The piece and the length of every segment of the T rounds."""
        return repeated(self.lengths, self.budget)

    def overall_shares(self) -> Floats:
        """Each piece's share of the T rounds, of which the last cycle may be cut short."""
        return self.overlaps(np.array([0]), np.array([self.budget]))[0]

    def overlaps(self, starts: Ints, lengths: Ints) -> Floats:
        """For each stretch of rounds, the share of it that lies in each piece."""
        cycles, rest = np.divmod([starts, starts + lengths.clip(min=1)], self.cycle)
        within = (rest[..., None] - self.ends + self.lengths).clip(0, self.lengths)
        before, after = cycles[..., None] * self.lengths + within
        return (after - before) / lengths.clip(min=1)[:, None]


class _Enough(BaseException):
    """Ends a trial whose phases are too many. It is no ``Exception``, which a plug-in might catch."""


class Timetable:
    """A ``Recorder`` of the phases of some trials, up to ``MOST_PHASES``."""

    def __init__(self, arms: int, budget: int) -> None:
        self.budget, self.pulls = budget, np.zeros(arms)
        self.is_in_phases, self.has_blocks = True, False
        self._ends: list[Ints] = []  # of each phase, in every trial
        self._counts: list[bytes] = []  # of each phase, in the first trial

    def recording(self) -> suppress:
        """The context in which to play the trials."""
        return suppress(_Enough)

    def add_phase(self, phase: Phase, sums: Floats) -> None:
        self.has_blocks |= phase.block > 0
        self.pulls += np.bincount(phase.arms, phase.counts.sum(axis=0), len(self.pulls))
        first = np.bincount(phase.arms, phase.counts[0], len(self.pulls))
        self._note(phase.starts + phase.counts.sum(axis=1), first)

    def add_rounds(self, played: PlayedRounds) -> None:
        self.is_in_phases = False
        self.pulls += np.bincount(played.pulled.ravel(), minlength=len(self.pulls))
        self._note(played.starts + 1, played.pulled[0])

    def _note(self, ends: Ints, counts: np.ndarray) -> None:
        self._ends.append(ends)
        self._counts.append(counts.tobytes())
        if len(self._ends) > MOST_PHASES:
            self.is_in_phases = False
            raise _Enough

    @property
    def calls(self) -> float:
        """About how many times a trial calls the bandit."""
        is_cut_short = len(self._ends) > MOST_PHASES
        return len(self._ends) * (self.budget / max(self._ends[-1].max(), 1) if is_cut_short else 1)

    def own_pieces(self) -> Pieces:
        """The algorithm's phases. Where their ends depend on the rewards, a grid cuts them further."""
        if not self.is_in_phases or not self._ends:
            return Pieces.grid(self.budget)
        ends = np.array(self._ends)
        further = [self.budget] if (ends == ends[:, :1]).all() else Pieces.grid(self.budget).ends
        return Pieces(np.r_[ends[:, 0], further], self.budget)

    def cycles(self, vertices: int) -> list[Pieces]:
        """Short cycles, one of which is in step with an algorithm that pulls its arms in a fixed turn."""
        if self.is_in_phases:
            return []
        periods = {one for one in (len(self.pulls), vertices) if _SHORT_CYCLE % one and one <= _LONGEST_CYCLE}
        found = [np.arange(period + 1) for period in (_SHORT_CYCLE, *sorted(periods))]
        if len(turn := self._turn()) and turn[-1] > len(turn):
            found.insert(0, turn)
        return [Pieces(ends, self.budget) for ends in found if ends[-1] < self.budget]

    def _turn(self) -> Ints:
        """The ends of the phases within one turn, if the later phases repeat, and otherwise none."""
        ends, counts = [one[0] for one in self._ends], self._counts[len(self._counts) // 2 :]
        for period in range(2, len(counts) // 2 + 1):
            if counts[period:] == counts[:-period] and (cycle := ends[-1] - ends[-1 - period]):
                return np.union1d(np.array(ends[-period:]) % cycle, [cycle])
        return np.zeros(0, np.int64)
