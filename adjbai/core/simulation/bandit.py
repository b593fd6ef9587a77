"""What an algorithm plays against: a batch of independent trials of one instance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, Ints
from adjbai.core.simulation.instance import Instance


class Pulls(NamedTuple):
    """The number of pulls and the sum of their rewards, each (trials, arms played)."""

    counts: Ints
    sums: Floats


def _whole(values: ArrayLike, name: str) -> Ints:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biu" or numbers.min() < 0:
        raise ValueError(
            f"{name} must be of an integer type, and not negative; divide with //, or round down"
        )
    return numbers.astype(np.int64, copy=False)


def _spread(values: np.ndarray, name: str, *shape: int) -> np.ndarray:
    """A view with a row for each trial."""
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(
            f"{name} must have the shape {shape[1:]} for all trials or {shape} for each, not {values.shape}"
        ) from None


class Bandit:
    """Owns the clock, the budget and the noise. Each trial has its own clock.

    ``arms`` are the rows that the columns of ``counts`` or ``weights`` stand for, all arms by default.
    """

    def __init__(self, instance: Instance, trials: int, rng: np.random.Generator) -> None:
        self.trials = trials
        self.budget = instance.sequence.budget
        self._instance, self._rng = instance, rng
        self._clock = np.zeros(trials, dtype=np.int64)

    @property
    def remaining(self) -> Ints:
        return self.budget - self._clock

    def play(self, counts: ArrayLike, arms: ArrayLike | None = None, block: int = 0) -> Pulls:
        """Pulls each arm so many times. One row for all trials, or one each.

        The order is uniformly random, or permuted blocks of ``block`` rounds.
        """
        rows, counts = self._rows(arms), _whole(counts, "counts")
        each = _spread(counts, "counts", self.trials, len(rows))
        starts = self._spend(each[0].sum() if counts.ndim < 2 else each.sum(axis=1))
        return Pulls(each, self._reward_sums(each, rows, starts, int(_whole(block, "block"))))

    def draw(self, weights: ArrayLike, rounds: ArrayLike, arms: ArrayLike | None = None) -> Pulls:
        """Draws an arm from ``weights`` in each of ``rounds`` rounds. One row for all trials, or one each."""
        rows, chances = self._rows(arms), np.asarray(weights, dtype=float)
        each = _spread(chances, "weights", self.trials, len(rows))
        if not (chances.min() >= 0 and np.abs(each.sum(axis=1) - 1).max() <= 1e-9):
            raise ValueError("weights must sum to 1 in each row, and none may be negative")
        lengths = _spread(_whole(rounds, "rounds"), "rounds", self.trials)
        # Given their counts, independent draws come in uniformly random order.
        return self.play(self._rng.multinomial(lengths, each), rows)

    def _rows(self, arms: ArrayLike | None) -> Ints:
        every = len(self._instance.arm_set)
        rows = np.arange(every) if arms is None else np.asarray(arms)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= every:
            raise ValueError(f"arms must be one list of row numbers from 0 to {every - 1}")
        return rows

    def _spend(self, rounds: Ints | int) -> Ints:
        starts, ends = self._clock, self._clock + rounds
        if ends.max() > self.budget:
            raise ValueError(f"the algorithm asked for {ends.max():,} rounds of a budget of {self.budget:,}")
        self._clock = ends
        return starts

    def _reward_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        return self._instance.reward_sums(self._rng, counts, arms, starts, block)


class CountingBandit(Bandit):
    """Also adds up each arm's pulls over all trials."""

    def __init__(self, instance: Instance, trials: int, rng: np.random.Generator) -> None:
        super().__init__(instance, trials, rng)
        self.pulls = np.zeros(len(instance.arm_set))

    def _reward_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        same_in_all = counts.strides[0] == 0
        totals = counts[0] * float(self.trials) if same_in_all else np.einsum("nk->k", counts, dtype=float)
        self.pulls += np.bincount(arms.astype(np.intp, copy=False), totals, len(self.pulls))
        return super()._reward_sums(counts, arms, starts, block)


class PilotBandit(Bandit):
    """Also adds up each arm's expected pulls before round ``until``."""

    def __init__(self, instance: Instance, trials: int, rng: np.random.Generator, until: int) -> None:
        super().__init__(instance, trials, rng)
        self._until = until
        self.early_pulls = np.zeros(len(instance.arm_set))

    def _reward_sums(self, counts: Ints, arms: Ints, starts: Ints, block: int) -> Floats:
        early_share = ((self._until - starts) / counts.sum(axis=1).clip(min=1)).clip(0, 1)
        np.add.at(self.early_pulls, arms, early_share @ counts)
        return super()._reward_sums(counts, arms, starts, block)
