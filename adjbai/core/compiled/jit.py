"""The decorators that compile a function. Importing this module loads numba, which takes half a second."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted, overload, overload_method, register_jitable

from adjbai.core.compiled.cache import keep_on_disk
from adjbai.core.compiled.clock import compiler_timers

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives infinity, as in NumPy, which saves a check in every loop.
_EXACT: Any = {"error_model": "numpy"}
# Sums may be reordered and multiplications fused with them, so that loops can use vector instructions.
_REORDERED: Any = _EXACT | {"fastmath": {"reassoc", "contract"}}

compiler_timers.append(event.TimingListener())
event.register("numba:compiler_lock", compiler_timers[0])


def compiled(function: Function) -> Function:
    """Compiles the function at its first call, keeps the result on disk, and runs it without the GIL."""
    return _kernel(function, _EXACT)


def vectorised(function: Function, also_from: Iterable[str] = ()) -> Function:
    """Like ``compiled``, but faster on long sums, whose last digits may then depend on the processor.

    An innermost loop that adds up a sum should not also write to an array. The compiler would make two
    versions of it, and choose by where the arrays lie in memory, so the last digits would vary between calls.

    ``also_from`` names modules that supply some of its code, though its own module does not import them.
    """
    return _kernel(function, _REORDERED, also_from)


def callable_from_compiled(function: Function, allocates: bool = True) -> Function:
    """Lets compiled code call a function that stays plain Python for other callers.

    If it ``allocates`` no array, numba need not count references to its arguments, which is faster.
    """
    return register_jitable(_nrt=allocates, no_cfunc_wrapper=True, **_REORDERED)(function)


def part_of_caller(function: Function) -> Function:
    """Copies the function into its compiled caller before compiling, and so takes on the caller's options.

    numba otherwise optimises a function on its own, and again in each kernel that calls it.
    """
    part: Any = numba.njit(inline="always", **_EXACT)(function)
    return part


def compiled_in_memory(function: Function) -> Function:
    """Like ``compiled``, but each process compiles it anew, so the function needs no source file."""
    kernel: Any = numba.njit(nogil=True, **_EXACT)(function)
    return kernel


def inlined(function: Function, allocates: bool = True) -> Function:
    """Like ``callable_from_compiled``, but the function's code is copied into each compiled caller."""
    return register_jitable(_nrt=allocates, forceinline=True, no_cfunc_wrapper=True, **_REORDERED)(function)


def stands_for(original: Callable[..., Any], inline: bool = False) -> Callable[[Function], Function]:
    """Makes compiled code call the decorated function in place of one that numba cannot compile."""

    def register(replacement: Function) -> Function:
        overload(original, jit_options=_REORDERED | {"forceinline": inline}, strict=False)(
            lambda *_: replacement
        )
        return replacement

    return register


def method_of(kind: type, function: Callable[..., Any]) -> None:
    """Lets compiled code call the function as a method of this class of named tuples."""

    @wraps(function)  # numba matches the arguments with this signature
    def implementation(receiver: Any, *arguments: Any, **keywords: Any) -> Any:
        return function if receiver.instance_class is kind else None

    options: Any = {"jit_options": _EXACT | {"forceinline": True}, "strict": False}
    overload_method(numba.types.BaseNamedTuple, function.__name__, **options)(implementation)


def _kernel(function: Function, options: dict[str, Any], also_from: Iterable[str] = ()) -> Any:
    settings: Any = options | {"nogil": True, "no_cfunc_wrapper": True}
    kernel = numba.njit(**settings)(function)
    if not is_jitted(kernel):  # NUMBA_DISABLE_JIT is set. Compiled arithmetic overflows without a warning.
        return np.errstate(all="ignore")(function)
    keep_on_disk(kernel, [__name__, *also_from])
    return kernel
