"""A process worker for a Prefect work pool."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from adjbai.runtime.background import serve


def main(announce: Callable[..., None], pool: str) -> None:
    from prefect.workers.process import ProcessWorker

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=_stop, daemon=True).start())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which asyncio turns into a clean cancellation
    worker = ProcessWorker(work_pool_name=pool)
    announce()
    with suppress(KeyboardInterrupt):
        asyncio.run(worker.start())


def _stop() -> None:
    """Lets running flows save their work and report their end. The worker itself would kill them outright."""
    flows = psutil.Process().children()
    for flow in flows:
        with suppress(psutil.NoSuchProcess):
            flow.terminate()
    while any(flow.is_running() for flow in flows):
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    serve(main)
