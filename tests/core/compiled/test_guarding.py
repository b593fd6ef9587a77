"""Guarded code gives Python's result or stops. It is built on numba's IR, so this notices if that changes."""

import itertools
import math

import numba
import numpy as np
import pytest

from adjbai.core.compiled.guarding import with_guards
from adjbai.core.compiled.guards import InexactError

WHOLE = [-(2**63), -(2**40), -65, -3, -1, 0, 1, 2, 3, 39, 40, 62, 63, 64, 65, 3_037_000_500, 2**62, 2**63 - 1]
REAL = [-math.inf, -1e19, -2.5, 0.5, 255.9, 256.0, 9e18, 2.0**63, math.inf, math.nan]


def guarded(function, *widened):
    copy = type(function)(function.__code__, function.__globals__)
    with_guards(copy, frozenset(widened))
    return numba.njit(lambda a, b: copy(a, b))


def operate(operands, which):
    a, b = operands
    if which == 0:
        return a + b
    if which == 1:
        return a - b
    if which == 2:
        a *= b
        return a
    if which == 3:
        return a // b
    if which == 4:
        return a % b
    if which == 5:
        return a >> b
    if which == 6:
        return a << b
    return a**b if which == 7 else pow(a, b)


def convert(number, which):
    if which == 0:
        return int(number)
    if which == 1:
        return round(number)
    if which == 2:
        return math.floor(number)
    if which == 3:
        return math.ceil(number)
    small = np.zeros(1, np.uint8)
    small[0] = number
    return int(small[0])


def outcome(function, *arguments):
    """The result, or None if there is none that 64 bits can hold."""
    try:
        result = function(*arguments)
    except (ArithmeticError, ValueError):
        return None
    return result if isinstance(result, int) and -(2**63) <= result < 2**63 else None


def test_operations_on_whole_numbers_are_exact_or_stop():
    compiled = guarded(operate)
    for a, b, which in itertools.product(WHOLE, WHOLE, range(9)):
        if which < 6 or b < 100:  # Python would take for ever over the rest.
            expected, found = outcome(operate, (a, b), which), outcome(compiled, (a, b), which)
            is_at_the_limit = b >= 63 or abs(a) >= 2**63 - 1
            assert found == expected or (found is None and is_at_the_limit and which >= 3), (a, b, which)


def test_conversions_to_whole_numbers_are_exact_or_stop():
    compiled = guarded(convert)
    for number, which in itertools.product(REAL, range(5)):
        assert outcome(compiled, number, which) == outcome(convert, number, which), (number, which)


def widened_once(function, *arguments):
    with pytest.raises(InexactError) as stopped:
        guarded(function)(*arguments)
    assert stopped.value.site.file == __file__
    return guarded(function, stopped.value.site)


def test_only_the_operation_that_stopped_is_widened():
    def halved(numbers, k):
        return numbers[2**1] * 2**-k + numbers[k - 1]

    compiled = widened_once(halved, numbers := np.arange(4.0), 3)
    assert compiled(numbers, 3) == halved(numbers, 3) == 2.25


def test_a_widened_number_stops_where_its_last_digits_matter_or_it_is_infinite():
    def remainder(a, b):
        return a**b % 7

    compiled = widened_once(remainder, 3, 50)
    assert compiled(3, 30) == remainder(3, 30)
    for power in (50, 1000):
        with pytest.raises(InexactError):
            compiled(3, power)


def test_arrays_and_hashes_keep_numpys_arithmetic():
    def mixed(numbers, seed):
        return (2 * numbers + 1).sum() + np.int64(seed * seed >> np.uint64(60))

    arguments = np.arange(3), np.uint64(0x9E3779B97F4A7C15)
    with np.errstate(over="ignore"):
        assert guarded(mixed)(*arguments) == mixed(*arguments)
