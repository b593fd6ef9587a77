"""How far a run has come, on the terminal and in Prefect."""

import math
import sys
import threading
import time
from contextlib import suppress
from contextvars import copy_context
from typing import Any, Self

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from adjbai.core.errors import counted
from adjbai.core.waiting import duration, share_and_time_left
from adjbai.report.escaping import printable
from adjbai.runtime.scheduling.outlook import Outlook

_PREFECT_SECONDS = 3.0  # Sending the progress more often would burden the server.
_LINE_SECONDS = 20.0  # A line goes to Prefect's log this often, and to the output if it cannot show a bar.
_OUTLOOK_SECONDS = 1.0  # The time left is worked out this often, since that takes a moment in a large study.
# The first cells pay for loading code, so the forecast waits for more. It does not wait for a slow sample.
_EARLIEST_FORECAST_SECONDS, _LATEST_FORECAST_SECONDS = 2.0, 10.0


def announce(notice: str) -> None:
    """Tells the user, on the terminal and in Prefect's log."""
    get_run_logger().warning("%s", printable(notice))
    print(printable(notice), file=sys.stderr)


class RunProgress:
    def __init__(self, cells: int, finished: int) -> None:
        self.cells, self.finished, self.activity = cells, finished, "starting"
        self.delay = ""  # This is shown in place of the activity while something holds the run up.
        self._console = Console(stderr=True, force_jupyter=False, force_terminal=sys.stderr.isatty())
        activity = TextColumn("{task.description}", markup=False)
        columns = (BarColumn(bar_width=16), TimeElapsedColumn(), activity)
        self._bar = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._task = self._bar.add_task(self.activity, total=1)
        self._artifact: Any = create_progress_artifact(0, description="Share of the run's time")
        self._share, self._published, self._ended = 0.0, 0.0, threading.Event()
        self._outlook: Outlook | None = None
        self._begun_at = self._looked_at = self._changed_at = math.inf
        self._core_seconds, self._has_forecast = 0.0, False
        self._publisher = threading.Thread(
            target=copy_context().run, args=[self._keep_publishing], daemon=True
        )
        self._printed_at = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        self._publisher.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()
        self._ended.set()
        if not failure:
            self._publisher.join(_PREFECT_SECONDS)
            self._share = 1.0 if self.finished == self.cells else self._share
            self._publish()

    def advance(self, cells: int = 1) -> None:
        self.finished += cells

    def watch(self, outlook: Outlook) -> None:
        """From now on the run has a forecast, a share done and a time left."""
        self._outlook, self._begun_at, self._looked_at = outlook, time.monotonic(), -math.inf

    def refresh(self, threads: int, is_sampling: bool) -> None:
        now, parts = time.monotonic(), [f"{self.finished:,} of {self.cells:,} cells finished"]
        if self._outlook and threads:
            seconds_left = self._seconds_left(self._outlook, threads)
            wait = _LATEST_FORECAST_SECONDS if is_sampling else _EARLIEST_FORECAST_SECONDS
            if not self._has_forecast and seconds_left and now - self._begun_at > wait:
                self._tell_forecast(self._outlook, threads)
            if self._has_forecast and seconds_left:
                self._share = 1 - seconds_left / (now - self._begun_at + seconds_left)
                parts.append(share_and_time_left(self._share, seconds_left))
        line = printable(f"{', '.join(parts)}; {self.delay or self.activity}")
        self._bar.update(self._task, completed=self._share, description=line)
        if now - self._printed_at > _LINE_SECONDS:
            self._printed_at = now
            get_run_logger().info("%s", line)
            if not self._console.is_terminal:
                self._console.out(line)

    def _seconds_left(self, outlook: Outlook, threads: int) -> float:
        """It counts down between results, and is 0 if the work has outlasted the guess."""
        now = time.monotonic()
        if now - self._looked_at > _OUTLOOK_SECONDS:
            self._looked_at, core_seconds = now, outlook.seconds_left()
            if core_seconds != self._core_seconds:
                self._core_seconds, self._changed_at = core_seconds, now
        return max(self._core_seconds / threads - max(now - self._changed_at, 0), 0)

    def _tell_forecast(self, outlook: Outlook, threads: int) -> None:
        self._has_forecast = True
        expected = f"{duration(outlook.seconds_left() / threads)} more on {counted(threads, 'worker')}"
        for line in [f"The run expects to take about {expected}", *outlook.dear_lines()]:
            get_run_logger().info("%s", printable(line))
            print(printable(line), file=sys.stderr)

    def _keep_publishing(self) -> None:
        """Runs on a thread of its own, so that a slow or absent server does not hold up the trials."""
        while not self._ended.wait(_PREFECT_SECONDS):
            self._publish()

    def _publish(self) -> None:
        if self._published != self._share:
            self._published = self._share
            with suppress(httpx.HTTPError):
                update_progress_artifact(self._artifact, 100 * self._published)
