"""The one place that configures numba. Importing it loads numba, which takes about half a second."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.event import install_timer
from numba.extending import intrinsic, overload, register_jitable

from adjbai.core.compiled.notice import noticed_if_long
from adjbai.core.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives infinity, as in NumPy, which saves a check in every loop.
_EXACT: Any = {"error_model": "numpy"}
# Sums may be reordered and multiplications fused with them, so that loops can use vector instructions.
_REORDERED: Any = _EXACT | {"fastmath": {"reassoc", "contract"}}
_TURN_SECONDS = 60  # no kernel takes a tenth of this to compile, so its process must have been stopped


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


def part_of_caller(function: Function) -> Function:
    """Copies the function into its compiled caller before compiling, and so takes on the caller's options.

    numba otherwise optimises a function on its own, and again in each kernel that calls it.
    """
    part: Any = numba.njit(inline="always", **_EXACT)(function)
    return part


def vectorised_in_memory(function: Function) -> Function:
    """Like ``vectorised``, but each process compiles it anew, so the function needs no source file."""
    kernel: Any = numba.njit(nogil=True, **_REORDERED)(function)
    return kernel


def inlined(function: Function, allocates: bool = True) -> Function:
    """Like ``callable_from_compiled``, but the function's code is copied into each compiled caller."""
    return register_jitable(_nrt=allocates, forceinline=True, no_cfunc_wrapper=True, **_REORDERED)(function)


@intrinsic
def without_reference_counts(_: Any, kind: Any) -> Any:
    """An array, or nested tuples of them, that compiled code uses without owning its memory.

    numba counts references with atomic instructions at each call, which can cost more than the call's work.
    The caller must keep the original alive.
    """

    def disowned(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if not isinstance(kind, numba.types.BaseTuple):
            context.nrt.incref(builder, kind, value)  # A string or a generator is still owned, and released.
            return value
        parts: Any = kind
        for place, part in enumerate(parts):
            inner = disowned(context, builder, part, builder.extract_value(value, place))
            value = builder.insert_value(value, inner, place)
        return value

    return kind(kind), lambda context, builder, _, values: disowned(context, builder, kind, values[0])


def vector_instructions(width: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Two functions for compiled code, which work at once on ``width`` adjacent entries from ``start`` on.

    They are ``add_scaled(target, scale, vector, start)`` and ``vecmat(vector, matrix, out, start)``. numba's
    own loops use vector instructions only on long arrays, and only after checking them for overlap.
    """
    lanes, types = ir.VectorType(ir.DoubleType(), width), numba.types

    def address(context: Any, builder: Any, kind: Any, value: Any, *index: Any) -> Any:
        return cgutils.get_item_pointer(
            context, builder, kind, context.make_array(kind)(context, builder, value), index
        )

    def load(builder: Any, pointer: Any) -> Any:
        return builder.load(builder.bitcast(pointer, lanes.as_pointer()), align=8)

    def store(builder: Any, value: Any, pointer: Any) -> None:
        builder.store(value, builder.bitcast(pointer, lanes.as_pointer()), align=8)

    def multiply_add(builder: Any, total: Any, scale: Any, vector: Any) -> Any:
        scales = lanes(None)
        for lane in range(width):
            scales = builder.insert_element(scales, scale, ir.IntType(32)(lane))
        return builder.fadd(total, builder.fmul(scales, vector, flags=["contract"]), flags=["contract"])

    def require_doubles(written: Any, *read: Any) -> None:
        if not (written.mutable and all(kind.dtype == types.float64 for kind in (written, *read))):
            raise numba.TypingError(
                "vecmat and add_scaled need float64 arrays, and a target that can be written"
            )

    @intrinsic
    def add_scaled(_: Any, target: Any, scale: Any, vector: Any, start: Any) -> Any:
        require_doubles(target, vector)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
            written = address(context, builder, target, values[0], values[3])
            read = load(builder, address(context, builder, vector, values[2], values[3]))
            store(builder, multiply_add(builder, load(builder, written), values[1], read), written)

        return types.void(target, types.float64, vector, types.intp), generate

    @intrinsic
    def vecmat(_: Any, vector: Any, matrix: Any, out: Any, start: Any) -> Any:
        require_doubles(out, vector, matrix)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
            total = cgutils.alloca_once_value(builder, lanes(None))
            with cgutils.for_range(
                builder, context.make_array(vector)(context, builder, values[0]).nitems
            ) as row:
                scale = builder.load(address(context, builder, vector, values[0], row.index))
                read = load(builder, address(context, builder, matrix, values[1], row.index, values[3]))
                builder.store(multiply_add(builder, builder.load(total), scale, read), total)
            store(builder, builder.load(total), address(context, builder, out, values[2], values[3]))

        return types.void(vector, matrix, out, types.intp), generate

    return add_scaled, vecmat


def stands_for(original: Callable[..., Any], inline: bool = False) -> Callable[[Function], Function]:
    """Makes compiled code call the decorated function in place of one that numba cannot compile."""

    def register(replacement: Function) -> Function:
        overload(original, jit_options=_REORDERED | {"forceinline": inline}, strict=False)(
            lambda *_: replacement
        )
        return replacement

    return register


def timing_the_compiler(on_end: Callable[[float], None]) -> AbstractContextManager[Any]:
    """If this context compiles or loads any code, ``on_end`` gets the seconds that this took."""
    return install_timer("numba:compiler_lock", on_end)


def _kernel(function: Function, options: dict[str, Any]) -> Any:
    settings: Any = options | {"nogil": True, "no_cfunc_wrapper": True}
    try:
        kernel = numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # Neither the package's folder nor the home folder can be written.
        _say_that_nothing_is_kept()
        return numba.njit(**settings)(function)
    # This part of numba is private. Without it, as under NUMBA_DISABLE_JIT, processes only take no turns.
    if hasattr(getattr(kernel, "_cache", None), "load_overload"):
        _take_turns(kernel)
    return kernel


def _take_turns(kernel: Any) -> None:
    """Of the processes that miss the kernel in their cache folder, one compiles it, and the rest load that.

    numba's ``compile`` looks in the cache, and after a miss it compiles and saves. It has no hook in between.
    """
    compile_or_load, load, turn = kernel.compile, kernel._cache.load_overload, ExitStack()

    def load_or_take_turn(*arguments: Any) -> Any:
        if (found := load(*arguments)) is not None:
            return found
        turn.enter_context(noticed_if_long())
        with suppress(OSError):  # After a timeout, or in a folder without locks, this process compiles too.
            turn.enter_context(_lock_of(kernel))
        return load(*arguments)

    def compile_and_end_turn(types: Any) -> Any:
        with global_compiler_lock, turn:
            # numba would compile another version for each whole number that a caller passes as a constant.
            return compile_or_load(tuple(map(numba.types.unliteral, types)))

    kernel._cache.load_overload, kernel.compile = load_or_take_turn, compile_and_end_turn


def _lock_of(kernel: Any) -> AbstractContextManager[Any]:
    import filelock  # a process that compiles nothing need not load it

    name = fingerprint([kernel.__module__, kernel.__qualname__])[:16]
    return filelock.FileLock(Path(kernel.stats.cache_path, f"{name}.lock"), timeout=_TURN_SECONDS)


@cache
def _say_that_nothing_is_kept() -> None:
    logging.getLogger(__name__).warning(
        "adjbai compiles its code again in each process; set NUMBA_CACHE_DIR to a writable folder to keep it."
    )
