"""Importing large libraries without the garbage collector, which would take a fifth of the time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # The two calls move what was made to the oldest generation, without looking at it.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
