"""Keeping to a time limit while work that cannot be interrupted is running."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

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
