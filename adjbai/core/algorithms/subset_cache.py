"""A bounded cache for functions of a subset of the arms. A subset is a row of booleans, one row per trial."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from adjbai.core.arrays import Bools, Ints

Result = TypeVar("Result")

CACHE_BYTES = 1 << 24  # this bounds a cache's memory, since a large set has too many subsets to keep
_ENTRY_BYTES = 600  # Python's overhead for each entry
_MANY_TRIALS = 200  # with this many rows, sorting finds the distinct ones sooner than hashing does


class BySubset(Generic[Result]):
    """Caches a function of a subset's members. The function must depend on nothing else.

    It holds about ``caches`` × CACHE_BYTES, if each result takes ``result_bytes``.
    """

    def __init__(self, function: Callable[[Ints], Result], result_bytes: int, caches: int = 1) -> None:
        @lru_cache(max(caches * CACHE_BYTES // (result_bytes + _ENTRY_BYTES), 1))
        def cached(bits: bytes) -> Result:
            return function(np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8))))

        self._cached = cached

    def __call__(self, subsets: Bools) -> tuple[list[Result], Ints]:
        """Returns the results for the distinct rows, and the position of each row's result."""
        packed = np.ascontiguousarray(np.packbits(subsets, axis=1))
        rows = packed.view(f"V{packed.shape[1]}").ravel()
        if packed.shape[1] <= 8 and len(packed) >= _MANY_TRIALS:
            # As whole numbers, many short rows are sorted sooner than they are hashed one by one.
            distinct, which = np.unique(rows.astype("V8").view(np.uint64), return_inverse=True)
            return list(map(self._cached, distinct.view("V8").astype(rows.dtype).tolist())), which
        seen: dict[bytes, int] = {}
        which = np.array([seen.setdefault(key, len(seen)) for key in rows.tolist()])
        return list(map(self._cached, seen)), which
