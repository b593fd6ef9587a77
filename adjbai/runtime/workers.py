"""A Dask cluster as the tasks use it: plain futures, and waits that never hang."""

import concurrent.futures
import pickle
import pkgutil
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future
from functools import partial
from itertools import cycle, islice
from typing import Any

import distributed

from adjbai.core.errors import RunError
from adjbai.core.geometry.adjacency import Mapper
from adjbai.runtime.shards import IDENTITY, call

_POLL_SECONDS = 0.2
# This call needs only the standard library, so even a process without the package can answer it.
_ASK_IDENTITY = (pkgutil.resolve_name, f"{call.__module__}:IDENTITY")


class ClusterError(RunError):
    """The cluster cannot be used, whatever the work."""


class Workers:
    """Waits up to ``patience`` seconds whenever there is no worker, and calls ``on_wait`` during any wait."""

    def __init__(self, client: distributed.Client, patience: float, on_wait: Callable[[], None]) -> None:
        self._client, self._patience, self._on_wait = client, patience, on_wait
        self.threads: dict[str, int] = {}  # The keys are the workers' addresses.
        self._last_seen = time.monotonic()
        try:
            answer = client.run_on_scheduler(*_ASK_IDENTITY)
        except (ImportError, AttributeError) as error:
            answer = error
        _require_same_code("the scheduler", answer)

    def share(self, value: object) -> distributed.Future:
        """Makes an argument that each worker receives once. Unlike scattered data, it survives any worker."""
        return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def submit(
        self, function: Callable[..., Any], *arguments: Any, on: str | None = None, **options: Any
    ) -> Future[Any]:
        """``on`` is the worker to prefer. Shared values may be among the ``arguments``."""
        placement = {"workers": [on], "allow_other_workers": True} if on else {}
        executor = self._client.get_executor(pure=False, **placement)
        return executor.submit(call, function, *arguments, **options)

    def wait(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Returns the futures that are done. It waits only a moment, so there may be none."""
        if not futures:
            time.sleep(_POLL_SECONDS / 10)
        done = concurrent.futures.wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done
        self._check_workers()  # A result may come from a new worker, whose code has to be checked first.
        self._on_wait()
        if any(future.cancelled() for future in done):
            raise ClusterError(f"the Dask scheduler at {self._address} dropped this run's work")
        return done

    def await_first(self) -> None:
        while not self.threads:
            self.wait(())

    def result(self, future: Future[Any]) -> Any:
        while not self.wait([future]):
            pass
        return future.result()

    def direct(self, work: Callable[[Mapper], Any], on_part: Callable[[int, int], None]) -> Any:
        """Calls ``work`` in the driver, and gives it a ``map`` function that runs on the cluster.

        ``on_part`` is told how many parts are done and how many there are. The work gets a thread of its own,
        so that the driver can still commit and be interrupted during a long compiled call.
        """
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(work(partial(self._map, on_part)))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return self.result(outcome)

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

    def _check_workers(self) -> None:
        """Updates ``threads``, and raises ``ClusterError`` if the cluster can no longer be used."""
        try:
            if self._client.status != "running":
                raise OSError("the connection closed")
            threads = self._client.nthreads()
        except OSError as error:
            raise ClusterError(f"lost the Dask scheduler: {error}") from error
        joined = [address for address in threads if address not in self.threads]
        answers = self._client.run(*_ASK_IDENTITY, workers=joined, on_error="return") if joined else {}
        for address, answer in answers.items():
            if isinstance(answer, OSError):  # The worker is leaving.
                del threads[address]
            else:
                _require_same_code(f"the worker at {address}", answer)
        self.threads = threads
        if threads:
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > self._patience:
            raise ClusterError(
                f"the Dask cluster at {self._address} has had no workers for {self._patience:g} s; "
                "start some, or wait longer by setting DASK_ADJBAI__WORKER_TIMEOUT (such as 10m)"
            )


def _require_same_code(who: str, answer: object) -> None:
    if answer == IDENTITY:
        return
    has = f"has {answer}" if isinstance(answer, str) else f"cannot import this version of adjbai ({answer})"
    raise ClusterError(f"{who} {has}, but this run uses {IDENTITY}; install that there and restart it")
