"""The processor's vector instructions, for arrays that are too short for numba to use them."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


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
