"""The batch jobs of a dask-jobqueue cluster.

The cluster's own ``scale`` and ``adapt`` only log a refused job, and neither replaces a job that has several
worker processes or that ends before it connects. So this module edits the cluster's list of jobs itself.
"""

import asyncio
import getpass
import itertools
import math
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Status

from adjbai.runtime.cluster.workers import ClusterError

_CHECK_SECONDS = 5.0  # Asking more often would burden the batch system.
_LOST_SECONDS = 30.0  # A job has ended if its workers stay away this long. A crashed one is back sooner.
_SQUEUE_SECONDS = 10  # A batch system that is slow to answer must not stop jobs from being submitted.
_MOST_FALSE_STARTS = 3  # One bad node is forgiven, but a broken script is not submitted for ever.
_SHOWN_LINES = 5  # The end of a job's output holds its error, and the rest would hide it.
_FAILED_STATES = {"BOOT_FAIL", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"}
_ENDED_STATES = _FAILED_STATES | {"CANCELLED", "PREEMPTED"}


class Jobs:
    """Keeps enough jobs submitted, and tells ``announce`` of each that ends."""

    def __init__(self, cluster: Any, announce: Callable[[str], None]) -> None:
        self._cluster, self._announce = cluster, announce
        self._last_seen: dict[str, float] = {}  # The keys name the jobs that have had a worker.
        self._false_starts = 0  # This counts the checks that found failed jobs, since one last connected.
        self._check: Future[None] | None = None
        self._next_check = 0.0
        self._numbers = itertools.count()
        self._news: list[str] = []
        self._waiting = ""

    def keep(self, workers: int) -> str:
        """Returns at once, with the state of a job that has no worker. Raises what the last check found."""
        while self._news:
            self._announce(self._news.pop(0))
        if self._check and self._check.done():
            self._check.result()
            self._check = None
        if not self._check and time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            loop = self._cluster.loop.asyncio_loop
            self._check = asyncio.run_coroutine_threadsafe(self._renew(workers), loop)
        return self._waiting

    async def _renew(self, workers: int) -> None:
        cluster = self._cluster
        last_failed = await self._drop_ended()
        if cluster.status != Status.running:
            return
        if self._false_starts < _MOST_FALSE_STARTS:
            jobs = math.ceil(workers / len(cluster.new_spec.get("group", [""])))
            while len(cluster.worker_spec) < jobs:
                cluster.worker_spec[f"{cluster.name}-{next(self._numbers)}"] = cluster.new_spec
        elif not cluster.worker_spec:
            raise ClusterError(f"the cluster's jobs keep ending before their workers connect. {last_failed}")
        try:
            await cluster  # This submits and cancels jobs until they match ``worker_spec``.
        except (OSError, RuntimeError, ValueError) as error:
            for job in cluster.workers.values():
                job.status = Status.failed  # Dask refuses to close while it holds a job of another status.
            reason = str(error).rpartition("stderr:\n")[2].strip()
            raise ClusterError(f"the cluster's job could not be submitted: {reason}") from None

    async def _drop_ended(self) -> str:
        """Drops the jobs that have ended, and returns the output of one that never had a worker."""
        cluster, now, absent = self._cluster, time.monotonic(), {}
        connected = cluster.observed
        for name, spec in cluster.worker_spec.items():
            if any(name + suffix in connected for suffix in spec.get("group", [""])):
                if name not in self._last_seen:
                    self._false_starts = 0
                self._last_seen[name] = now
            else:
                absent[name] = cluster.workers.get(name)  # Dask drops a lost job that has a single worker.
        is_slurm = cluster.job_cls.config_name == "slurm"
        states = await asyncio.to_thread(_slurm_states) if absent and is_slurm else {}
        self._waiting, failure = "", ""
        for name, job in absent.items():
            state, reason = states.get(job.job_id, ("", "")) if job else ("", "")
            is_lost = not job or now - self._last_seen.get(name, now) > _LOST_SECONDS
            if is_lost or state in _ENDED_STATES:
                cluster.worker_spec.pop(name, None)
                self._news.append(f"Job {job.job_id if job else name} has ended ({state or 'no workers'}).")
                if name not in self._last_seen and state in _FAILED_STATES:
                    failure = _last_output(job)
            elif state:
                self._waiting = f"job {job.job_id} is {state}" + (f": {reason}" if reason != "None" else "")
        self._false_starts += bool(failure)
        return failure


def _slurm_states() -> dict[str, tuple[str, str]]:
    """The state of each of this user's recent jobs and its reason, or nothing if SLURM does not answer."""
    command = ["squeue", "--noheader", "--states=all", f"--user={getpass.getuser()}", "--format=%i %T %r"]
    with suppress(OSError, subprocess.SubprocessError):
        lines = subprocess.check_output(command, stderr=subprocess.PIPE, text=True, timeout=_SQUEUE_SECONDS)
        rows = (line.split(" ", 2) for line in lines.splitlines())
        return {number: (state, reason) for number, state, reason in rows}
    return {}


def _last_output(job: Any) -> str:
    name = f"{job.job_name}-{job.job_id}.err" if job.log_directory else f"slurm-{job.job_id}.out"
    path = Path(job.log_directory or ".", name).absolute()
    if not path.is_file():
        return f"Job {job.job_id} did not write {path}; can the compute nodes write to that folder?"
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return "\n".join([f"The end of {path}:", *lines[-_SHOWN_LINES:]])
