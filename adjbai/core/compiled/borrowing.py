"""Lends arrays to compiled code, which then does not count references to them."""

from typing import Any

import numba
from numba.extending import intrinsic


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
