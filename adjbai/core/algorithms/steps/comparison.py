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

from adjbai.core.algorithms.steps.loop import Loop, StepRange, all_steps
from adjbai.core.algorithms.steps.state import State, resettable
from adjbai.core.algorithms.steps.twin import Twin, is_ours
from adjbai.core.arrays import Ints
from adjbai.core.bandit.single_rounds import Record, StepInputs
from adjbai.core.errors import InputError

_SAMPLES = 16  # of each of three kinds of step; this keeps a comparison to a hundredth of a second


class Comparison:
    """Plays ``trials`` while ``record`` has room. ``inputs`` must give the same draws at every replay."""

    def __init__(
        self,
        loops: tuple[Loop, Loop],
        new_state: Callable[[], Any],
        rows: Ints,
        inputs: StepInputs,
        trials: Ints,
        record: Record,
    ) -> None:
        self._compiled, self._python = loops
        self._new_state, self._given = new_state, (rows, inputs.rounds, inputs.supply)
        self._trials, self._record, self._ends = trials, record, inputs.rounds.ends
        self._budget = int(self._ends[-1])

    def play(self, rng: np.random.Generator) -> int:
        """Plays compiled code, and counts the trials. If that fails, Python says where and why."""
        before = rng.bit_generator.state
        try:
            return self._play_whole(self._trials, rng)
        except Exception:
            rng.bit_generator.state = before
            self._repeat_failure_in_python(rng)
            raise

    def require_agreement(self, name: str, may_stop: bool) -> None:
        """Compares sampled steps of the first trial. It uses up none of the caller's random numbers."""
        rounds = self._budget
        if may_stop:  # The samples then fall among the trial's own rounds, and include its last.
            self._advance(State(self._new_state()), np.random.default_rng(0), 0, self._budget)
            rounds = int(self._record.rounds[self._trials[0]])
        state, rng, reached = State(self._new_state()), np.random.default_rng(0), 0
        twin = Twin(State(self._new_state()), self._python_steps)
        for t in _sampled_steps(rounds):
            self._advance(state, rng, reached, t)
            twin.start_from(state, rng, t)
            expected = twin.outcome()
            rows, reached = self._advance(state, rng, t, t + 1), t + 1
            has_ended = _has_ended(rows)
            if (part := twin.real_difference(expected, [*state.arrays, rows])) is not None:
                if part < len(state.arrays):
                    what, function = "another state", ""
                elif has_ended == _has_ended(expected[-1]):
                    what, function = "another arm", ""
                else:
                    what, function = "another answer to `stop`", "stop"
                raise refusal(name, *twin.line_that_sets(part, function), f"it gives {what} at t = {t:,}")
            if has_ended:
                return

    def _advance(self, state: State, rng: np.random.Generator, first: int, end: int) -> Ints:
        try:
            return self._steps(self._compiled, state.value, state.memory, rng, 0, first, end)
        except Exception:
            self._repeat_failure_in_python(np.random.default_rng(0))
            raise

    def _python_steps(
        self, state: State, rng: np.random.Generator, first: int, end: int, place: int = 0
    ) -> Ints:
        try:
            with np.errstate(all="ignore"):
                return self._steps(self._python, state.value, (), rng, place, first, end)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            for frame in [frame for frame in frames if not is_ours(frame.filename)][:1]:
                error.add_note(f"It came from {_quoted(frame.filename, frame.lineno or 0)}")
            raise

    def _steps(
        self, loop: Loop, state: Any, memory: Any, rng: np.random.Generator, place: int, first: int, end: int
    ) -> Ints:
        """Goes on with the trial at this place, from the state as it is.

        It returns the row that the last round pulled, and the recommended row or −1 if the trial goes on.
        """
        span, trial = StepRange(first, end, int(self._ends.searchsorted(first, "right"))), self._trials[place]
        pulled, _, rounds, chosen = self._record
        rounds[trial], chosen[trial] = first, -1
        loop(state, memory, memory, *self._given, rng, np.array([trial]), span, self._record)
        return np.array([pulled[rounds[trial] - 1] if rounds[trial] > first else -1, chosen[trial]])

    def _play_whole(self, trials: Ints, rng: np.random.Generator) -> int:
        state, span = resettable(self._new_state()), all_steps(self._budget)
        return self._compiled(*state, *self._given, rng, trials, span, self._record)

    def _repeat_failure_in_python(self, rng: np.random.Generator) -> None:
        """Raises what Python raises where the compiled trials fail, if anything. ``rng`` is not used up."""
        trials, (_, _, rounds, chosen) = self._trials, self._record
        rounds[trials], chosen[trials] = 0, -1
        with suppress(Exception):
            self._play_whole(trials, deepcopy(rng))
        place = int(chosen[trials].argmin())
        last_pull = max(int(rounds[trials[place]]) - 1, 0)
        state, rng = State(self._new_state()), deepcopy(rng)
        self._play_whole(trials[:place], rng)
        self._steps(self._compiled, state.value, state.memory, rng, place, 0, last_pull)
        try:
            self._python_steps(state, rng, last_pull, last_pull + 2, place)
        except Exception as error:
            raise error from None  # The compiled error says the same, without the line.


def refusal(name: str, file: str, line: int, reason: str) -> InputError:
    return InputError(
        f"compiled, {name} does not compute what its Python does: {reason}. See {_quoted(file, line)}\n"
        "Change that line or what leads up to it, or set `compiled = False` in the class to run it as Python."
    )


def _has_ended(rows: Ints) -> bool:
    """Whether a step that gave these pulled and recommended rows was its trial's last."""
    return bool(rows[1] >= 0)


def _sampled_steps(budget: int) -> list[int]:
    """The first rounds, rounds that grow by equal factors, random ones, the last, and the recommendation."""
    growing = np.geomspace(1, budget, _SAMPLES).astype(int)
    scattered = np.random.default_rng(0).integers(budget, size=_SAMPLES)
    return sorted(map(int, {*range(min(_SAMPLES, budget)), *growing, *scattered, budget - 1, budget}))


def _quoted(file: str, line: int) -> str:
    return f"{file}, line {line}: {linecache.getline(file, line).strip()}".removesuffix(": ")
