"""Lets a descent be interrupted, and continued in another process.

A descent depends only on its seed and on which of its trials erred. So those answers are all that is saved.
To continue, it runs again from the beginning, and is given the saved answers in place of new trials.
"""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable

import numpy as np

from adjbai.core.adversary.search.descent import Errs, Game
from adjbai.core.arrays import Bools, Floats, Ints

_SECONDS_AT_ONCE = 0.5  # of rough cost, so that an interruption never waits long
_MOST_AT_ONCE = 1024  # trials, which bounds the memory


class Interrupted(Exception):
    """The deadline has passed."""


def trials_answered(saved: str) -> int:
    return int(saved.partition(":")[0] or 0)


class Answers:
    """``stream(n)`` gives the random numbers of the trials that begin with the one of number n."""

    def __init__(self, saved: str, stream: Callable[[int], np.random.Generator], deadline: float) -> None:
        packed = np.frombuffer(b64decode(saved.partition(":")[2]), np.uint8)
        self._erred = np.unpackbits(packed, count=trials_answered(saved)).tolist()
        self._saved, self._asked = len(self._erred), 0
        self._stream, self._deadline = stream, deadline

    def to_text(self) -> str:
        return f"{len(self._erred)}:{b64encode(np.packbits(np.array(self._erred, bool)).tobytes()).decode()}"

    def of_game(self, game: Game, seconds_per_trial: float) -> Errs:
        size = int(np.clip(_SECONDS_AT_ONCE / seconds_per_trial, 1, _MOST_AT_ONCE))

        def errs(edges: Ints, points: Floats, levels: Floats) -> Bools:
            first, self._asked = self._asked, self._asked + len(edges)
            while len(self._erred) < self._asked:
                # However long it took to get here, some new trials are played.
                if len(self._erred) > self._saved and time.monotonic() > self._deadline:
                    raise Interrupted
                part = slice(len(self._erred) - first, len(self._erred) - first + size)
                rng = self._stream(len(self._erred))
                self._erred += game.errs(edges[part], points[part], levels[part], rng).tolist()
            return np.array(self._erred[first : self._asked], bool)

        return errs
