"""A Dask cluster as the tasks use it: plain futures, and waits that never hang."""

import concurrent.futures
import pickle
import pkgutil
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future
from functools import partial
from itertools import cycle, islice
from typing import Any

import distributed

from adjbai.core.errors import RunError
from adjbai.core.geometry.adjacency import Mapper
from adjbai.runtime.cluster.deaths import cause_of_death
from adjbai.runtime.cluster.on_worker import COMPILING_TOPIC, IDENTITY, Room, call, room
from adjbai.runtime.time_limit import GRACE_SECONDS, TimeLimitReached, in_thread

_POLL_SECONDS = 0.2  # No wait is longer, so that commits, the progress line and the time limit are on time.
_ANSWER_SECONDS = 1.0  # A process that takes longer is asked again, so that the driver is never stuck.
_SILENT_SECONDS = 300.0  # Dask itself gives up on a silent worker after this long.
# This call needs only the standard library, so even a process without the package can answer it.
_ASK_IDENTITY = (pkgutil.resolve_name, f"{call.__module__}:IDENTITY")


class ClusterError(RunError):
    """The cluster cannot be used, whatever the work."""


class Workers:
    """Waits up to ``worker_timeout`` seconds whenever there is no worker, and never long past ``deadline``.

    Any wait calls ``on_wait``, and ``keep`` as in ``MadeCluster.keep``.
    """

    def __init__(
        self,
        client: distributed.Client,
        worker_timeout: float,
        deadline: float,
        on_wait: Callable[[], None],
        keep: Callable[[float], str],
    ) -> None:
        self._client, self._worker_timeout, self.deadline = client, worker_timeout, deadline
        self._on_wait, self._keep = on_wait, keep
        self.threads: dict[str, int] = {}  # The keys are the workers' addresses.
        self.rooms: dict[str, Room] = {}  # So are these, in the order in which the workers joined.
        self.absence = ""  # This says why there is no worker, if the batch system has told.
        self._last_seen = self._last_usable = self._last_look = self._last_answer = time.monotonic()
        self._has_had_workers, self._busy_seconds = False, 0.0
        self._request: Future[Any] | None = None
        self.has_compiled = compiled = threading.Event()  # It is set once a worker has long waited for numba.
        client.subscribe_topic(COMPILING_TOPIC, lambda _: compiled.set())
        try:
            answer = client.run_on_scheduler(*_ASK_IDENTITY)
        except (ImportError, AttributeError) as error:
            answer = error
        _require_same_code("the scheduler", answer)

    def share(self, value: object) -> distributed.Future:
        """Makes an argument that each worker receives once. Unlike scattered data, it survives any worker."""
        return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def submit(self, function: Callable[..., Any], *arguments: Any, on: str | None = None) -> Future[Any]:
        """``on`` is the worker to prefer. Shared values may be among the ``arguments``."""
        placement: Any = {"workers": [on], "allow_other_workers": True} if on else {}
        return self._outcome_of(self._client.submit(call, function, *arguments, pure=False, **placement))

    def _outcome_of(self, task: distributed.Future) -> Future[Any]:
        outcome: Future[Any] = Future()
        loop: Any = self._client.loop
        loop.add_callback(_fetch, task, outcome)
        return outcome

    def listen(self, handler: Callable[..., None]) -> str:
        """Returns a new topic. Another thread calls ``handler`` with the items of each event under it."""
        topic = f"adjbai-{uuid.uuid4()}"
        self._client.subscribe_topic(topic, lambda event: handler(*event[1]))
        return topic

    def cause_of(self, death: distributed.KilledWorker) -> str:
        return cause_of_death(self._client, death, pause=lambda: self.wait(()))

    def wait(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Returns the futures that are done. It waits only a moment, so there may be none."""
        if time.monotonic() > self.deadline + GRACE_SECONDS:
            if self._has_had_workers:
                raise TimeLimitReached("the time limit came")
            advice = self.absence or "; give the run more time"
            raise ClusterError(f"the time limit came before the Dask cluster had any worker{advice}")
        if not futures:
            time.sleep(_POLL_SECONDS / (10 if self.threads else 2))
        done = concurrent.futures.wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done
        # A result may come from a new worker, whose code has to be checked first.
        is_checked = self._check_workers()
        self._look_after_cluster(is_checked, len(futures))
        self._on_wait()
        if any(future.cancelled() for future in done):
            raise ClusterError(f"the Dask scheduler at {self._address} dropped this run's work")
        return done if is_checked else set()

    def await_first(self) -> None:
        while not self.threads:
            self.wait(())

    def result(self, future: Future[Any]) -> Any:
        while not self.wait([future]):
            pass
        return future.result()

    def as_completed(self, tasks: Iterator[Callable[[], Any]]) -> Iterator[tuple[int, Future[Any]]]:
        """Yields each task's number and future as it ends. For each thread, one task runs and one waits."""
        numbered = enumerate(tasks)
        running: dict[Future[Any], int] = {}
        while True:
            places = 2 * max(sum(self.threads.values()), 1)
            for number, task in islice(numbered, max(places - len(running), 0)):
                running[self.submit(task)] = number
            if not running:
                return
            for future in self.wait(running):
                yield running.pop(future), future

    def direct(self, work: Callable[[Mapper], Any], on_part: Callable[[int, int], None]) -> Any:
        """Calls ``work`` in the driver, and gives it a ``map`` function that runs on the cluster.

        ``on_part`` is told how many parts are done and how many there are. The work gets a thread of its own,
        so that the driver can still commit and be interrupted during a long compiled call.
        """
        return self.result(in_thread(lambda: work(partial(self._map, on_part))))

    def _map(
        self, on_part: Callable[[int, int], None], function: Callable[[Any], Any], chunks: list[Any]
    ) -> Iterator[Any]:
        """Submits only a few chunks ahead of the results, because the caller may stop early."""
        shared: Any = self.share(function)
        places = [worker for worker, threads in self.threads.items() for _ in range(threads)] or [""]
        submitted = (self.submit(shared, chunk, on=worker) for chunk, worker in zip(chunks, cycle(places)))
        ahead = deque(islice(submitted, 3 * len(places)))
        for number in range(len(chunks)):
            on_part(number, len(chunks))
            yield ahead.popleft().result()
            ahead.extend(islice(submitted, 1))

    @property
    def _address(self) -> str:
        return self._client.scheduler.address if self._client.scheduler else "the cluster's address"

    def _check_workers(self) -> bool:
        """Updates ``threads`` and ``rooms``. Returns False if the scheduler or a new worker is silent."""
        try:
            if self._client.status != "running":
                raise OSError("the connection closed")
            threads = self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
            if threads and time.monotonic() - self._last_usable < _SILENT_SECONDS:
                # A cell that crashes is run again at once, and can kill each new worker before it answers.
                self._last_seen = time.monotonic()
            identities = self._ask([one for one in threads if one not in self.threads], *_ASK_IDENTITY)
            for address, answer in identities.items():
                _require_same_code(f"the worker at {address}", answer)
            rooms = self.rooms | self._ask(list(identities), room)
        except TimeoutError:
            if time.monotonic() - self._last_answer > _SILENT_SECONDS:
                raise ClusterError(
                    f"the Dask scheduler at {self._address}, or a new worker, has not answered for "
                    f"{_SILENT_SECONDS:g} s"
                ) from None
            return False
        except OSError as error:
            raise ClusterError(f"lost the Dask scheduler: {error}") from error
        self._last_answer = time.monotonic()
        self.rooms = {address: one for address, one in rooms.items() if address in threads}
        self.threads = {address: threads[address] for address in self.rooms}
        return True

    def _ask(self, workers: list[str], *question: Any) -> dict[str, Any]:
        """The answers by address, without those of the workers that are leaving."""
        if not workers:
            return {}
        options: Any = {"workers": workers, "on_error": "return", "callback_timeout": _ANSWER_SECONDS}
        answers = self._client.run(*question, **options)
        return {address: one for address, one in answers.items() if not isinstance(one, OSError)}

    def _look_after_cluster(self, is_checked: bool, tasks: int) -> None:
        """Asks for workers, and raises ``ClusterError`` if there has been none for too long."""
        now, threads = time.monotonic(), sum(self.threads.values())
        if tasks > threads and is_checked:
            self._busy_seconds += threads * (now - self._last_look)
        self._last_look = now
        reason = self._keep(self._busy_seconds)
        self.absence = f" ({reason})" if reason else ""
        if threads:
            self._last_seen, self._last_usable, self._has_had_workers = now, now, True
            return
        if not self._request or self._request.done():
            # An adaptive cluster starts a worker only when a task is waiting.
            self._request = self._outcome_of(self._client.submit(int, pure=False))
        if is_checked and now - self._last_seen > self._worker_timeout:
            raise ClusterError(
                f"the Dask cluster at {self._address} has had no workers for {self._worker_timeout:g} s"
                f"{self.absence}; start some, or wait longer by setting DASK_ADJBAI__WORKER_TIMEOUT "
                "(such as 10m)"
            )


async def _fetch(task: distributed.Future, outcome: Future[Any]) -> None:
    """Dask's own executor does this too, but if fetching fails, it prints a traceback and never ends."""
    try:
        outcome.set_result(await task)
    except BaseException as error:
        if task.cancelled():
            outcome.cancel()
            outcome.set_running_or_notify_cancel()  # This wakes whoever waits for it.
        else:
            outcome.set_exception(error)


def _require_same_code(who: str, answer: object) -> None:
    if answer == IDENTITY:
        return
    has = f"has {answer}" if isinstance(answer, str) else f"cannot import this version of adjbai ({answer})"
    raise ClusterError(f"{who} {has}, but this run uses {IDENTITY}; install that there and restart it")
