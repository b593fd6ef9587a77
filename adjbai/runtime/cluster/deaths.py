"""Why a worker died."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

from distributed import Client, KilledWorker

from adjbai.runtime.cluster.dask_internals import exit_code

# Dask reaches a nanny only through a live worker, so the dead one's replacement has to start first. That
# takes a few seconds. After this long the cause is left unnamed, so that the other cells can go on.
_REPLACEMENT_SECONDS = 15.0


def cause_of_death(client: Client, death: KilledWorker, pause: Callable[[], object]) -> str:
    """Words for a cell's note. While it waits for the answer, this keeps calling ``pause``."""
    worker = death.last_worker
    log = _log_of_nanny(client, worker.nanny, pause) if worker.nanny else ""
    if any(event["worker"] == worker.address for _, event in client.get_events("worker-restart-memory")):
        return "the last passed its memory limit"
    code = exit_code(log, worker.pid)
    if code is None:
        return "the workers' logs may say why"
    if code >= 0:
        return f"the last exited with status {code}"
    name = signal.Signals(-code).name
    if name == "SIGKILL":
        return "the last got SIGKILL, which the system sends when memory runs out"
    return f"the last got {name} ({signal.strsignal(-code)})"


def _log_of_nanny(client: Client, nanny: str, pause: Callable[[], object]) -> str:
    give_up = time.monotonic() + _REPLACEMENT_SECONDS
    while time.monotonic() < give_up:
        pause()
        for address, worker in client.scheduler_info(n_workers=-1)["workers"].items():
            if worker["nanny"] == nanny:
                with suppress(OSError, KeyError):  # The replacement may have died too.
                    entries = client.get_worker_logs(workers=[address], nanny=True)[address]
                    return "\n".join(message for _, message in entries)
    return ""
