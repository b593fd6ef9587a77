"""When a compiled operation would differ from Python's, and what to do in its place."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import register_jitable

# Given numba's context and builder, and the types and values of the first and the last operand, a guard
# writes the machine code that says whether the result would be wrong.
Guard = Callable[[Any, Any, Any, Any], Any]

_WRAPS_AT = 2.0**63  # from here on, 64 bits cannot hold a whole number
_ROUNDS_AT = 2.0**53  # from here on, floating point skips whole numbers


class Site(NamedTuple):
    """Where an operation stands. ``number`` tells the operations of one line apart."""

    file: str
    line: int
    number: int
    operation: str


class InexactError(ArithmeticError):
    """Compiled code stopped before an operation that it would get wrong."""

    @property
    def site(self) -> Site:
        return Site(*self.args)


def _in_floats(formula: Callable[..., float]) -> Callable[..., float]:
    widened: Callable[..., float] = register_jitable(error_model="numpy")(formula)
    return widened


# The widened form of each operation that has one, by the operation's name.
IN_FLOATS = {
    "add": _in_floats(lambda a, b: float(a) + float(b)),
    "sub": _in_floats(lambda a, b: float(a) - float(b)),
    "mul": _in_floats(lambda a, b: float(a) * float(b)),
    "pow": _in_floats(lambda a, b: float(a) ** float(b)),
    "lshift": _in_floats(lambda a, b: float(a) * 2.0 ** float(b)),
    "int": _in_floats(lambda a: np.trunc(a)),
    "round": _in_floats(lambda a: np.rint(a)),
    "floor": _in_floats(lambda a: np.floor(a)),
    "ceil": _in_floats(lambda a: np.ceil(a)),
}


def guard_for(operation: Any, kinds: list[Any], is_widened: bool) -> Guard | None:
    """``is_widened`` says that some floating point numbers stand for whole numbers, and may be rounded."""
    limit = _ROUNDS_AT if is_widened else _WRAPS_AT
    if operation is operator.setitem:
        return _guard_for_store(kinds[0], kinds[1], limit)
    if not all(isinstance(kind, types.Integer | types.Boolean | types.Float) for kind in kinds):
        return None  # NumPy's arithmetic on arrays is the same in both.
    has_floats = any(isinstance(kind, types.Float) for kind in kinds)
    if operation in IN_FLOATS.values():
        if len(kinds) == 1:
            return _where(lambda a, _: not math.isfinite(a))
        return _where(lambda a, b: not math.isfinite(operation(a, b)))
    if operation in (int, round, math.floor, math.ceil) and len(kinds) == 1 and has_floats:
        return _where(lambda a, _: not abs(a) < limit)
    if len(kinds) != 2:
        return _OUTSIDE_THE_DOMAIN.get(operation)
    if has_floats:
        return _NEEDING_EVERY_DIGIT.get(operation) if is_widened else None
    # A uint64 is NumPy's, and is meant to wrap around, as in a hash.
    return None if types.uint64 in kinds else _ON_WHOLE_NUMBERS.get(operation)


def _guard_for_store(array: Any, value: Any, limit: float) -> Guard | None:
    """Objects to a number that does not fit an array of whole numbers, such as 256 in ``uint8``."""
    if not (isinstance(array, types.Array) and isinstance(array.dtype, types.Integer)):
        return None
    fitting = np.iinfo(str(array.dtype))
    if not isinstance(value, types.Float if fitting.bits == 64 else types.Float | types.Integer):
        return None
    below, above = max(fitting.min - 1.0, -limit), min(fitting.max + 1.0, limit)
    return _where(lambda _, number: not below < number < above)


def _where(is_wrong: Callable[[Any, Any], Any]) -> Guard:
    def guard(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        return context.compile_internal(builder, is_wrong, types.boolean(*kinds), values)

    return guard


def _overflow(instruction: str) -> Guard:
    """The processor notes these overflows anyway, so the guard costs next to nothing."""

    def guard(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        wide = [context.cast(builder, *operand, types.int64) for operand in zip(values, kinds, strict=True)]
        return builder.extract_value(getattr(builder, instruction)(*wide), 1)

    return guard


_ON_WHOLE_NUMBERS: dict[Any, Guard] = {
    operator.add: _overflow("sadd_with_overflow"),
    operator.sub: _overflow("ssub_with_overflow"),
    operator.mul: _overflow("smul_with_overflow"),
    **dict.fromkeys((operator.pow, pow), _where(lambda a, b: b < 0 or abs(float(a)) ** b >= _WRAPS_AT)),
    operator.lshift: _where(lambda a, b: not 0 <= b < 64 or (a << b) >> b != a),
    operator.rshift: _where(lambda _, b: not 0 <= b < 64),
    **dict.fromkeys(
        (operator.floordiv, operator.mod), _where(lambda a, b: b == 0 or (a, b) == (-(2**63), -1))
    ),
}
# Python raises an error, where numba would go on with NaN or −inf.
_OUTSIDE_THE_DOMAIN: dict[Any, Guard] = {
    math.sqrt: _where(lambda a, _: a < 0),
    **dict.fromkeys((math.log, math.log2, math.log10), _where(lambda a, _: a <= 0)),
}
_NEEDING_EVERY_DIGIT: dict[Any, Guard] = {
    **dict.fromkeys((operator.floordiv, operator.mod), _where(lambda a, _: _ROUNDS_AT <= abs(a) < math.inf)),
    **dict.fromkeys(
        (operator.sub, operator.eq, operator.ne),
        _where(lambda a, b: _ROUNDS_AT <= abs(a) < math.inf and _ROUNDS_AT <= abs(b) < math.inf),
    ),
}
