"""Plays one step of a plug-in as Python, and judges whether the compiled step really gave something else."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from adjbai.core.algorithms.steps.state import State, leaves_of
from adjbai.core.arrays import Ints

# These three keep rounding from raising a false alarm. A difference counts only if it remains when the state
# is *nudged*: changed at random, by more than a sum's rounding and by far less than any real difference.
_NUDGE = 64  # in units of the last digit
_NUDGES = 32  # all of which leave a tie between two arms as it was with a chance of 2⁻³²
_CANCELLED = 1024  # last digits of an array's largest entry, below which another entry may be all rounding
_FOLDERS = f"{Path(__file__).parents[3]}/", f"{Path(np.__file__).parent}/"


class Twin:
    """Plays one step as Python, as often as needed. Its *outcome* is the state's arrays, then its rows."""

    def __init__(self, state: State, play: Callable[[State, np.random.Generator, int, int], Ints]) -> None:
        self._state, self._play, self._rng = state, play, np.random.default_rng(0)
        self._floats = [array for array in state.arrays if array.dtype.kind in "fc"]
        scalars = [np.asarray(part) for part in leaves_of(state.value) if isinstance(part, np.inexact)]
        numbers = [*self._floats, *scalars]
        self._last_digit = max([np.finfo(float).eps, *(np.finfo(part.dtype).eps for part in numbers)])

    def start_from(self, state: State, rng: np.random.Generator, t: int) -> None:
        self._memory, self._randomness, self._t = state.saved(), rng.bit_generator.state, t

    def outcome(self, nudges: np.random.Generator | None = None) -> list[np.ndarray]:
        self._state.restore(self._memory)
        self._rng.bit_generator.state = self._randomness
        if nudges is not None:
            for array in self._floats:
                with np.errstate(over="ignore"):
                    array *= 1 + _NUDGE * np.finfo(array.dtype).eps * nudges.standard_normal(array.shape)
        row = self._play(self._state, self._rng, self._t, self._t + 1)
        return [*(array.copy() for array in self._state.arrays), row]

    def real_difference(self, expected: list[np.ndarray], found: list[np.ndarray]) -> int | None:
        """A part of the outcome that differs, though neither rounding nor a tie could change it."""
        if not (parts := self._differing(expected, found)) or self._sorts_ties():
            return None
        if (row := len(expected) - 1) in parts:
            parts = {row}  # The state then differs too, as it should.
        nudges = np.random.default_rng(0)
        for _ in range(_NUDGES):
            with suppress(Exception):  # The plug-in may notice the nudge, and reject its state.
                parts -= self._differing(expected, self.outcome(nudges))
            if not parts:
                return None
        return min(parts)

    def line_that_sets(self, part: int, function: str = "") -> tuple[str, int]:
        """The last line that changes this array, or else the line at which a function returns.

        That is the ``function`` of this name if there is one, and otherwise the first.
        """
        watched = self._state.arrays[part : part + 1]  # none, if the part is the row
        lines: list[tuple[str, int]] = []
        contents: list[list[bytes]] = []
        returns: dict[str, tuple[str, int]] = {}

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            # The constructor of a named tuple has no file of its own, and no builtins either.
            if is_ours(frame.f_code.co_filename) or not frame.f_builtins:
                return None
            lines.append((frame.f_code.co_filename, frame.f_lineno))
            contents.append([array.tobytes() for array in watched])
            if event == "return" and frame.f_back and is_ours(frame.f_back.f_code.co_filename):
                returns.setdefault(frame.f_code.co_name, lines[-1])
            return trace

        self._play_watched(sys.settrace, trace, sys.gettrace())
        changes = [line for line, old, new in zip(lines, contents, contents[1:], strict=False) if old != new]
        return changes[-1] if changes else returns.get(function) or next(iter(returns.values()))

    def _sorts_ties(self) -> bool:
        """Whether the step ranks equal numbers. Their order is left open, and numba's is not NumPy's."""
        tied: list[bool] = []

        def notice(_: FrameType, event: str, called: Any) -> None:
            if event == "c_call" and called.__name__ in ("argsort", "argpartition"):
                ranked = np.sort(called.__self__)
                tied.append(bool((ranked[..., 1:] == ranked[..., :-1]).any()))

        self._play_watched(sys.setprofile, notice, sys.getprofile())
        return any(tied)

    def _play_watched(self, install: Callable[[Any], None], hook: Any, earlier_hook: Any) -> None:
        """The earlier hook may be a debugger's, so it is put back."""
        install(hook)
        try:
            self.outcome()
        finally:
            install(earlier_hook)

    def _differing(self, expected: list[np.ndarray], found: list[np.ndarray]) -> set[int]:
        pairs = enumerate(zip(expected, found, strict=True))
        return {part for part, pair in pairs if not self._agree(*pair)}

    def _agree(self, expected: np.ndarray, found: np.ndarray) -> bool:
        """Floating point numbers must agree in the first half of their digits, and the rest exactly."""
        if expected.tobytes() == found.tobytes():
            return True
        if expected.dtype.kind not in "fc":
            return False
        noise = _CANCELLED * self._last_digit * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return np.allclose(found, expected, self._last_digit**0.5, noise, equal_nan=True)


def is_ours(file: str) -> bool:
    """Whether the file is adjbai's or NumPy's, so that its lines would not help a plug-in's author."""
    return file.startswith(_FOLDERS)
