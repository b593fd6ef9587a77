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
    """Repeats the values for each trial without copying them, or says which shapes are allowed."""
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(
            f"{name} must have the shape {shape[1:]} for all trials or {shape} for each, not {values.shape}"
        ) from None


class Bandit:
    """Gives an algorithm its rewards, and counts the rounds that each trial has spent.

    In ``play`` and ``draw``, ``arms`` lists the arm that each column stands for. By default that is all arms.

    >>> import adjbai
    >>> class Evenly(adjbai.Algorithm):
    ...     def run(self, bandit, rng):
    ...         pulls = bandit.play([self.budget // 2, self.budget // 2])
    ...         return pulls.sums.argmax(axis=1)
    >>> found = adjbai.error_probability([[1, 0], [0, 1]], [0.1, 0], 100, Evenly, trials=10_000)
    >>> round(found.error, 1)
    0.3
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
        """Pulls each arm as often as ``counts`` says. It has one row for all trials, or a row for each.

        The order is uniformly random, or permuted blocks of ``block`` rounds.
        """
        rows, counts = self._rows(arms), _whole(counts, "counts")
        each = _spread(counts, "counts", self.trials, len(rows))
        starts = self._spend(each[0].sum() if counts.ndim < 2 else each.sum(axis=1))
        return Pulls(each, self._reward_sums(each, rows, starts, int(_whole(block, "block"))))

    def draw(self, weights: ArrayLike, rounds: ArrayLike, arms: ArrayLike | None = None) -> Pulls:
        """Draws an arm from ``weights`` in each of ``rounds`` rounds. Either may differ between trials."""
        rows, chances = self._rows(arms), np.asarray(weights, dtype=float)
        each = _spread(chances, "weights", self.trials, len(rows))
        if not (chances.min() >= 0 and np.abs(each.sum(axis=1) - 1).max() <= 1e-9):
            raise ValueError("weights must sum to 1 in each row, and none may be negative")
        lengths = _spread(_whole(rounds, "rounds"), "rounds", self.trials)
        # Given their counts, independent draws come in uniformly random order.
        return self.play(self._drawn_counts(lengths, each, rows), rows)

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

    def _drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        return self._rng.multinomial(rounds, weights)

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
