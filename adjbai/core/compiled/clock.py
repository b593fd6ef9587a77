"""A clock for timing work. This module does not load numba, so any process may import it."""

import time
from typing import Any

compiler_timers: list[Any] = []  # `jit` adds numba's own once it is loaded


def work_clock() -> float:
    """Seconds that stand still while numba compiles or loads code, which it does only once."""
    return time.perf_counter() - sum(timer.duration for timer in compiler_timers if timer.done)
