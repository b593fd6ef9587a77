"""Processes that load matplotlib while their parent is busy, and then draw a figure each."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

_ALARM = "alarm"
_CHANNELS = (_ALARM, "constants", "errors", "collapse", "hulls")


class Picture(NamedTuple):
    png: bytes
    pdf: bytes
    width: float  # in inches


class Painters:
    """Whatever has no process, or fails in it, is drawn by the caller, who then sees any error."""

    def __init__(self, connections: Mapping[str, Connection] = {}) -> None:
        self._connections = connections
        self._subjects: dict[str, Any] = {}

    def wake(self) -> None:
        """They get ready now, and not when the first figure is begun."""
        if self._connections:
            self._connections[_ALARM].close()

    def begin(self, name: str, subject: Any) -> None:
        """Does nothing if that figure has been begun."""
        if name not in self._subjects:
            self._subjects[name] = subject
            with suppress(KeyError, OSError):
                self._connections[name].send(subject)

    def collect(self, name: str) -> Picture | None:
        """None if it was never begun, or there is nothing to show."""
        if name not in self._subjects:
            return None
        with suppress(KeyError, OSError, EOFError):
            return self._connections[name].recv()
        from adjbai.report.drawing import draw

        return draw(name, self._subjects[name])


@contextmanager
def forked_painters() -> Iterator[Painters]:
    """For one report. A fork saves imports, but is safe only on Linux and without threads."""
    if sys.platform != "linux" or threading.active_count() > 1:
        yield Painters()
        return
    import dask.array  # noqa: F401 (xarray loads it on first use, which each process would pay for)

    ours, theirs = zip(*(Pipe() for _ in _CHANNELS), strict=True)
    leader = _fork(_lead, dict(zip(_CHANNELS, theirs, strict=True)))
    try:
        os.setpgid(leader, leader)
        for connection in theirs:
            connection.close()
        yield Painters(dict(zip(_CHANNELS, ours, strict=True)))
    finally:
        for connection in ours:
            connection.close()
        with suppress(ProcessLookupError, ChildProcessError):
            os.killpg(leader, signal.SIGTERM)
            os.waitpid(leader, 0)


def _fork(work: Callable[[dict[str, Connection]], None], connections: dict[str, Connection]) -> int:
    """The child lets go of all other files, so it holds no store's lock and sees its parent's end."""
    if child := os.fork():
        return child
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        kept = {0, 1, 2, *(connection.fileno() for connection in connections.values())}
        nothing = os.open(os.devnull, os.O_RDWR)
        for number in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - kept:
            os.dup2(nothing, number)
        work(connections)
    finally:
        os._exit(0)


def _lead(connections: dict[str, Connection]) -> None:
    wait(connections.values())
    connections.pop(_ALARM).close()
    gc.disable()  # it would copy and search all the parent's memory
    threadpool_limits(1)  # a forked process has lost the threads of OpenMP
    from adjbai.report.drawing import warm_up

    warm_up()
    painters = [_fork(_paint, {name: connection}) for name, connection in connections.items()]
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it stays to collect them
    for connection in connections.values():
        connection.close()
    for painter in painters:
        os.waitpid(painter, 0)


def _paint(connections: dict[str, Connection]) -> None:
    from adjbai.report.drawing import draw

    ((name, connection),) = connections.items()
    connection.send(draw(name, connection.recv()))
