"""Keeps linear algebra on one thread, as it is on a study's workers.

The matrices here are small, and NumPy and SciPy each have a pool of threads that spin while they wait. On a
busy machine that makes a design ten times slower. The number of threads can also change a sum's last digit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    with thread_pools().limit(limits=1):
        yield


@cache
def thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  The controller knows only the libraries that are loaded.

    return ThreadpoolController()
