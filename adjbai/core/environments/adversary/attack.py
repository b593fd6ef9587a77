"""A piecewise-constant sequence that serves every T: a slow drift, and a fast swing around it.

The slow drift has two segments. That is enough to mislead an algorithm until the last rounds, and to bias any
estimate that weighs some rounds more than others. The swing spends what is left of the bound on ‖θ_t‖. It
moves no average, but it acts on an algorithm as more noise does.
"""

import json
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.sequence import ThetaSequence, single_rounds
from adjbai.core.environments.worst_drift.drift import Drift, reach

EVERY_ROUND = 0
PIECES = 64  # this gives several pieces to each phase of a built-in algorithm, and a trial stays cheap


class Attack(NamedTuple):
    drift: Drift
    swing: Floats  # it is added and subtracted in turn, after being shortened to fit into the ball
    radius: float  # the bound on ‖θ_t‖
    pieces: int = PIECES  # the swing changes its sign about so many times, or in ``EVERY_ROUND``

    @classmethod
    def slow(cls, drift: Drift, radius: float) -> Self:
        return cls(drift, np.zeros_like(drift.mean), radius)

    @property
    def swing_sizes(self) -> Floats:
        """The share of ``swing`` for which each segment has room."""
        return np.array([self._room(theta) for theta in self.drift.thetas])

    def sequence(self, budget: int) -> ThetaSequence:
        """The sequence over so many rounds. Its mean is exactly that of the drift."""
        sequence = self.drift.sequence(budget, self.radius)
        if self.swing.any():
            sequence = self._with_swing(sequence)
        return replace(sequence, recipe=self.to_json())

    def to_json(self) -> str:
        fields = self.drift._asdict() | {"swing": self.swing, "radius": self.radius, "pieces": self.pieces}
        return json.dumps(fields, separators=(",", ":"), default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        drift = Drift(np.array(fields["mean"]), np.array(fields["step"]), fields["split"])
        return cls(drift, np.array(fields["swing"]), fields["radius"], fields["pieces"])

    def _with_swing(self, slow: ThetaSequence) -> ThetaSequence:
        if self.pieces == EVERY_ROUND:
            single_rounds(slow.budget)  # this refuses a budget whose rounds would not fit into memory
        profiles, lengths = [], []
        for (level,), rounds in zip(slow.profile, slow.lengths, strict=True):
            signs, pieces = self._cut(int(rounds), slow.budget)
            size = self._room(slow.base + level * slow.directions[0])
            profiles.append(np.column_stack([np.full(len(signs), level), size * signs]))
            lengths.append(pieces)
        directions = np.vstack([slow.directions, self.swing])
        return ThetaSequence(slow.base, directions, np.vstack(profiles), np.concatenate(lengths))

    def _cut(self, rounds: int, budget: int) -> tuple[Floats, Ints]:
        """The signs and lengths of a segment's pieces. The two pieces of a pair are equally long."""
        half = rounds // 2
        pairs = half if self.pieces == EVERY_ROUND else min(half, -(-self.pieces * half // budget))
        ends = np.arange(pairs + 1) * half // max(pairs, 1)
        signs, lengths = np.tile([1.0, -1.0], pairs), np.repeat(np.diff(ends), 2)
        if rounds % 2:
            return np.r_[signs, 0.0], np.r_[lengths, 1]
        return signs, lengths

    def _room(self, theta: Floats) -> float:
        return min(1.0, reach(theta, self.swing, self.radius), reach(theta, -self.swing, self.radius))
