"""A cluster that a run makes from the class in its study, keeps at the right size, and closes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from dask.system import CPU_COUNT
from distributed import LocalCluster

from adjbai.core.errors import InputError, RunError
from adjbai.runtime.cluster.closed_to_others import closed_to_others
from adjbai.runtime.cluster.dask_internals import is_adaptive
from adjbai.runtime.cluster.jobs import Jobs
from adjbai.runtime.request import ClusterClass
from adjbai.runtime.signals import keeping_ctrl_c

_SECONDS_PER_NEW_WORKER = 20.0  # Starting a worker takes a few seconds, which is then a small share.
_MOST_WORKERS = 100  # A sweep should not take more of a shared cluster unless the study asks for it.
_CLOSING_SECONDS = 30  # A batch system that does not answer must not keep a stopped run alive for ever.


@contextmanager
def made_cluster(
    given: ClusterClass, workers: int | None, announce: Callable[[str], None]
) -> Iterator["MadeCluster"]:
    with ExitStack() as cleanup:
        try:
            options = cleanup.enter_context(closed_to_others(given))
            if given.submits_jobs:
                own_workers = options.pop("n_workers", None)  # The class would submit these jobs unchecked.
                workers = workers or own_workers
            with keeping_ctrl_c():
                cluster = given.create(**options)
        except (TypeError, ValueError) as error:
            raise InputError(f"cluster: {error}") from error
        except (OSError, RuntimeError) as error:
            raise RunError(f"the cluster did not start: {error}") from error
        starts_workers = options.get("n_workers") or getattr(cluster, "plan", None) or is_adaptive(cluster)
        jobs = Jobs(cluster, announce) if given.submits_jobs else None
        with closing(MadeCluster(cluster, jobs, workers, bool(starts_workers))) as made:
            yield made


class MadeCluster:
    """Has ``workers`` workers. Without that number, a class that starts none itself grows with the work."""

    def __init__(self, cluster: Any, jobs: Jobs | None, workers: int | None, starts_workers: bool) -> None:
        self.cluster, self._jobs = cluster, jobs
        self._fixed, self._size = workers, 0
        self._sizes_itself = starts_workers and not workers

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
        try:
            self.cluster.close(timeout=_CLOSING_SECONDS)
        except TimeoutError:
            raise RunError("the batch system did not answer, so the run's jobs may still be queued") from None
