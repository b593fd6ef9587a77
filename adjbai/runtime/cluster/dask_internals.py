"""The two things that a run needs to know and that Dask offers no public way to ask.

tests/runtime/test_internals.py fails if a release of Dask changes either.
"""

import re
from typing import Any


def is_adaptive(cluster: Any) -> bool:
    """Whether the cluster's class has called ``adapt``, so that it chooses its own size."""
    return getattr(cluster, "_adaptive", None) is not None


def exit_code(nanny_log: str, pid: int) -> int | None:
    """How a worker's process ended, as in ``subprocess``: its exit status, or minus the signal's number.

    Only the nanny, which is the process that supervises the worker, learns this, and it only logs it.
    """
    if exited := re.search(rf"process {pid} exited with status (\d+)", nanny_log):
        return int(exited[1])
    if killed := re.search(rf"process {pid} was killed by signal (\d+)", nanny_log):
        return -int(killed[1])
    return None
