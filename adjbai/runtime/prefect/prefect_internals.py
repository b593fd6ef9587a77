"""The two things that a run needs and that Prefect offers no public way to do.

tests/runtime/test_internals.py fails if a release of Prefect changes either.
"""

from concurrent.futures import ThreadPoolExecutor

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

_SENDING_SECONDS = 2.0  # A server that has died must not hold up the end of a run for longer.


def send_last_records() -> None:
    """Prefect sends its queued events and logs only as Python exits, when a private server has gone."""
    # On a thread that runs an event loop, as a notebook's does, `drain_all` would return without waiting.
    with ThreadPoolExecutor(1) as thread:
        for queue in (EventsWorker, APILogWorker):
            thread.submit(queue.drain_all, _SENDING_SECONDS)


def stop_retrying() -> None:
    """Changes the settings in place, since ``temporary_settings`` would end before the flow's last calls."""
    get_current_settings().client.max_retries = 0
