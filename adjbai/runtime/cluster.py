"""The Dask cluster that a run uses: a local one, one at an address, or one made from a class."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta

from adjbai.core.errors import InputError, RunError
from adjbai.runtime.background import Background
from adjbai.runtime.request import ClusterClass, Request

if TYPE_CHECKING:
    from adjbai.runtime.workers import Workers

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 20
_QUEUE_SECONDS = 3600  # a batch system may keep its jobs waiting


class LocalCluster(Background):
    """Starts at once, with a single-threaded worker per core unless told otherwise."""

    def __init__(self, workers: int | None) -> None:
        settings = {"workers": workers or CPU_COUNT}
        super().__init__(
            "the local Dask cluster", "adjbai.runtime.services.dask_cluster", settings, _ONE_THREAD
        )


@contextmanager
def local_cluster_if_needed(request: Request) -> Iterator[LocalCluster | None]:
    if request.cluster or (dask.config.get("scheduler-address", None) and not request.workers):
        yield None
    else:
        with closing(LocalCluster(request.workers)) as cluster:
            yield cluster


@contextmanager
def connected_workers(
    request: Request, local: LocalCluster | None, on_wait: Callable[[], None]
) -> Iterator["Workers"]:
    from distributed import Client, Security

    from adjbai.runtime.workers import Workers

    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
        target: Any = request.cluster or dask.config.get("scheduler-address", None)
        security, patience = None, _WORKER_SECONDS
        if local:
            stack.callback(local.ask_to_stop)
            target, certificate, key = (local.ready[name] for name in ("address", "certificate", "key"))
            security = Security(tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key)
        elif isinstance(target, ClusterClass):
            target = stack.enter_context(_created(target))
            patience = max(patience, round(min(request.deadline - time.monotonic(), _QUEUE_SECONDS)))
            if request.workers:
                target.scale(request.workers)
        try:
            client = Client(target, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RunError(f"cannot connect to the Dask scheduler at {target}: {error}") from error
        stack.callback(client.close, timeout=2)
        seconds = parse_timedelta(dask.config.get("adjbai.worker-timeout", patience))
        yield Workers(client, seconds, on_wait, is_ours=bool(local))


def _created(cluster: ClusterClass) -> Any:
    try:
        return cluster.create(**cluster.options)
    except (TypeError, ValueError) as error:
        raise InputError(f"cluster: {error}") from error
    except (OSError, RuntimeError) as error:
        raise RunError(f"the cluster did not start: {error}") from error
