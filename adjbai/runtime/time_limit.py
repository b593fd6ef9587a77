"""Keeping to a time limit while work that cannot be interrupted is running."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from adjbai.core.errors import RunError

Result = TypeVar("Result")

# Work that has begun gets this long after the limit. The rest of the promised 10 s is for closing down.
GRACE_SECONDS = 6.0


class TimeLimitReached(Exception):
    """The time limit and its grace have passed. The run saves what it has, and ends as completed."""


def in_thread(work: Callable[[], Result]) -> Future[Result]:
    """Unlike a pool's thread, this one does not keep the process alive, so the caller may stop waiting."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def before(deadline: float, work: Callable[[], Result], doing: str) -> Result:
    """Does work without which a run cannot begin. ``doing`` describes it in the error if the limit comes."""
    if math.isinf(deadline):
        return work()
    outcome = in_thread(work)
    if wait([outcome], deadline + GRACE_SECONDS - time.monotonic()).not_done:
        raise RunError(f"the time limit came while {doing}; give the run more time")
    return outcome.result()
