"""What an algorithm plays against: a batch of independent trials of one instance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.single_rounds import SingleRounds, noise_draws

_DRAWS_AT_ONCE = 1 << 17  # whole trials are played in groups of so many rounds, which fit in the cache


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
        """The rounds that each trial has left."""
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

    def pull(self, arms: ArrayLike) -> Floats:
        """Plays one round, and returns the rewards. ``arms`` is one arm for all trials, or one for each."""
        rows = self._rows(_spread(np.asarray(arms), "arms", self.trials)).astype(np.int64, copy=False)
        starts = self._spend(1)
        rewards = self._single_rounds().rewards(rows, starts, self._draws(self.trials))
        self._note_single_pulls(rows[:, None], starts)
        return rewards

    def _play_whole_trials(self, play: Callable[[SingleRounds, Floats], tuple[Ints, Ints]]) -> Ints:
        """Spends the budget on a step algorithm, and returns the row that each trial recommends.

        ``play`` gets a row of T draws for each trial of a group. It returns their pulls and recommendations.
        """
        starts, rounds = self._spend(self.budget), self._single_rounds()
        chosen, size = np.empty(self.trials, np.int64), max(_DRAWS_AT_ONCE // self.budget, 1)
        for first in range(0, self.trials, size):
            group = slice(first, first + size)
            base = np.array(rounds.base[group], order="C")
            pulled, chosen[group] = play(rounds._replace(base=base), self._draws(len(base), self.budget))
            self._note_single_pulls(pulled, starts[group])
        return chosen

    def _rows(self, arms: ArrayLike | None) -> Ints:
        every = len(self._instance.arm_set)
        if arms is None:
            return np.arange(every)
        rows = np.asarray(arms)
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

    def _single_rounds(self) -> SingleRounds:
        """What single pulls pay. A subclass that changes the rewards overrides this and ``_reward_sums``."""
        return self._instance.single_rounds(self.trials)

    def _draws(self, *shape: int) -> Floats:
        return noise_draws(self._instance.noise, self._rng, shape)

    def _note_single_pulls(self, pulled: Ints, starts: Ints) -> None:
        """A subclass may count these. Row i holds a trial's pulls from round ``starts[i]`` on."""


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

    def _note_single_pulls(self, pulled: Ints, starts: Ints) -> None:
        self.pulls += np.bincount(pulled.ravel(), minlength=len(self.pulls))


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

    def _note_single_pulls(self, pulled: Ints, starts: Ints) -> None:
        is_early = starts[:, None] + np.arange(pulled.shape[1]) < self._until
        self.early_pulls += np.bincount(pulled[is_early], minlength=len(self.early_pulls))
