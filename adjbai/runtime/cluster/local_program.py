"""A ``distributed.LocalCluster`` on loopback, behind TLS with a key that is made for it alone.

The cluster has a program of its own because each worker imports the main module of the process that starts
it. In the driver that would be the user's script, which may have no ``__main__`` guard.
"""

import asyncio
import multiprocessing
import signal
import tempfile
from collections.abc import Callable
from typing import Any

import dask.config
from distributed import LocalCluster

from adjbai.runtime.background import serve

_CONFIG: Any = {
    # Dask would tune the memory allocator for large data, which halves the speed of the fastest trials.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.daemon": False,  # A plug-in may start processes of its own.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # There is no dashboard to show these measurements, and taking them slows the trials.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


def dask_setup(node: Any) -> None:
    """Closes the HTTP port that Dask opens to all users of the machine. Each worker calls it as it starts."""
    node.http_server.stop()


async def main(say_ready: Callable[..., None], workers: int) -> None:
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stopped.set))
    with dask.config.set(_CONFIG), tempfile.TemporaryDirectory(prefix="adjbai-") as scratch:
        async with LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            preload=[__spec__.name],
            local_directory=scratch,
            asynchronous=True,
        ) as cluster:
            dask_setup(cluster.scheduler)
            certificate, key = cluster.security.tls_client_cert, cluster.security.tls_client_key
            say_ready(address=cluster.scheduler_address, certificate=certificate, key=key)
            endings = list(map(asyncio.create_task, (stopped.wait(), cluster.scheduler.finished())))
            while not any(ending.done() for ending in endings):
                # Dask gives up on a worker that is absent 15 s after a crash, as after a second crash.
                if len(cluster.workers) < workers:
                    cluster.scale(workers)
                await asyncio.wait(endings, timeout=1, return_when=asyncio.FIRST_COMPLETED)
            # The workers hold nothing worth saving, and Dask would wait for each to finish its shard.
            for nanny in cluster.workers.values():
                nanny.close_gracefully()  # A nanny supervises one worker, and will now not replace it.
            for worker in multiprocessing.active_children():
                worker.kill()


if __name__ == "__main__":
    serve(main)
