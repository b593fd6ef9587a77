"""Compiles a step algorithm together with the loop that plays it. Importing this module loads numba."""

import inspect
import math
import re
from collections.abc import Callable, Hashable
from functools import cache
from types import FunctionType
from typing import Any

from adjbai.core.algorithms.steps.freezing import fresh_copy, frozen_contents, is_built_in, is_helper, used_by
from adjbai.core.algorithms.steps.loop import Loop, Steps, borrowed, loop_of
from adjbai.core.algorithms.steps.stopping.rule import is_sure, leader, observe
from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.algorithms.steps.vectors import add_scaled, vecmat
from adjbai.core.arrays import Floats
from adjbai.core.bandit.law import single_reward
from adjbai.core.bandit.single_rounds import Feed
from adjbai.core.compiled import jit
from adjbai.core.compiled.borrowing import without_reference_counts
from adjbai.core.compiled.guarding import with_guards
from adjbai.core.compiled.guards import Site
from adjbai.core.compiled.vector_instructions import vector_instructions
from adjbai.core.design.approximate import DESIGN_GAP, MOST_SCANS, approximate_design
from adjbai.core.design.solver.multiplicative import approximate

# numba's message can go on for pages. These lines of it only trace its search, and hide the cause.
_TRACING = re.compile(
    r"Failed in|candidate impl|Of which|Overload in|With argument|Rejected as|During:|raised from"
)
_COLOURS = re.compile(r"\x1b\[\d+m")
_REASON_LINES = 16  # keeps a warning within one screen

_known: set[Callable[..., Any]] = {add_scaled, vecmat, approximate_design}
_failures: dict[tuple[Loop, str], str] = {}
_plug_in_loops: dict[Hashable, Loop] = {}
_widened: dict[Hashable, set[Site]] = {}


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
    if len(target) != len(vector):
        raise IndexError("add_scaled got arrays of different shapes")
    _add(target, scale, vector, len(target), target.strides[0] == vector.strides[0] == target.itemsize)


@jit.stands_for(vecmat, inline=True)
def _vecmat(vector: Floats, matrix: Floats, out: Floats) -> None:
    if matrix.shape[0] != len(vector) or matrix.shape[1] != len(out):
        raise IndexError("vecmat got arrays whose shapes do not fit")
    _multiply(vector, matrix, out, len(out), out.strides[0] == matrix.strides[1] == out.itemsize)


@jit.stands_for(approximate_design)
def _approximate_design(points: Floats, directions: Floats) -> tuple[Floats, float]:
    _, value, weights, _, _, _ = approximate(points, directions, False, MOST_SCANS, math.nan, DESIGN_GAP)
    return weights, value


@jit.stands_for(borrowed)
def _borrowed(state: Any) -> Any:
    return without_reference_counts(state)  # type: ignore[call-arg]  # numba supplies the first argument


@cache
def built_in_loop(steps: Steps, feed: Feed) -> Loop:
    """Only built-in algorithms are kept on disk. A plug-in may have no file, or call code that changes."""
    for function in steps:
        _make_callable(function)
    loop = _loop_of(steps, feed)
    # This names the machine code.
    loop.__qualname__ = f"{steps.choose.__qualname__}.{steps.stop.__name__}.{feed.draw.__name__}"
    return jit.vectorised(loop, also_from=[__name__, feed.draw.__module__, steps.choose.__module__])


def plug_in_loop(steps: Steps, feed: Feed, widened: frozenset[Site]) -> Loop:
    """It compiles again only when the plug-in's code, or a value that this reads, has changed."""
    key = frozen_contents(steps), feed, widened
    if key not in _plug_in_loops:
        copies: dict[Any, FunctionType] = {}
        own: Any = Steps._make(fresh_copy(step, copies) if _is_users(step) else step for step in steps)
        for copy in copies.values():
            with_guards(copy, widened)
        for used in (*own, *(value for copy in copies.values() for value in used_by(copy).values())):
            if is_built_in(used):
                _make_callable(used)
        _plug_in_loops[key] = jit.compiled_in_memory(_loop_of(own, feed))
    return _plug_in_loops[key]


def widened_sites(steps: Steps) -> set[Site]:
    """The plug-in's operations that have so far been found to need floating point. The caller adds to it."""
    return _widened.setdefault(frozen_contents(steps), set())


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


def _loop_of(steps: Steps, feed: Feed) -> Loop:
    for public in (random_argmax, observe, is_sure, leader):  # a plug-in may call these as `adjbai.name`
        _make_callable(public)
    for function in (single_reward, *feed):
        _make_callable(function, allocates=False)
    return loop_of(steps, feed)


def _is_users(step: Any) -> bool:
    return inspect.isfunction(step) and not is_built_in(step)


def _make_callable(function: Callable[..., Any], allocates: bool = True) -> None:
    """Lets compiled code call the function, and those that it uses from its own module or this folder."""
    if function in _known or not inspect.isfunction(function):
        return
    _known.add(function)
    jit.inlined(function, allocates)
    for used in used_by(function).values():
        if is_helper(used, function) or is_built_in(used):
            _make_callable(used, allocates)
