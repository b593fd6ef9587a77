"""A step algorithm's state, in the form in which the compiled loop can reset it."""

from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np


class State:
    """``value`` is what the algorithm's functions get, and ``memory`` holds the bytes of its arrays."""

    def __init__(self, value: Any) -> None:
        self.value = value
        arrays = [part for part in leaves_of(value) if isinstance(part, np.ndarray)] or [np.empty(0)]
        owners = [array.base if isinstance(array.base, np.ndarray) else array for array in arrays]
        self.memory = tuple(owner.ravel("K").view(np.uint8) for owner in owners)
        self.arrays = [field for array in arrays for field in _fields(array)]

    def saved(self) -> tuple[np.ndarray, ...]:
        return tuple(part.copy() for part in self.memory)

    def restore(self, saved: tuple[np.ndarray, ...]) -> None:
        for part, contents in zip(self.memory, saved, strict=True):
            part[:] = contents


def resettable(value: Any) -> tuple[Any, tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """The loop's first three arguments: the state, its arrays as bytes, and copies of those bytes."""
    state = State(value)
    return state.value, state.memory, state.saved()


def unfit_part(state: Any) -> str | None:
    """Why the compiled loop could not reset this state, if it could not."""
    for part in leaves_of(state):
        is_array = type(part) is np.ndarray and not part.dtype.hasobject
        if not (is_array or isinstance(part, Number | np.bool_ | str | None)):
            return f"the state holds a {type(part).__name__}, and may hold only arrays, numbers and tuples"
    return None


def leaves_of(state: Any) -> Iterator[Any]:
    """Everything in a state that is not itself a tuple."""
    if isinstance(state, tuple):
        for part in state:
            yield from leaves_of(part)
    else:
        yield state


def _fields(array: np.ndarray) -> list[np.ndarray]:
    """The columns of an array of records, or any other array as it is."""
    if array.dtype.names is None:
        return [array]
    return [field for name in array.dtype.names for field in _fields(array[name])]
