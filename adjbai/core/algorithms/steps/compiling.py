"""Compiles a step algorithm together with the loop that plays it. Importing this module loads numba."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from adjbai.core.algorithms.steps.loop import Feed, Loop, Steps, borrowed, loop_of
from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.algorithms.steps.vectors import add_scaled, vecmat
from adjbai.core.arrays import Floats
from adjbai.core.compiled import jit
from adjbai.core.compiled.borrowing import without_reference_counts
from adjbai.core.compiled.vector_instructions import vector_instructions

# numba's message can go on for pages. These lines of it only trace its search, and hide the cause.
_TRACING = re.compile(
    r"Failed in|candidate impl|Of which|Overload in|With argument|Rejected as|During:|raised from"
)
_COLOURS = re.compile(r"\x1b\[\d+m")
_REASON_LINES = 16

_known: set[Callable[..., Any]] = {add_scaled, vecmat}
_failures: dict[tuple[Loop, str], str] = {}


def _over_whole_arrays(instructions: tuple[Callable[..., None], ...]) -> Callable[..., None]:
    """Covers an array with instructions for eight entries, and then for four, two and one."""
    eight, four, two, one = instructions

    def apply(first: Any, second: Any, third: Any, length: int, are_adjacent: bool) -> None:
        if not are_adjacent:
            for start in range(length):
                one(first, second, third, start)
            return
        for eights in range(length // 8):
            eight(first, second, third, 8 * eights)
        if length & 4:
            four(first, second, third, length - length % 8)
        if length & 2:
            two(first, second, third, length - length % 4)
        if length & 1:
            one(first, second, third, length - 1)

    return jit.inlined(apply)


_add, _multiply = map(_over_whole_arrays, zip(*map(vector_instructions, (8, 4, 2, 1)), strict=True))


@jit.stands_for(add_scaled, inline=True)
def _add_scaled(target: Floats, scale: float, vector: Floats) -> None:
    _add(target, scale, vector, len(target), target.strides[0] == vector.strides[0] == target.itemsize)


@jit.stands_for(vecmat, inline=True)
def _vecmat(vector: Floats, matrix: Floats, out: Floats) -> None:
    _multiply(vector, matrix, out, len(out), out.strides[0] == matrix.strides[1] == out.itemsize)


@jit.stands_for(borrowed)
def _borrowed(state: Any) -> Any:
    return without_reference_counts(state)  # type: ignore[call-arg]  # numba supplies the first argument


@cache
def compiled_loop(steps: Steps, feed: Feed, is_built_in: bool) -> Loop:
    """Only built-in algorithms are kept on disk. A plug-in may have no file, or call code that changes."""
    for function in (random_argmax, *steps):
        _make_callable(function)
    for function in feed:
        _make_callable(function, allocates=False)
    loop = loop_of(steps, feed)
    if not is_built_in:
        return jit.vectorised_in_memory(loop)
    loop.__qualname__ = f"{steps.choose.__qualname__}.{feed.draw.__name__}"  # it names the machine code
    return jit.vectorised(loop, also_from=[__name__])


def compile_failure(loop: Loop, state_types: str, *arguments: Any) -> str | None:
    """Why numba cannot compile the loop, or None if it can. The arguments must ask for no trials."""
    key = loop, state_types  # numba would try again for every cell
    if key not in _failures:
        try:
            loop(*arguments)
        except Exception as error:  # No trial ran, so the error is the compiler's.
            message = _COLOURS.sub("", str(error))
            lines = [line for line in message.splitlines() if line.strip() and not _TRACING.search(line)]
            _failures[key] = "\n".join(lines[:_REASON_LINES]) or repr(error)
    return _failures.get(key)


def _make_callable(function: Callable[..., Any], allocates: bool = True) -> None:
    """Lets compiled code call the function, and those that it uses from its own module or this folder."""
    if function in _known or not inspect.isfunction(function):
        return
    _known.add(function)
    jit.inlined(function, allocates)
    names = inspect.getclosurevars(function)
    for used in filter(inspect.isfunction, [*names.globals.values(), *names.nonlocals.values()]):
        if used.__module__ == function.__module__ or str(used.__module__).startswith(f"{__package__}."):
            _make_callable(used, allocates)
