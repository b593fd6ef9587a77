"""How far a run has come, on the terminal and in Prefect."""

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
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from adjbai.report.escaping import printable

_PREFECT_SECONDS = 3.0  # Sending the progress more often would burden the server.
_LINE_SECONDS = 20.0  # A line goes to Prefect's log this often, and to the output if it cannot show a bar.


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
        columns = (BarColumn(), MofNCompleteColumn(), "cells", TimeElapsedColumn(), activity)
        self._bar = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._task = self._bar.add_task(self.activity, total=cells, completed=finished)
        self._artifact: Any = create_progress_artifact(100 * finished / cells, description="Cells finished")
        self._published, self._ended = finished, threading.Event()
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
            self._publish()

    def advance(self, cells: int = 1) -> None:
        self.finished += cells

    def refresh(self) -> None:
        now, activity = time.monotonic(), printable(self.delay or self.activity)
        self._bar.update(self._task, completed=self.finished, description=activity)
        if now - self._printed_at > _LINE_SECONDS:
            self._printed_at = now
            line = f"{self.finished:,} of {self.cells:,} cells finished; {activity}"
            get_run_logger().info(line)
            if not self._console.is_terminal:
                self._console.out(line)

    def _keep_publishing(self) -> None:
        """Runs on a thread of its own, so that a slow or absent server does not hold up the trials."""
        while not self._ended.wait(_PREFECT_SECONDS):
            self._publish()

    def _publish(self) -> None:
        if self._published != self.finished:
            self._published = self.finished
            with suppress(httpx.HTTPError):
                update_progress_artifact(self._artifact, 100 * self._published / self.cells)
