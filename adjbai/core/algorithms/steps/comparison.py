"""Plays a compiled plug-in beside its own Python, and says at which line the two part.

Python is too slow for whole trials. So the compiled loop plays up to a sampled step, and then each plays that
one step from the same state and the same random numbers. Differences in the last digits cannot build up.
"""

import linecache
import traceback
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from adjbai.core.algorithms.steps.loop import Loop, Span
from adjbai.core.algorithms.steps.state import State
from adjbai.core.algorithms.steps.twin import Twin, is_ours
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.single_rounds import SingleRounds
from adjbai.core.errors import InputError

_SAMPLES = 16  # of each of three kinds of step; this keeps a comparison to a hundredth of a second


class Comparison:
    """One group of trials, with a row of ``draws`` for each. It writes their pulls into ``pulled``."""

    def __init__(
        self,
        loops: tuple[Loop, Loop],
        new_state: Callable[[], Any],
        rows: Ints,
        rounds: SingleRounds,
        draws: Floats,
        pulled: Ints,
    ) -> None:
        self._compiled, self._python = loops
        self._new_state, self._rounds, self._given = new_state, rounds, (rows, rounds, draws)
        self._pulled, self._chosen = pulled, np.empty(len(pulled), np.int64)
        self._budget = pulled.shape[1]

    def play(self, rng: np.random.Generator) -> Ints:
        """Each trial's recommendation, from compiled code. If that fails, Python says where and why."""
        before = rng.bit_generator.state
        try:
            self._play_whole(len(self._chosen), rng)
        except Exception:
            rng.bit_generator.state = before
            self._repeat_failure_in_python(rng)
            raise
        return self._chosen

    def require_agreement(self, name: str) -> None:
        """Compares sampled steps of the first trial. It uses up none of the caller's random numbers."""
        state, rng, reached = State(self._new_state()), np.random.default_rng(0), 0
        twin = Twin(State(self._new_state()), self._python_steps)
        for t in _sampled_steps(self._budget):
            self._advance(state, rng, reached, t)
            twin.start_from(state, rng, t)
            expected = twin.outcome()
            found, reached = [*state.arrays, self._advance(state, rng, t, t + 1)], t + 1
            if (part := twin.real_difference(expected, found)) is not None:
                what = "another arm" if part == len(state.arrays) else "another state"
                raise refusal(name, *twin.line_that_sets(part), f"it gives {what} at t = {t:,}")

    def _advance(self, state: State, rng: np.random.Generator, first: int, end: int) -> Ints:
        try:
            return self._steps(self._compiled, state.value, state.memory, rng, 0, first, end)
        except Exception:
            self._repeat_failure_in_python(np.random.default_rng(0))
            raise

    def _python_steps(
        self, state: State, rng: np.random.Generator, first: int, end: int, trial: int = 0
    ) -> Ints:
        try:
            with np.errstate(all="ignore"):
                return self._steps(self._python, state.value, (), rng, trial, first, end)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            for frame in [frame for frame in frames if not is_ours(frame.filename)][:1]:
                error.add_note(f"It came from {_quoted(frame.filename, frame.lineno or 0)}")
            raise

    def _steps(
        self, loop: Loop, state: Any, memory: Any, rng: np.random.Generator, trial: int, first: int, end: int
    ) -> Ints:
        """Goes on from the state as it is, and returns the row that the last step pulled or recommended."""
        span = Span(first, end, int(self._rounds.ends.searchsorted(first, "right")))
        loop(state, memory, memory, *self._given, rng, np.array([trial]), span, self._pulled, self._chosen)
        return np.array(self._chosen[trial] if end > self._budget else self._pulled[trial, end - 1])

    def _play_whole(self, trials: int, rng: np.random.Generator) -> None:
        state, results = State(self._new_state()), (self._pulled, self._chosen)
        resettable, span = (state.value, state.memory, state.saved()), Span(0, self._budget + 1)
        self._compiled(*resettable, *self._given, rng, np.arange(trials), span, *results)

    def _repeat_failure_in_python(self, rng: np.random.Generator) -> None:
        """Raises what Python raises where the compiled trials fail, if anything. ``rng`` is not used up."""
        self._pulled[:] = self._chosen[:] = -1
        with suppress(Exception):
            self._play_whole(len(self._chosen), deepcopy(rng))
        trial = int(self._chosen.argmin())
        last_pull = max(int(np.count_nonzero(self._pulled[trial] >= 0)) - 1, 0)
        state, rng = State(self._new_state()), deepcopy(rng)
        self._play_whole(trial, rng)
        self._steps(self._compiled, state.value, state.memory, rng, trial, 0, last_pull)
        try:
            self._python_steps(state, rng, last_pull, last_pull + 2, trial)
        except Exception as error:
            raise error from None  # The compiled error says the same, without the line.


def refusal(name: str, file: str, line: int, reason: str) -> InputError:
    return InputError(
        f"compiled, {name} does not compute what its Python does: {reason}. See {_quoted(file, line)}\n"
        "Change that line or what leads up to it, or set `compiled = False` in the class to run it as Python."
    )


def _sampled_steps(budget: int) -> list[int]:
    """The first rounds, rounds that grow by equal factors, random ones, the last, and the recommendation."""
    growing = np.geomspace(1, budget, _SAMPLES).astype(int)
    scattered = np.random.default_rng(0).integers(budget, size=_SAMPLES)
    return sorted(map(int, {*range(min(_SAMPLES, budget)), *growing, *scattered, budget - 1, budget}))


def _quoted(file: str, line: int) -> str:
    return f"{file}, line {line}: {linecache.getline(file, line).strip()}".removesuffix(": ")
