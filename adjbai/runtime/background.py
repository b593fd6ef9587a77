"""A helper process that cannot outlive the one that started it.

It runs in a session of its own, so Ctrl-C reaches only its parent, which then stops it in good order. It gets
its settings, secrets included, through standard input, and it ends when that pipe closes: the operating
system closes it even after ``kill -9``.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import cached_property
from typing import IO, Any, NoReturn, cast

import psutil

from adjbai.core.errors import RunError

_STOPPING_SECONDS = 5.0  # A program that is asked to stop is killed after this long, so that none hangs on.
_SHOWN_CHARACTERS = 2000  # The end of a long log holds the error, and the rest would hide it.


class Background:
    """Starts a module of ``runtime`` as a program, and does not wait for it. ``what`` names it in errors."""

    def __init__(self, what: str, program: str, settings: Mapping[str, Any], env: Mapping[str, str]) -> None:
        self._what = what
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.{program}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), **env},
            start_new_session=True,
        )
        self._lifeline = cast(IO[bytes], self.process.stdin)
        self._answers = cast(IO[bytes], self.process.stdout)
        self._lifeline.write(json.dumps(settings).encode() + b"\n")

    @cached_property
    def ready(self) -> dict[str, Any]:
        """Waits until the process is up, and returns what it then says, such as its address."""
        if line := self._answers.readline():
            return json.loads(line)
        raise self.failure()

    def failure(self) -> RunError:
        self._log.seek(0)
        output = self._log.read().decode(errors="replace")[-_SHOWN_CHARACTERS:]
        return RunError(f"{self._what} stopped unexpectedly. Its last output:\n{output}")

    def close(self) -> None:
        """Asks the process to stop, and then kills whatever is left of it and its descendants."""
        family: list[psutil.Process] = []
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process(self.process.pid).children(recursive=True)
        try:
            self._lifeline.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOPPING_SECONDS + 1)
        finally:
            self.process.kill()
            _kill(family)
            self.process.wait()
            self._answers.close()
            self._log.close()


def serve(main: Callable[..., Coroutine[Any, Any, None]]) -> NoReturn:
    """A program calls this to run ``main(say_ready, **settings)``. It gets SIGTERM when the pipe closes."""
    settings = json.loads(sys.stdin.readline())
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever else is printed goes to the log.
    threading.Thread(target=_follow_parent, args=[os.dup(0)], daemon=True).start()

    def say_ready(**facts: Any) -> None:
        with answers:
            print(json.dumps(facts), file=answers)

    asyncio.run(main(say_ready, **settings))
    os._exit(0)  # A normal exit would wait for any thread that a library has left running.


def _follow_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOPPING_SECONDS)
    _kill(psutil.Process().children(recursive=True))
    os._exit(1)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
