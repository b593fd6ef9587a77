"""A process worker for a Prefect work pool."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress

from adjbai.flows.background import serve


def main(announce: Callable[..., None], pool: str) -> None:
    from prefect.workers.process import ProcessWorker

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which asyncio turns into a clean cancellation
    worker = ProcessWorker(work_pool_name=pool)
    announce()
    with suppress(KeyboardInterrupt):
        asyncio.run(worker.start())


if __name__ == "__main__":
    serve(main)
