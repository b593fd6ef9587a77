"""What a worker does for every run: it says which code and how much memory it has, and sets itself up."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from distributed import get_worker
from distributed.system import MEMORY_LIMIT

# A run begins by asking each worker for IDENTITY. The two unused imports make that question find a missing
# library, and keep the time to load them out of the first shard.
import adjbai.core.simulation.simulation
import adjbai.storage.schema  # noqa: F401
from adjbai.core.compiled import notice as compile_notice
from adjbai.core.one_thread import thread_pools

COMPILING_TOPIC = "adjbai-compiling"  # A worker sends this event when it has long waited for numba.

# A worker must have the same code as the driver. Two checkouts can have one version, so a digest is added.
_PACKAGE = Path(__file__).parents[2]
_CODE = sorted([*_PACKAGE.glob("core/**/*.py"), *_PACKAGE.glob("runtime/**/*.py")])
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _CODE))).hexdigest()
IDENTITY = f"adjbai {version('adjbai')} (code {_DIGEST[:8]})"


class Room(NamedTuple):
    host: str
    free: int  # The bytes that were free on the host when the worker joined the run.
    limit: int | None  # Dask kills the worker when it nears this many bytes.


def room(dask_worker: Any) -> Room:
    """``MEMORY_LIMIT`` allows for the limits of a container or a batch job."""
    free = min(psutil.virtual_memory().available, MEMORY_LIMIT)
    return Room(dask_worker.ip, free, dask_worker.memory_manager.memory_limit)


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    _set_up_worker()
    return function(*arguments)


@cache
def _set_up_worker() -> None:
    # Dask already fills the cores, and the number of threads can change a sum's last digit.
    thread_pools().limit(limits=1)
    compile_notice.listeners.append(partial(get_worker().log_event, COMPILING_TOPIC, []))
