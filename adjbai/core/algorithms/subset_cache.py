"""A bounded cache for functions of a subset of the arms. A subset is a row of booleans, one row per trial."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from adjbai.core.arrays import Bools, Ints

Result = TypeVar("Result")

CACHE_BYTES = 1 << 24  # of each cache
_ENTRY_BYTES = 600  # Python's own, around the numbers


class BySubset(Generic[Result]):
    """A function of a subset's members, with its latest results kept. It must depend on nothing else."""

    def __init__(self, function: Callable[[Ints], Result], result_bytes: int) -> None:
        @lru_cache(max(CACHE_BYTES // (result_bytes + _ENTRY_BYTES), 1))
        def cached(bits: bytes) -> Result:
            return function(np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8))))

        self._cached = cached

    def __call__(self, subsets: Bools) -> tuple[list[Result], Ints]:
        """The result for each different row, and which of those each row has."""
        packed = np.ascontiguousarray(np.packbits(subsets, axis=1))
        seen: dict[bytes, int] = {}
        keys = packed.view(f"V{packed.shape[1]}").ravel().tolist()
        which = np.array([seen.setdefault(key, len(seen)) for key in keys])
        return list(map(self._cached, seen)), which
