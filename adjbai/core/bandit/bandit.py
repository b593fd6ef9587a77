"""What an algorithm plays against: a batch of independent trials of one instance."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.law import Phase
from adjbai.core.bandit.single_rounds import PlayedRounds, Record, StepInputs


class RewardSource(Protocol):
    """Where a batch of trials gets its random numbers: fresh ones, or those of given tapes."""

    trials: int
    budget: int
    arms: int  # how many there are
    rng: np.random.Generator  # for the algorithm's own draws

    def drawn_counts(self, rounds: Ints, weights: Floats, arms: Ints) -> Ints:
        """How often each arm comes up in ``rounds`` independent draws from ``weights``."""

    def reward_sums(self, phase: Phase) -> Floats: ...

    def single_rounds(self, arms: Ints, starts: Ints) -> PlayedRounds:
        """One round of each trial."""

    def step_inputs(self, may_stop: bool) -> Iterator[StepInputs]:
        """What a step algorithm's loop needs to play whole trials, for one group of trials at a time."""


class Recorder(Protocol):
    """Takes note of what an algorithm plays. It has no effect on the trials."""

    def add_phase(self, phase: Phase, sums: Floats) -> None: ...

    def add_rounds(self, played: PlayedRounds) -> None: ...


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

    def __init__(self, source: RewardSource, recorders: Sequence[Recorder] = ()) -> None:
        self.trials = source.trials
        self.budget = source.budget
        self._source, self._recorders = source, recorders
        self._clock = np.zeros(source.trials, dtype=np.int64)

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
        phase = Phase(each, rows, starts, int(_whole(block, "block")))
        sums = self._source.reward_sums(phase)
        for recorder in self._recorders:
            recorder.add_phase(phase, sums)
        return Pulls(each, sums)

    def draw(self, weights: ArrayLike, rounds: ArrayLike, arms: ArrayLike | None = None) -> Pulls:
        """Draws an arm from ``weights`` in each of ``rounds`` rounds. Either may differ between trials."""
        rows, chances = self._rows(arms), np.asarray(weights, dtype=float)
        each = _spread(chances, "weights", self.trials, len(rows))
        if not (chances.min() >= 0 and np.abs(each.sum(axis=1) - 1).max() <= 1e-9):
            raise ValueError("weights must sum to 1 in each row, and none may be negative")
        lengths = _spread(_whole(rounds, "rounds"), "rounds", self.trials)
        # Given their counts, independent draws come in uniformly random order.
        return self.play(self._source.drawn_counts(lengths, each, rows), rows)

    def pull(self, arms: ArrayLike) -> Floats:
        """Plays one round, and returns the rewards. ``arms`` is one arm for all trials, or one for each."""
        rows = self._rows(_spread(np.asarray(arms), "arms", self.trials)).astype(np.int64, copy=False)
        played = self._source.single_rounds(rows, self._spend(1))
        for recorder in self._recorders:
            recorder.add_rounds(played)
        return played.rewards()[:, 0]

    def _play_whole_trials(
        self, play: Callable[[StepInputs, Record], Iterator[range]], may_stop: bool
    ) -> Ints:
        """Hands the whole budget to a step algorithm, and returns the row that each trial recommends.

        ``play`` plays one group of trials. Whenever the record is full, it yields the trials that are in it.
        """
        self._spend(self.budget)
        chosen = np.empty(self.trials, np.int64)
        for inputs in self._source.step_inputs(may_stop):
            record = Record.empty(len(inputs.rounds.base), self.budget)
            for trials in play(inputs, record):
                for recorder in self._recorders:
                    for played in record.played(inputs, trials):
                        recorder.add_rounds(played)
            chosen[inputs.trials], self._clock[inputs.trials] = record.chosen, record.rounds
        return chosen

    def _rows(self, arms: ArrayLike | None) -> Ints:
        every = self._source.arms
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
