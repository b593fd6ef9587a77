"""A cluster that a run makes from the class in its study, keeps at the right size, and closes."""

from collections.abc import Callable
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import LocalCluster

from adjbai.core.errors import InputError, RunError
from adjbai.runtime.cluster.jobs import Jobs
from adjbai.runtime.request import ClusterClass

_SECONDS_PER_NEW_WORKER = 20.0  # Starting a worker takes a few seconds, which is then a small share.
_MOST_WORKERS = 100  # A sweep should not take more of a shared cluster unless the study asks for it.
_CLOSING_SECONDS = 30
_PRIVATE_DASHBOARD = {"dashboard_address": "127.0.0.1:0"}  # Dask would serve it to all, with no password.


class MadeCluster:
    """Has ``workers`` workers. Without that number, a class that starts none itself grows with the work."""

    def __init__(self, given: ClusterClass, workers: int | None, announce: Callable[[str], None]) -> None:
        options = dict(given.options)
        if given.submits_jobs:
            own_workers = options.pop("n_workers", None)  # The class would submit these jobs unchecked.
            workers = workers or own_workers
            options = _closed_to_others(given.create, options)
        if given.create is LocalCluster:
            options = _PRIVATE_DASHBOARD | options
        try:
            self.cluster: Any = given.create(**options)
        except (TypeError, ValueError) as error:
            raise InputError(f"cluster: {error}") from error
        except (OSError, RuntimeError) as error:
            raise RunError(f"the cluster did not start: {error}") from error
        self._jobs = Jobs(self.cluster, announce) if given.submits_jobs else None
        self._fixed, self._size = workers, 0
        own = options.get("n_workers"), *(getattr(self.cluster, name, None) for name in ("plan", "_adaptive"))
        self._sizes_itself = not workers and any(own)

    def keep(self, busy_seconds: float) -> str:
        """``busy_seconds`` is the workers' time while more work waited. Returns why a worker is missing."""
        if self._sizes_itself:
            return ""
        most = CPU_COUNT if isinstance(self.cluster, LocalCluster) else _MOST_WORKERS
        wanted = self._fixed or min(1 + int(busy_seconds / _SECONDS_PER_NEW_WORKER), most)
        if self._jobs:
            return self._jobs.keep(wanted)
        if wanted != self._size:
            self._size = wanted
            self.cluster.scale(wanted)
        return ""

    def close(self) -> None:
        if not self._jobs:
            self.cluster.__exit__(None, None, None)
            return
        self._jobs.delete_keys()
        try:
            self.cluster.close(timeout=_CLOSING_SECONDS)
        except TimeoutError:
            raise RunError("the batch system did not answer, so the run's jobs may still be queued") from None


def _closed_to_others(create: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Left to itself, dask-jobqueue lets anyone who can reach the scheduler run code as this user."""
    configured = f"jobqueue.{options.get('config_name') or create.job_cls.config_name}"
    scheduler = options.get("scheduler_options", dask.config.get(f"{configured}.scheduler-options", {}))
    folder = dask.config.get(f"{configured}.shared-temp-directory", None) or "."
    closed = {"shared_temp_directory": folder} | options
    closed["scheduler_options"] = _PRIVATE_DASHBOARD | scheduler
    # The class takes None, and not False, for no TLS. A study that names a protocol has made its own choice.
    closed["security"] = options.get("security", "protocol" not in options) or None
    return closed
