"""The Dask cluster that a run uses: a local one, one at an address, or one made from a class."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, Security

from adjbai.core.errors import RunError
from adjbai.runtime.background import Background
from adjbai.runtime.cluster.from_class import made_cluster
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.request import ClusterClass, Request

_CONNECT_SECONDS = 10  # A wrong address is reported after this long, and not after Dask's own 30 s.
# A run without any worker gives up after this long, so that it does not wait unseen for ever.
_WORKER_SECONDS = 20  # This is ample time to replace a worker that has died.
_QUEUE_SECONDS = 3600  # A batch system may keep its jobs waiting.
_CLOSING_SECONDS = 2  # A scheduler that has died must not hold up the end of a run.


class PrivateCluster(Background):
    """A cluster on this machine. Unless told otherwise, it has one single-threaded worker per core."""

    def __init__(self, workers: int | None) -> None:
        super().__init__(
            "the local Dask cluster", "cluster.local_program", {"workers": workers or CPU_COUNT}, {}
        )


@contextmanager
def connected_workers(
    request: Request, on_wait: Callable[[], None], announce: Callable[[str], None] = print
) -> Iterator[Workers]:
    """Connects to the cluster of ``request``. If this has to start the cluster, it also closes it."""
    with ExitStack() as cleanup:
        # Arm sets and θ travel with the work on purpose, so Dask's warning about large tasks does not apply.
        cleanup.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
        target: Any = request.cluster
        security, worker_timeout, made = None, _WORKER_SECONDS, None
        if isinstance(target, ClusterClass):
            made = cleanup.enter_context(made_cluster(target, request.workers, announce))
            target, worker_timeout = made.cluster, _QUEUE_SECONDS
        elif not target and not request.workers:
            target = dask.config.get("scheduler-address", None)
        if not target:
            ready = cleanup.enter_context(closing(PrivateCluster(request.workers))).ready
            target, certificate, key = ready["address"], ready["certificate"], ready["key"]
            security = Security(tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key)
        try:
            client = Client(target, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RunError(f"cannot connect to the Dask scheduler at {target}: {error}") from error
        cleanup.callback(client.close, timeout=_CLOSING_SECONDS)
        worker_timeout = parse_timedelta(dask.config.get("adjbai.worker-timeout", worker_timeout))
        yield Workers(client, worker_timeout, request.deadline, on_wait, made.keep if made else lambda _: "")
