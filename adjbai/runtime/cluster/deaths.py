"""Why a worker died. Only its nanny, the process that supervises it, knows, and says so in its log."""

import re
import signal
import time
from contextlib import suppress

from distributed import Client, KilledWorker

_LOG_SECONDS = 0.5  # The scheduler learns of a death a moment before the nanny logs it.


def cause_of_death(client: Client, death: KilledWorker) -> str:
    worker, log = death.last_worker, ""
    if worker.nanny:
        time.sleep(_LOG_SECONDS)
        with suppress(OSError):  # The nanny may be gone too.
            answer = client.sync(client.scheduler.worker_logs, workers=[worker.nanny], callback_timeout=2)
            log = "\n".join(message for _, message in answer[worker.nanny])
    if re.search(rf"pid={worker.pid}\) exceeded .* memory budget", log):
        return "the last passed its memory limit"
    if exited := re.search(rf"process {worker.pid} exited with status (\d+)", log):
        return f"the last exited with status {exited[1]}"
    if not (killed := re.search(rf"process {worker.pid} was killed by signal (\d+)", log)):
        return "the workers' logs may say why"
    name = signal.Signals(int(killed[1])).name
    if name == "SIGKILL":
        return "the last got SIGKILL, which the system sends when memory runs out"
    return f"the last got {name} ({signal.strsignal(int(killed[1]))})"
