"""Plays a step algorithm's trials: compiled if numba can compile them, and otherwise as Python."""

import warnings
from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np

from adjbai.core.algorithms.copies import copier_of, reseeded
from adjbai.core.algorithms.steps.loop import FROM_TABLE, Feed, Loop, Steps, loop_of
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.single_rounds import SingleRounds

_REHEARSED_ROUNDS = 20_000  # about 0.2 s
_NO_TRIALS = SingleRounds(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64))

_rehearsed: set[tuple[Steps, int, str]] = set()  # with the budget and the state's outline


class Runner:
    def __init__(self, name: str, steps: Steps, state: Any, rows: Ints, budget: int, compiled: bool) -> None:
        self._steps, self._rows, self._budget = steps, np.array(rows), budget
        self.restart(state)
        self._is_built_in = all(str(step.__module__).startswith(f"{__package__}.") for step in steps)
        if not self._is_built_in and (key := (steps, budget, _outline(state))) not in _rehearsed:
            self._rehearse()
            _rehearsed.add(key)
        obstacle = self._obstacle_to_compiling() if compiled and not self._is_built_in else None
        self.warning: RuntimeWarning | None = None
        if obstacle:
            self.warning = RuntimeWarning(
                f"{name} runs as Python, which is about 100 times slower, because numba cannot compile it. "
                f"Set `compiled = False` in the class if you mean that. The reason is:\n{obstacle}"
            )
            warnings.warn(self.warning, stacklevel=1)
        self.is_compiled = compiled and not obstacle

    def restart(self, state: Any) -> None:
        """Sets the state with which each trial begins."""
        self._state, self._new_state = state, copier_of(state)

    def play(self, rounds: SingleRounds, draws: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """For each row of ``draws``, the rows that a trial pulled and the row that it recommended."""
        pulled = np.empty(draws.shape, np.int64)
        return pulled, self._play(rounds, FROM_TABLE, draws, rng, pulled)

    def recommendations(self, rounds: SingleRounds, feed: Feed, draws: Any, rng: np.random.Generator) -> Ints:
        """The row that each trial recommends, where ``feed`` takes the random numbers from ``draws``."""
        rounds = rounds._replace(base=np.array(rounds.base, order="C"))
        return self._play(rounds, feed, draws, rng, np.empty((1, self._budget), np.int64))

    def _play(
        self, rounds: SingleRounds, feed: Feed, draws: Any, rng: np.random.Generator, pulled: Ints
    ) -> Ints:
        trials, chosen = np.arange(len(rounds.base)), np.empty(len(rounds.base), np.int64)
        arguments = self._rows, rounds, draws, rng
        if self.is_compiled:
            self._compiled_loop(feed)(*self._resettable_state(), *arguments, trials, pulled, chosen)
            return chosen
        loop = loop_of(self._steps, feed)
        for one in trials[:, None]:
            loop(reseeded(self._new_state(), rng), (), (), *arguments, one, pulled, chosen)
        return chosen

    def _compiled_loop(self, feed: Feed = FROM_TABLE) -> Loop:
        from adjbai.core.algorithms.steps.compiling import compiled_loop

        return compiled_loop(self._steps, feed, self._is_built_in)

    def _resettable_state(self) -> tuple[Any, tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """A copy of the state, its arrays as bytes, and copies of those bytes."""
        state = self._new_state()
        arrays = [part for part in _parts(state) if isinstance(part, np.ndarray)] or [np.empty(0)]
        owners = [array.base if isinstance(array.base, np.ndarray) else array for array in arrays]
        memory = tuple(owner.ravel("K").view(np.uint8) for owner in owners)
        return state, memory, tuple(part.copy() for part in memory)

    def _obstacle_to_compiling(self) -> str | None:
        from adjbai.core.algorithms.steps.compiling import compile_failure

        for part in _parts(self._state):
            is_array = type(part) is np.ndarray and not part.dtype.hasobject
            if not (is_array or isinstance(part, Number | np.bool_ | str | None)):
                return (
                    f"the state holds a {type(part).__name__}, and may hold only arrays, numbers and tuples"
                )
        draws, pulled, trials = np.empty((0, 0)), np.empty((0, 0), np.int64), np.empty(0, np.int64)
        arguments = self._rows, _NO_TRIALS, draws, np.random.default_rng(0), trials, pulled, trials
        types = [(np.asarray(part).dtype, np.ndim(part)) for part in _parts(self._state)]
        return compile_failure(self._compiled_loop(), repr(types), *self._resettable_state(), *arguments)

    def _rehearse(self) -> None:
        """Plays one trial, or its start, as Python, on coin tosses, since compiled code checks no index."""
        state, rng = self._new_state(), np.random.default_rng(0)
        choose, update, recommend = self._steps
        try:
            with np.errstate(all="ignore"):
                for t in range(min(self._budget, _REHEARSED_ROUNDS)):
                    arm = self._checked(choose(state, t, rng), "choose")
                    if update(state, arm, float(rng.random() < 0.5)) is not None:
                        raise TypeError(
                            "`update` must change the state's arrays in place, and return nothing"
                        )
                if self._budget <= _REHEARSED_ROUNDS:
                    self._checked(recommend(state, rng), "recommend")
        except (ArithmeticError, AssertionError, ValueError):
            pass  # A plug-in may reject made-up rewards. If it has a real fault, real trials will report it.

    def _checked(self, arm: Any, function: str) -> int:
        if not (
            isinstance(arm, int | np.integer) and not isinstance(arm, bool) and 0 <= arm < len(self._rows)
        ):
            raise IndexError(
                f"`{function}` must return a row number from 0 to {len(self._rows) - 1}, not {arm!r}"
            )
        return int(arm)


def _outline(state: Any) -> str:
    """The state's shapes and numbers, which decide most of the indices that a trial uses."""
    return repr(
        [part if isinstance(part, Number) else getattr(part, "shape", None) for part in _parts(state)]
    )


def _parts(state: Any) -> Iterator[Any]:
    """Everything in a state that is not itself a tuple."""
    if isinstance(state, tuple):
        for part in state:
            yield from _parts(part)
    else:
        yield state
