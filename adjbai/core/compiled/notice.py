"""Tells the user why a first call is slow. This module does not load numba, so any process may import it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

NOTICE = "adjbai is compiling the code that this needs. It takes a few seconds, and only the first time."

_LONG_SECONDS = 2.0  # keeps the notice from users whose wait is too short to need explaining
_PAUSE_SECONDS = 1.0  # joins kernels that compile in a row into one wait, which would otherwise go untold

listeners: list[Callable[[], None]] = []  # another thread calls each of these during every long wait
_began = _ended = -_PAUSE_SECONDS
_is_told = False


@contextmanager
def noticed_if_long() -> Iterator[None]:
    """Surrounds a wait for the compiler. It may be nested, as a kernel's callees compile during its wait."""
    global _began, _ended
    now = time.monotonic()
    if now - _ended > _PAUSE_SECONDS:
        _began = now
    _ended = now
    timer = threading.Timer(_began + _LONG_SECONDS - now, _notify)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        _ended = time.monotonic()


def tell_once(tell: Callable[[str], None]) -> None:
    """Passes the notice to ``tell``, unless this process has already given it."""
    global _is_told
    if not _is_told:
        _is_told = True
        tell(NOTICE)


def _notify() -> None:
    # Python shows a logged warning on the terminal and in a notebook, even if logging is not configured.
    tell_once(logging.getLogger(__name__).warning)
    for listener in listeners:
        listener()
