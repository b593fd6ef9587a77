"""A Dask scheduler and workers on loopback, behind TLS with a key made for the occasion.

This stands in for ``LocalCluster``, whose workers each import everything again, and run the user's script
again if it has no ``__main__`` guard. Here one process imports, forks, and replaces workers that die.
"""

import asyncio
import gc
import multiprocessing
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from adjbai.runtime.background import serve

# Both would start an HTTP server that any user of the machine can reach.
_QUIET: Any = {"host": "127.0.0.1", "protocol": "tls", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_CONFIG: Any = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # There is no dashboard to show these measurements, and taking them slows the trials.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


def main(announce: Callable[..., None], workers: int) -> None:
    gc.disable()
    import dask
    import scipy.optimize  # noqa: F401
    from distributed import Security

    import adjbai.runtime.shards  # noqa: F401

    asyncio.run(_fill_caches())
    gc.freeze()
    gc.enable()
    dask.config.set(_CONFIG)
    security = Security.temporary()
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")

    def start(node: Callable[..., Any], *arguments: Any) -> BaseProcess:
        process = context.Process(target=_run, args=(node, security, *arguments))
        process.start()
        return process

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="adjbai-") as scratch, suppress(KeyboardInterrupt):
        try:
            receiver, sender = context.Pipe(duplex=False)
            scheduler = start(_scheduler, sender)
            sender.close()
            address = receiver.recv()
            announce(address=address, certificate=security.tls_client_cert, key=security.tls_client_key)
            while scheduler.is_alive():
                for _ in range(workers + 1 - len(multiprocessing.active_children())):
                    start(_worker, address, scratch)
                wait([process.sentinel for process in multiprocessing.active_children()], timeout=1)
        finally:
            for process in multiprocessing.active_children():
                process.kill()
            for process in multiprocessing.active_children():
                process.join()


async def _fill_caches() -> None:
    """Once here, or else in each process while the first shard waits."""
    from distributed.versions import get_versions
    from tornado.iostream import SSLIOStream

    get_versions()
    SSLIOStream(socket.socket()).close()  # it reads the system's certificates, though Dask uses none of them


def _run(node: Callable[..., Any], *arguments: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    asyncio.run(node(*arguments))


async def _scheduler(security: Any, sender: Connection) -> None:
    from distributed import Scheduler

    async with Scheduler(port=0, security=security, **_QUIET) as scheduler:
        scheduler.http_server.stop()
        sender.send(scheduler.address)
        await scheduler.finished()


async def _worker(security: Any, address: str, scratch: str) -> None:
    from distributed import Worker

    options: Any = {"nthreads": 1, "memory_limit": 0, "local_directory": scratch, "death_timeout": 60}
    async with Worker(address, security=security, **options, **_QUIET) as worker:
        worker.http_server.stop()
        await worker.finished()


if __name__ == "__main__":
    serve(main)
