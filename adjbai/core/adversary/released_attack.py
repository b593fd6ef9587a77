"""Reads the sequences that the adversary of release 0.4 stored: two slow segments and a swing."""

import json
import math
from typing import NamedTuple, Self

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.worst_drift.drift import Drift, reach
from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.sequence import ThetaSequence, single_rounds

_PIECES = 64


class ReleasedAttack(NamedTuple):
    drift: Drift
    swing: Floats  # it is added and subtracted in turn, after being shortened to fit into the ball
    radius: float  # the bound on ‖θ_t‖
    period: int | None = None  # in rounds, if the swing follows a cosine; otherwise it has about 64 pieces
    phase: float = 0.0  # of that cosine in the first round, as a share of the period

    def sequence(self, budget: int) -> ThetaSequence:
        """The sequence over so many rounds. Its mean is exactly that of the drift."""
        sequence = self.drift.sequence(budget, self.radius)
        return self._with_swing(sequence) if self.swing.any() else sequence

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        drift = Drift(np.array(fields["mean"]), np.array(fields["step"]), fields["split"])
        return cls(drift, np.array(fields["swing"]), fields["radius"], fields["period"], fields["phase"])

    def _with_swing(self, slow: ThetaSequence) -> ThetaSequence:
        if self.period:
            single_rounds(slow.budget)  # this refuses a budget whose rounds would not fit into memory
        profiles, lengths = [], []
        for (level,), rounds, end in zip(
            slow.profile, slow.lengths.tolist(), slow.ends.tolist(), strict=True
        ):
            if self.period:
                heights, pieces = _cosine(end - rounds, rounds, self.period, self.phase)
            else:
                heights, pieces = _square_wave(rounds, slow.budget)
            size = self._room(slow.base + level * slow.directions[0])
            profiles.append(np.column_stack([np.full(len(heights), level), size * heights]))
            lengths.append(pieces)
        directions = np.vstack([slow.directions, self.swing])
        return ThetaSequence(slow.base, directions, np.vstack(profiles), np.concatenate(lengths))

    def _room(self, theta: Floats) -> float:
        return min(1.0, reach(theta, self.swing, self.radius), reach(theta, -self.swing, self.radius))


def _square_wave(rounds: int, budget: int) -> tuple[Floats, Ints]:
    """The signs and lengths of a segment's pieces. The two pieces of a pair are equally long."""
    half = rounds // 2
    pairs = min(half, math.ceil(_PIECES * half / budget))
    ends = np.arange(pairs + 1) * half // max(pairs, 1)
    signs, lengths = np.tile([1.0, -1.0], pairs), np.repeat(np.diff(ends), 2)
    if rounds % 2:
        return np.r_[signs, 0.0], np.r_[lengths, 1]
    return signs, lengths


def _cosine(first_round: int, rounds: int, period: int, phase: float) -> tuple[Floats, Ints]:
    """A height and a length for each round. Heights after the last whole period are 0, so all sum to 0."""
    one_period = np.cos(2 * np.pi * ((first_round + np.arange(period)) % period / period + phase))
    periods, left_over = divmod(rounds, period)
    return np.r_[np.tile(one_period, periods), np.zeros(left_over)], single_rounds(rounds)


def stored_sequence(recipe: str, budget: int) -> ThetaSequence:
    """The sequence of a stored cell, whichever release computed it."""
    kind = ReleasedAttack if "split" in json.loads(recipe) else Attack
    return kind.from_json(recipe).sequence(budget)
