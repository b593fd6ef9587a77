"""Integer arithmetic, for the few questions that floating point leaves open."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError

Integers = NDArray[np.object_]
MAX_EXACT_STEPS = 60_000_000  # this many products of big integers take about half a minute


def exact_rows(given: Floats) -> Callable[[int], list[int]]:
    """Returns a function that gives a row as whole numbers, with one scale for all rows.

    The numbers are read as decimals if all have at most 15 digits, and otherwise as binary fractions.
    """
    values = np.unique(np.abs(given[given != 0]))
    decimal = all(float(f"{value:.15g}") == value for value in values)
    if decimal:
        scale = 10 ** max(16 - Decimal(values[0]).adjusted(), 0)
    else:
        scale = 2 ** max(53 - math.frexp(values[0])[1], 0)  # a double has 53 binary digits

    @cache
    def row(k: int) -> list[int]:
        ratios = (
            (Decimal(repr(value)) if decimal else value).as_integer_ratio() for value in given[k].tolist()
        )
        return [numerator * scale // denominator for numerator, denominator in ratios]

    return row


def as_integers(given: Floats, rows: Ints) -> Integers:
    """These rows as the smallest whole numbers that have the same hull."""
    table = np.array(list(map(exact_rows(given), rows.tolist())), dtype=object)
    table -= table[0].copy()
    return table // np.maximum(np.gcd.reduce(table, axis=0), 1)


def require_affordable(questions: int, points: int, dimension: int) -> None:
    if questions * (points * dimension**2 + 1000) > MAX_EXACT_STEPS:
        raise InputError(
            f"floating point cannot decide {questions:,} vertices or edges, too many to settle exactly: "
            "for the size of the set, the arms lie almost, but not quite, on common faces. If they are meant "
            "to, set a tolerance above their error, such as 1e-6 for six decimals"
        )


def in_cone(target: Integers, generators: Integers) -> bool:
    """Whether `target` is a non-negative combination of the rows.

    This is phase one of the simplex method, with Bareiss's pivoting, which keeps all entries whole.
    """
    d = len(target)
    generators = generators * np.where(target < 0, -1, 1)
    # Divided by `scale`, the table holds the basic values and then the inverse of the basis. Its last row is
    # the sum of the artificial variables, which reaches 0 if the target is in the cone.
    table = np.column_stack([np.abs(target), np.eye(d, dtype=np.int64).astype(object)])
    table, scale = np.vstack([table, table.sum(axis=0)]), 1
    while table[d, 0]:
        slopes = generators @ table[d, 1:]
        if not len(slopes) or slopes.max() <= 0:
            return False
        column = table[:, 1:] @ generators[slopes.argmax()]
        row = -1
        for k in np.flatnonzero(column[:d] > 0).tolist():  # the lexicographic ratio test cannot cycle
            if row < 0 or list(table[k] * column[row]) < list(table[row] * column[k]):
                row = k
        pivot_row = table[row]
        table = (table * column[row] - np.outer(column, pivot_row)) // scale
        table[row], scale = pivot_row, column[row]
    return True
