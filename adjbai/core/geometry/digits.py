"""Whether the arms' numbers were rounded when they were saved, judged by their digits alone."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.geometry.frame import EPSILON

_SAMPLE = 256  # distinct values of a column; nine in ten show the last digit
_MOST_DIGITS = 14  # the error of 15 digits is within the double rounding that every hull ignores
_LEAST_DECIMALS = 4  # prices and typed shares have fewer
_LEAST_DIGITS = 5  # for numbers with fewer decimals than that
_LEAST_STEPS = 100  # a column that spans fewer units of its last digit is a list of levels, not a measurement
_NUDGE = 1e-4  # a number this near to a short one, such as 1.000001, was put there on purpose
_EXTREME = 1e200  # larger numbers count as whole and their inverses as 0, so that powers of ten stay finite
_SINGLE_DIGITS = 7  # with fewer, the printing errs by more than single precision does
_SINGLE_UNIT = 4 * float(np.finfo(np.float32).eps)  # of a column's size: a few operations in single precision


class Rounding(NamedTuple):
    units: Floats  # (d,) a unit in each column's last digit, or 0 for an exact column
    description: str = ""  # such as "6 decimals"; empty if every column is exact
    tolerance: float = 0.0  # the largest unit, as a share of its column's range


def rounding_of(arms: Floats) -> Rounding:
    """Whole numbers, short numbers and columns in full double precision count as exact."""
    values, ranges = _sample(arms)
    digits, decades = _digits(values)
    decimals = np.where(values > 0, digits - decades - 1, 0)
    is_decimal, is_single = digits.max(axis=0) <= _MOST_DIGITS, _fits_single(values, digits, decimals)
    candidates = (is_decimal | is_single) & (values != np.rint(values)).any(axis=0)

    is_long = (decimals >= _LEAST_DECIMALS) | ((decimals == _LEAST_DECIMALS - 1) & (digits >= _LEAST_DIGITS))
    by_digits = _has_fixed_digits(digits[:, candidates], decades[:, candidates])
    rounded = candidates & ((is_long | by_digits) & ~_looks_chosen(values, decades, ranges)).any(axis=0)

    # With fixed decimals or with fixed digits, the largest numbers end at the coarsest place. A short
    # number such as 1 does not show that place.
    top_decade = np.where(digits > 2, decades, decades.min()).max(axis=0)
    places = digits.max(axis=0) - top_decade - 1
    units = np.where(is_single, np.maximum(10.0**-places, _SINGLE_UNIT * values[-1]), 10.0**-places)
    rounded &= ranges >= _LEAST_STEPS * units
    if not rounded.any():
        return Rounding(np.zeros(len(units)))

    # Beside rounded columns, a short one may be a rounded one that ends in zeros or barely varies.
    finest = units[rounded].min()
    may_be_rounded = candidates & (ranges >= _LEAST_STEPS / 10 * finest)
    if is_single[rounded].all() and digits[:, rounded].max() > _SINGLE_DIGITS:
        description = "single precision"
    elif decimals[:, rounded].max() > places[rounded].max() and np.ptp(digits.max(axis=0)[rounded]) <= 1:
        description = f"{digits[:, rounded].max()} significant digits"
    else:
        description = f"{np.bincount(places[rounded].clip(min=0)).argmax()} decimals"
    units = np.where(rounded, units, finest * may_be_rounded)
    return Rounding(units, description, float((units[units > 0] / ranges[units > 0]).max()))


def _sample(arms: Floats) -> tuple[Floats, Floats]:
    """Evenly spaced ones of each column's distinct magnitudes, ascending, and each column's range."""
    columns = np.ascontiguousarray(arms.T).clip(-_EXTREME, _EXTREME)
    shares = np.linspace(0, 1, min(len(arms), _SAMPLE))
    distinct = map(np.unique, np.abs(columns))
    sample = np.column_stack([one[np.rint(shares * (len(one) - 1)).astype(int)] for one in distinct])
    return np.where(sample < 1 / _EXTREME, 0, sample), np.ptp(columns, axis=1)


def _digits(values: Floats) -> tuple[Ints, Ints]:
    """Each value's significant digits (one more than the most, if it has more), and its power of ten."""
    decades = np.floor(np.log10(np.where(values > 0, values, 1)) + 4 * EPSILON).astype(np.int64)
    shifted = values * 10.0 ** (_MOST_DIGITS - 1 - decades)
    whole = np.rint(shifted).astype(np.int64)
    zeros = (whole[..., None] % 10 ** np.arange(1, _MOST_DIGITS + 1) == 0).sum(axis=-1)
    fits = np.abs(shifted - whole) <= 2 * EPSILON * shifted
    return np.where(fits, _MOST_DIGITS - zeros, _MOST_DIGITS + 1), decades


def _fits_single(values: Floats, digits: Ints, decimals: Ints) -> Bools:
    """Which columns hold single-precision numbers, as they are or printed, as far as the digits show."""
    single = np.minimum(values, np.finfo(np.float32).max).astype(np.float32)
    fits = np.abs(values - single) <= 0.5 * 10.0**-decimals + 2 * EPSILON * values
    return fits.all(axis=0) & (digits.max(axis=0) >= _SINGLE_DIGITS)


def _has_fixed_digits(digits: Ints, decades: Ints) -> bool:
    """Whether large and small numbers have equally many digits, as after "%.6g" and unlike prices."""
    if not digits.size or digits.max() < _LEAST_DIGITS:
        return False
    is_full = digits == digits.max()
    return bool(np.ptp(decades[is_full]) > 0 and is_full.sum() > 2 / 3 * np.count_nonzero(digits))


def _looks_chosen(values: Floats, decades: Ints, ranges: Floats) -> Bools:
    """Short binary fractions such as 0.03125, and numbers at or beside one with two digits."""
    mantissas = np.frexp(values)[0]
    step = 10.0 ** (decades - 1)
    nudge = _NUDGE * np.minimum(values, ranges)
    is_beside_short = np.abs(values - np.rint(values / step) * step) <= nudge
    # Single precision turns 0.1 into 0.10000000149, which nobody would choose.
    is_single = (values == np.minimum(values, np.finfo(np.float32).max).astype(np.float32)) & (
        np.abs(mantissas - np.rint(mantissas * 2**8) / 2**8) > _NUDGE
    )
    return (mantissas * 2**16 % 1 == 0) | (is_beside_short & ~is_single)
