"""Algorithms written for one trial, one round at a time."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Pace
from adjbai.core.algorithms.copies import Copier, reseeded
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bandit import Bandit

# Python is too slow to play more rounds than this, so an algorithm with a larger T is assumed to stop early.
LONGEST_PYTHON_TRIAL = 10**5


class RoundByRound(Algorithm):
    """An algorithm whose subclass writes ``trial``, which plays one trial a round at a time.

    Each trial gets its own copy of ``self``, so it may keep what it learns there. Class attributes, globals
    and caches are shared between trials, and must not depend on rewards.

    >>> import adjbai
    >>> class InTurn(adjbai.RoundByRound):
    ...     def trial(self, rng):
    ...         sums = [0.0, 0.0]
    ...         for t in range(self.budget):
    ...             sums[t % 2] += yield t % 2
    ...         return int(sums[1] > sums[0])
    >>> estimate = adjbai.error_probability([[1, 0], [0, 1]], [0.1, 0], 100, InTurn, trials=2000)
    >>> round(estimate.error, 1)
    0.3
    """

    @abstractmethod
    def trial(self, rng: np.random.Generator) -> Generator[int, float, int]:
        """Pulls arms with ``reward = yield arm``, at most ``self.budget`` times, and returns the best arm."""

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        # Each trial has its own generator, so that it can be played again without the others.
        generators = map(np.random.default_rng, rng.integers(2**53, size=bandit.trials))
        playing = {number: self._own_copy(own).trial(own) for number, own in enumerate(generators)}
        if not isinstance(playing[0], Generator):
            raise ValueError("`trial` must pull arms with `reward = yield arm`")
        chosen = np.empty(bandit.trials, np.int64)
        rewards: list[Any] = [None] * bandit.trials
        while True:
            pulled = {}
            for number, trial in list(playing.items()):
                try:
                    pulled[number] = self._row(trial.send(rewards[number]), "yield")
                except StopIteration as end:
                    chosen[number] = self._row(end.value, "return")
                    del playing[number]
            if not pulled:
                break
            arms, columns = np.unique(list(pulled.values()), return_inverse=True)
            counts = np.zeros((bandit.trials, len(arms)), np.int64)
            counts[list(pulled), columns] = 1
            rewards = bandit.play(counts, arms).sums.sum(axis=1).tolist()
        if self._copier and self._copier.shared_data_changed():
            raise ValueError(
                "a trial changed a large array or container that seemed read-only, and so was shared between "
                "trials; create it inside `trial`"
            )
        return chosen

    def _own_copy(self, rng: np.random.Generator) -> Self:
        """A copy for one trial. Trials take turns, so with one ``self`` they would mix rewards."""
        if self._copier:
            return self._copier.copy(rng)
        return reseeded(self._adjbai_rebuild(), rng)

    @cached_property
    def _copier(self) -> Copier | None:
        """None if ``self`` holds something that cannot be copied, such as a lock or a running generator."""
        try:
            return Copier(self, lambda copy: list(_rehearsal(copy, np.random.default_rng(0))))
        except Exception:
            return None

    def _row(self, arm: Any, verb: str) -> int:
        rows = len(self.arm_set if verb == "yield" else self.arm_set.candidates)
        if not isinstance(arm, Integral) or not 0 <= int(arm) < rows:
            raise ValueError(f"`trial` must {verb} a row number from 0 to {rows - 1}, not {arm!r}")
        return int(arm)

    def nanoseconds(self) -> float:
        # A round in Python costs more than this. The low figure makes batches large, which spreads the
        # bandit's cost per round over many trials.
        return 1000.0 * self.budget

    def _adjbai_pace(self) -> Pace:
        return Pace.ROUNDS


def staged_trial(algorithm: RoundByRound, payoffs: Floats | None = None) -> Iterator[int]:
    """Yields each arm that one seeded trial pulls, and then the arm that it recommends.

    An arm's reward is its entry in ``payoffs``. Without them, every reward is 0 or 1 by the toss of a coin.
    """
    rng = np.random.default_rng(0)
    return _rehearsal(algorithm._own_copy(rng), rng, payoffs)


def _rehearsal(own: RoundByRound, rng: np.random.Generator, payoffs: Floats | None = None) -> Iterator[int]:
    trial = own.trial(rng)
    try:
        arm = next(trial)
        for _ in range(own.budget):
            yield arm
            arm = trial.send(float(rng.random() < 0.5 if payoffs is None else payoffs[arm]))
    except StopIteration as end:
        yield end.value
