"""Shows what a long Python call is doing, on one line of a terminal or a notebook.

The work itself calls ``report`` and ``pulse``, which do nothing outside a function that ``shows_progress``.
No other thread writes, so the line leaves a debugger's prompt alone.
"""

import math
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0  # A call that ends sooner shows nothing.
_REDRAW_SECONDS = 0.25


def duration(seconds: float) -> str:
    if seconds > 7200:
        return f"{seconds / 3600:,.0f} h"
    if seconds > 120:
        return f"{seconds / 60:.0f} min"
    return f"{max(seconds, 1):.0f} s"


def share_and_time_left(share: float, seconds_left: float) -> str:
    return f"{math.floor(100 * share)}% done, about {duration(seconds_left)} left"


class _Line:
    def __init__(self) -> None:
        self._called_at = self._begun_at = time.monotonic()
        self._due = self._called_at + QUIET_SECONDS
        self._activity, self._outlook, self._width = "preparing", "", 0

    def report(self, activity: str, share: float) -> None:
        now = time.monotonic()
        if activity != self._activity or not share:
            self._activity, self._begun_at, self._outlook = activity, now, ""
        elif share < 1:
            self._outlook = f", {share_and_time_left(share, (now - self._begun_at) * (1 - share) / share)}"
        self.draw_if_due()

    def draw_if_due(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _REDRAW_SECONDS
            self._write(f"[{duration(now - self._called_at)}] {self._activity}{self._outlook}")

    def erase(self) -> None:
        if self._width:
            self._write("")

    def _write(self, text: str) -> None:
        print(f"\r{text:{self._width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._width = len(text)


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


def shows_progress(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    @wraps(function)
    def with_line(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if _line.get() or not is_watched:
            return function(*arguments, **keywords)
        token = _line.set(line := _Line())
        try:
            return function(*arguments, **keywords)
        finally:
            _line.reset(token)
            line.erase()

    return with_line


def is_shown() -> bool:
    """Lets the work skip a share that takes time to compute."""
    return _line.get() is not None


def report(activity: str, share: float = 0.0) -> None:
    """Names the present stage. The time left follows from the ``share`` done since it began with 0."""
    if line := _line.get():
        line.report(activity, share)


def pulse() -> None:
    """Keeps the line's clock going within a stage."""
    if line := _line.get():
        line.draw_if_due()
