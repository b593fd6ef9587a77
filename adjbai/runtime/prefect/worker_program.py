"""A process worker for a Prefect work pool."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from prefect.workers.process import ProcessWorker

from adjbai.runtime.background import serve


async def main(say_ready: Callable[..., None], pool: str) -> None:
    loop = asyncio.get_running_loop()
    working = asyncio.create_task(ProcessWorker(work_pool_name=pool).start())

    def stop() -> None:
        """Lets running flows save their work and report their end. The worker would kill them outright."""
        flows = psutil.Process().children()
        for flow in flows:
            with suppress(psutil.NoSuchProcess):
                flow.terminate()
        while any(flow.is_running() for flow in flows):
            time.sleep(0.05)
        loop.call_soon_threadsafe(working.cancel)

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop, daemon=True).start())
    say_ready()
    with suppress(asyncio.CancelledError):
        await working


if __name__ == "__main__":
    serve(main)
