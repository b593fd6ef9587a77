"""Making sure that a request to stop reaches the code that cleans up."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect.exceptions import TerminationSignal


@contextmanager
def hangup_as_interrupt() -> Iterator[None]:
    """A closed terminal then acts like Ctrl-C, unless the program handles that itself or runs under nohup."""
    can_handle = hasattr(signal, "SIGHUP") and threading.current_thread() is threading.main_thread()
    if not can_handle or signal.getsignal(signal.SIGHUP) != signal.SIG_DFL:
        yield
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Both the shell and the system send one.
        raise KeyboardInterrupt

    signal.signal(signal.SIGHUP, interrupt)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGHUP) is interrupt:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)


@contextmanager
def dropped_interrupts() -> Iterator[Callable[[], None]]:
    """Yields a function that raises the interrupt, if one was dropped.

    Python drops an interrupt that lands in a destructor, and each Dask future has one.
    """
    dropped: list[BaseException] = []
    usual = sys.unraisablehook

    def keep(unraisable: Any) -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt | TerminationSignal):
            dropped.append(unraisable.exc_value)
        else:
            usual(unraisable)

    def raise_dropped() -> None:
        if dropped:
            raise dropped.pop()

    sys.unraisablehook = keep
    try:
        yield raise_dropped
    finally:
        sys.unraisablehook = usual
