"""The one place that configures numba. Importing it loads numba, which takes about half a second."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core.event import install_timer
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives infinity, as in NumPy, which saves a check in every loop.
_EXACT: Any = {"error_model": "numpy"}
# Sums may be reordered and multiplications fused with them, so that loops can use vector instructions.
_REORDERED: Any = _EXACT | {"fastmath": {"reassoc", "contract"}}


def compiled(function: Function) -> Function:
    """Compiles the function at its first call, keeps the result on disk, and runs it without the GIL."""
    return _kernel(function, _EXACT)


def vectorised(function: Function) -> Function:
    """Like ``compiled``, but faster on long sums, whose last digits may then depend on the processor."""
    return _kernel(function, _REORDERED)


def callable_from_compiled(function: Function, allocates: bool = True) -> Function:
    """Lets compiled code call a function that stays plain Python for other callers.

    If it ``allocates`` no array, numba need not count references to its arguments, which is faster.
    """
    return register_jitable(_nrt=allocates, no_cfunc_wrapper=True, **_REORDERED)(function)


def stands_for(original: Callable[..., Any]) -> Callable[[Function], Function]:
    """Makes compiled code call the decorated function in place of one that numba cannot compile."""

    def register(replacement: Function) -> Function:
        overload(original, jit_options=_REORDERED, strict=False)(lambda *_: replacement)
        return replacement

    return register


def timing_the_compiler(on_end: Callable[[float], None]) -> AbstractContextManager[Any]:
    """If this context compiles or loads any code, ``on_end`` gets the seconds that this took."""
    return install_timer("numba:compiler_lock", on_end)


def _kernel(function: Function, options: dict[str, Any]) -> Any:
    try:
        return numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the home folder can be written.
        _say_that_nothing_is_kept()
        return numba.njit(nogil=True, **options)(function)


@cache
def _say_that_nothing_is_kept() -> None:
    logging.getLogger(__name__).warning(
        "adjbai compiles its code again in each process; set NUMBA_CACHE_DIR to a writable folder to keep it."
    )
