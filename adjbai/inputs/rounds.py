"""What was played and what it earned."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Schedule:
    played: Ints  # rows of the arm set, in order of play
    rounds: Ints | None  # ascending and distinct; None where only the order is known

    @property
    def numbers(self) -> Ints:
        return np.arange(1, len(self.played) + 1) if self.rounds is None else self.rounds


@dataclass(frozen=True)
class Log(Schedule):
    rewards: Floats
