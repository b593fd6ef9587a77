"""Independent copies of a plug-in object, one for each trial.

``copy.deepcopy`` is not enough: its copies share closures and methods such as ``some_list.append``, and they
cut an array's view off from its base. So the object is pickled once, with rules for those, and unpickled for
each trial.
"""

import io
import pickle
import random
import zlib
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from types import CellType, FunctionType
from typing import Any

import numpy as np

from adjbai.core.algorithms.reachable import is_common, reachable

_LARGE = 4096  # entries, from which sharing a part keeps its copies from costing more than the trials do
_RANDOM = (np.random.Generator, np.random.RandomState, random.Random)


class Copier:
    """Makes copies of ``original``, and raises whatever pickle raises if that cannot be done.

    The copies share the large arrays and containers that ``rehearse``, given one copy, leaves unchanged.
    """

    def __init__(self, original: Any, rehearse: Callable[[Any], Any]) -> None:
        large = [part for part in reachable(original) if _is_large(part)]
        self._read_only = []
        if large:
            copy, copied = _Pickled((original, large)).load()
            before = list(map(_checksum, copied))
            rehearse(copy)
            unchanged = np.equal(before, list(map(_checksum, copied)))
            self._read_only = [large[index] for index in np.flatnonzero(unchanged)]
        self._checksums = list(map(_checksum, self._read_only))
        self._pickled = _Pickled(original, self._read_only)
        self._has_generators = any(isinstance(part, _RANDOM) for part in reachable(self._pickled.load()))

    def copy(self, rng: np.random.Generator) -> Any:
        copy = self._pickled.load()
        return reseeded(copy, rng, self._read_only) if self._has_generators else copy

    def shared_data_changed(self) -> bool:
        return self._checksums != list(map(_checksum, self._read_only))


def copier_of(root: Any) -> Callable[[], Any]:
    """Makes deep copies in which each view of an array still shares that array's memory."""
    try:
        return _Pickled(root).load
    except Exception:  # `deepcopy` follows some rules of a class's own that pickle does not.
        return partial(deepcopy, root)


def reseeded(root: Any, rng: np.random.Generator, skipped: Iterable[Any] = ()) -> Any:
    """Seeds the generators inside ``root`` from ``rng``. Otherwise all trials would draw the same numbers."""
    for part in reachable(root, skipped):
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = type(part.bit_generator)(rng.integers(2**63)).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed(int(rng.integers(2**32)))
    return root


def _is_large(part: Any) -> bool:
    if isinstance(part, np.ndarray):
        return part.size >= _LARGE
    return isinstance(part, list | tuple | dict | set | frozenset | str | bytes) and len(part) >= _LARGE


def _checksum(part: Any) -> int:
    return zlib.crc32(pickle.dumps(part, protocol=5))


class _Pickled(pickle.Pickler):
    """An object as bytes, which hold only references to what is common or ``shared``."""

    def __init__(self, root: Any, shared: Iterable[Any] = ()) -> None:
        super().__init__(buffer := io.BytesIO())
        self._shared = {id(part): part for part in shared}
        self.dump(root)
        self._bytes = buffer.getvalue()

    def load(self) -> Any:
        return _Loader(self._bytes, self._shared).load()

    def persistent_id(self, part: Any) -> int | None:
        if is_common(part):
            self._shared[id(part)] = part
        return id(part) if id(part) in self._shared else None

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, FunctionType):
            arguments = part.__code__, part.__globals__, part.__name__, part.__defaults__, part.__closure__
            return FunctionType, arguments, (vars(part), {"__kwdefaults__": part.__kwdefaults__})
        if isinstance(part, CellType):  # a variable of a closure
            return CellType, (), (None, {"cell_contents": part.cell_contents})
        if type(part) is np.ndarray and isinstance(part.base, np.ndarray):  # a view
            offset = part.ctypes.data - part.base.ctypes.data
            return np.ndarray, (part.shape, part.dtype, part.base, offset, part.strides)
        return NotImplemented


class _Loader(pickle.Unpickler):
    def __init__(self, data: bytes, shared: dict[int, Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._shared = shared

    def persistent_load(self, key: int) -> Any:
        return self._shared[key]
