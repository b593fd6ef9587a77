"""What compiling freezes in a plug-in: its code, its helpers, and the globals and closures that they read.

A *helper* is a plain function of the caller's own module.
"""

import hashlib
import inspect
from collections.abc import Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def frozen_contents(functions: tuple[Any, ...]) -> Hashable:
    """A value that stays equal for as long as compiling the functions would give the same machine code."""
    seen: dict[Any, int] = {}

    def contents(value: Any, names: frozenset[str], owner: Any) -> Any:
        if isinstance(value, tuple):
            return type(value), *(contents(part, names, owner) for part in value)
        if isinstance(value, np.ndarray):
            return value.dtype, value.shape, hashlib.sha1(value.tobytes()).digest()
        # A plug-in may read `settings.EPSILON`. The libraries' names appear as they load, and never change.
        if (
            isinstance(value, ModuleType)
            and value.__name__ not in ("adjbai", "numpy")
            and (value, names) not in seen
        ):
            seen[value, names] = len(seen)
            members = sorted(names & vars(value).keys())
            return value, *(contents(vars(value)[name], names, owner) for name in members)
        if is_helper(value, owner):
            return of_function(value)
        if isinstance(value, int | float | complex | np.generic | slice):
            return type(value), repr(value)  # 1 and 1.0 are equal, and NaN is not equal to itself
        try:
            hash(value)
        except TypeError:  # numba compiles no function that reads a list or the like from outside itself.
            return None
        return value

    def of_function(function: Any) -> Hashable:
        if not inspect.isfunction(function):
            return function
        if function in seen:
            return seen[function]
        seen[function] = len(seen)
        code, used = function.__code__, tuple(used_by(function).items())
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        return code, code.co_filename, contents((used, defaults), frozenset(names_in(code)), function)

    return tuple(map(of_function, functions))


def fresh_copy(function: Any, copies: dict[Any, FunctionType]) -> FunctionType:
    """A copy of the function that calls copies of its helpers. ``copies`` collects them all.

    numba compiles each function object only once, so it sees changed globals only through a new object.
    """
    if function in copies:
        return copies[function]
    code, used = function.__code__, used_by(function)
    cells = {name: CellType() for name in code.co_freevars}
    namespace = {"__name__": function.__module__}
    copy = copies[function] = FunctionType(code, namespace, None, function.__defaults__, (*cells.values(),))
    copy.__kwdefaults__ = function.__kwdefaults__
    for name, value in used.items():
        seen_as = fresh_copy(value, copies) if is_helper(value, function) else value
        if name in cells:
            cells[name].cell_contents = seen_as
        else:
            namespace[name] = seen_as
    return copy


def is_built_in(value: Any) -> bool:
    return inspect.isfunction(value) and str(value.__module__).startswith(f"{__package__}.")


def is_helper(value: Any, caller: Any) -> bool:
    return inspect.isfunction(value) and value.__module__ == caller.__module__


def used_by(function: Any) -> dict[str, Any]:
    """The globals that the function names, and the variables of its closure."""
    names = sorted(function.__globals__.keys() & set(names_in(function.__code__)))
    used = {name: function.__globals__[name] for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        used[name] = cell.cell_contents
    return used


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a comprehension or an inner function
            yield from names_in(constant)
