"""Interrupts that Python drops: Ctrl-C, and Prefect's signal that a run has been cancelled."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect.exceptions import TerminationSignal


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
