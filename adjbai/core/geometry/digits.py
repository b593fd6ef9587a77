"""Whether the arms' numbers were rounded when they were saved, judged by their digits alone."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.geometry.frame import EPSILON

_SAMPLE = 256  # this many values of a column show its last digit, since only one in ten ends in 0
_MOST_DIGITS = 14  # the error of 15 digits is within the double rounding that every hull ignores
_LEAST_DECIMALS = 4  # prices and typed shares have fewer decimals, and must count as exact
_LEAST_DIGITS = 5  # significant digits that mark a number as rounded although it has fewer decimals
_LEAST_STEPS = 100  # a column that spans fewer units of its last digit is a list of levels, not a measurement
_NUDGE = 1e-4  # a number within this share of a short one, such as 1.000001, was typed on purpose
_EXTREME = 1e200  # larger numbers count as whole and their inverses as 0, so that powers of ten stay finite
_SINGLE_DIGITS = 7  # with fewer digits, printing causes a larger error than single precision does
# The error of a few operations in single precision, as a share of a column's size.
_SINGLE_UNIT = 4 * float(np.finfo(np.float32).eps)


class Rounding(NamedTuple):
    units: Floats  # (d,) a unit in each column's last digit, or 0 for an exact column
    description: str = ""  # such as "6 decimals"; empty if every column is exact
    tolerance: float = 0.0  # the largest unit, as a share of its column's range


def rounding_of(arms: Floats) -> Rounding:
    """Judges each column. Whole numbers, short numbers and full double precision count as exact."""
    values, ranges = _sample(arms)
    digits, decades = _digits(values)
    decimals = np.where(values > 0, digits - decades - 1, 0)
    is_decimal = digits.max(axis=0) <= _MOST_DIGITS
    is_single = _fits_single(values, digits, decimals)
    suspects = (is_decimal | is_single) & (values != np.rint(values)).any(axis=0)

    is_long = (decimals >= _LEAST_DECIMALS) | ((decimals == _LEAST_DECIMALS - 1) & (digits >= _LEAST_DIGITS))
    by_digits = _has_fixed_digits(digits[:, suspects], decades[:, suspects])
    rounded = suspects & ((is_long | by_digits) & ~_looks_chosen(values, decades, ranges)).any(axis=0)

    # Whether decimals or significant digits were fixed, the largest numbers end at the coarsest decimal
    # place. A short number such as 1 does not show that place, so it is passed over.
    top_decade = np.where(digits > 2, decades, decades.min()).max(axis=0)
    places = digits.max(axis=0) - top_decade - 1
    units = np.where(is_single, np.maximum(10.0**-places, _SINGLE_UNIT * values[-1]), 10.0**-places)
    rounded &= ranges >= _LEAST_STEPS * units
    if not rounded.any():
        return Rounding(np.zeros(len(units)))

    # If other columns are rounded, one that looks exact may just end in zeros or barely vary.
    finest = units[rounded].min()
    may_be_rounded = suspects & (ranges >= _LEAST_STEPS / 10 * finest)
    if is_single[rounded].all() and digits[:, rounded].max() > _SINGLE_DIGITS:
        description = "single precision"
    elif decimals[:, rounded].max() > places[rounded].max() and np.ptp(digits.max(axis=0)[rounded]) <= 1:
        description = f"{digits[:, rounded].max()} significant digits"
    else:
        description = f"{np.bincount(places[rounded].clip(min=0)).argmax()} decimals"
    units = np.where(rounded, units, finest * may_be_rounded)
    return Rounding(units, description, float((units[units > 0] / ranges[units > 0]).max()))


def _sample(arms: Floats) -> tuple[Floats, Floats]:
    """An even sample of each column's distinct absolute values, ascending, and each column's range."""
    columns = np.ascontiguousarray(arms.T).clip(-_EXTREME, _EXTREME)
    shares = np.linspace(0, 1, min(len(arms), _SAMPLE))
    distinct = map(np.unique, np.abs(columns))
    sample = np.column_stack([one[np.rint(shares * (len(one) - 1)).astype(int)] for one in distinct])
    return np.where(sample < 1 / _EXTREME, 0, sample), np.ptp(columns, axis=1)


def _digits(values: Floats) -> tuple[Ints, Ints]:
    """Each value's number of significant digits, capped at _MOST_DIGITS + 1, and its power of ten."""
    decades = np.floor(np.log10(np.where(values > 0, values, 1)) + 4 * EPSILON).astype(np.int64)
    shifted = values * 10.0 ** (_MOST_DIGITS - 1 - decades)
    whole = np.rint(shifted).astype(np.int64)
    zeros = (whole[..., None] % 10 ** np.arange(1, _MOST_DIGITS + 1) == 0).sum(axis=-1)
    fits = np.abs(shifted - whole) <= 2 * EPSILON * shifted
    return np.where(fits, _MOST_DIGITS - zeros, _MOST_DIGITS + 1), decades


def _fits_single(values: Floats, digits: Ints, decimals: Ints) -> Bools:
    """Which columns hold single-precision numbers, as they are or printed, as far as the digits show."""
    fits = np.abs(values - _as_single(values)) <= 0.5 * 10.0**-decimals + 2 * EPSILON * values
    return fits.all(axis=0) & (digits.max(axis=0) >= _SINGLE_DIGITS)


def _has_fixed_digits(digits: Ints, decades: Ints) -> bool:
    """Whether large and small numbers have equally many digits, as after "%.6g" and unlike prices."""
    if not digits.size or digits.max() < _LEAST_DIGITS:
        return False
    is_full = digits == digits.max()
    return bool(np.ptp(decades[is_full]) > 0 and is_full.sum() > 2 / 3 * np.count_nonzero(digits))


def _looks_chosen(values: Floats, decades: Ints, ranges: Floats) -> Bools:
    """Which values look typed: binary fractions such as 0.03125, and those near a two-digit number."""
    mantissas = np.frexp(values)[0]
    step = 10.0 ** (decades - 1)
    nudge = _NUDGE * np.minimum(values, ranges)
    is_beside_short = np.abs(values - np.rint(values / step) * step) <= nudge
    # Single precision turns 0.1 into 0.10000000149, which nobody would choose.
    has_many_bits = np.abs(mantissas - np.rint(mantissas * 2**8) / 2**8) > _NUDGE
    is_single = (values == _as_single(values)) & has_many_bits
    return (mantissas * 2**16 % 1 == 0) | (is_beside_short & ~is_single)


def _as_single(values: Floats) -> Floats:
    return np.minimum(values, np.finfo(np.float32).max).astype(np.float32)
