"""Making sure that a request to stop reaches the code that cleans up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hangup_as_interrupt() -> Iterator[None]:
    """A closed terminal then acts like Ctrl-C, unless the program handles that itself or runs under nohup."""
    can_handle = hasattr(signal, "SIGHUP") and _can_set_handlers()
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
def keeping_ctrl_c() -> Iterator[None]:
    """Undoes any change to what Ctrl-C does. Importing dask-jobqueue makes it exit silently with status 0."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if handler is not None and _can_set_handlers():  # None is a handler that Python did not set.
            signal.signal(signal.SIGINT, handler)


def _can_set_handlers() -> bool:
    return threading.current_thread() is threading.main_thread()
