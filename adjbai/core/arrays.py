"""Array types, and the checks that turn users' values into them."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_BUDGET, MAX_MAGNITUDE, require_arm_set_size, require_at_most

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def as_finite(values: ArrayLike, what: str) -> Floats:
    """A contiguous float array with no NaN or infinity."""
    try:
        array = np.asarray(values)
        if array.dtype == object:  # as from a DataFrame whose columns differ in type
            array = np.array(array.tolist())
        array = array.astype(np.float64, order="C", casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be real numbers, in rows of equal length") from error
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        where = f"row {place[0]}, column {place[1]}" if array.ndim == 2 else f"entry {place[0]}"
        value = np.atleast_1d(array)[place]
        raise InputError(
            f"{what} must be finite, but {where} (from 0) is {'NaN' if np.isnan(value) else value}"
        )
    return array


def as_rows(values: ArrayLike, what: str, arms: int) -> Floats:
    """A number for each arm, in one row or in a row for each trial."""
    rows = as_finite(values, what)
    if rows.ndim not in (1, 2) or rows.shape[-1] != arms:
        raise InputError(
            f"{what} must have a column for each of the {arms} arms, and one row or a row for each trial, "
            f"not the shape {rows.shape}"
        )
    return rows


def as_arms(values: ArrayLike, what: str = "arm") -> Floats:
    """A (K, d) array that holds at least two distinct arms."""
    require_no_extras(values)
    arms = as_finite(values, f"{what}s")
    if arms.ndim != 2 or arms.size == 0:
        raise InputError(f"{what}s must be a table with one row per {what}, not of shape {arms.shape}")
    require_arm_set_size(*arms.shape)
    if (arms == arms[0]).all():
        raise InputError(f"there is only one distinct {what}; at least two are needed")
    return arms


def is_arm_set(arms: object) -> bool:
    """Whether it is an ``ArmSet``, for the modules that lie below that class and cannot import it."""
    return hasattr(type(arms), "extras")


def extras_of(arms: Any) -> str:
    """The ``extras`` of an ``ArmSet``. Other tables have none."""
    return arms.extras if is_arm_set(arms) else ""


def require_no_extras(arms: object, who: str = "this") -> None:
    """Refuses an arm set whose candidates or noise scales would otherwise be dropped without a word."""
    if extras := extras_of(arms):
        raise InputError(f"{who} takes arms alone, and this arm set has {extras} too; pass its `arms`")


def frozen(values: ArrayLike) -> NDArray[Any]:
    """A read-only copy, for an object that keeps an array and shares it with its callers."""
    array = np.array(values, order="C")
    array.flags.writeable = False
    return array


def in_chunks(rows: NDArray[Any], size: int) -> list[NDArray[Any]]:
    """Views of at most ``size`` consecutive rows each."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def pair_numbers(first: Ints, second: Ints, count: int) -> Ints:
    """The number i·count + j of each unordered pair i ≤ j. These numbers sort as the pairs do, but faster."""
    return np.minimum(first, second) * count + np.maximum(first, second)


def as_whole(value: object, what: str, least: int = 1) -> int:
    """An int from any number that is whole, 1e4 included."""
    if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite(value) or value % 1:
        raise InputError(f"{what} must be a whole number, not {_shown(value)}")
    if value < least:
        raise InputError(f"{what} must be at least {least}, not {value}")
    return int(math.floor(value))  # noqa: RUF046 (NumPy scalars floor to themselves)


def as_budget(value: object) -> int:
    budget = as_whole(value, "T")
    require_at_most(budget, MAX_BUDGET, "rounds (T)")
    return budget


def as_positive(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite(value) or value <= 0:
        raise InputError(f"{what} must be a positive number, not {_shown(value)}")
    return float(value)


def as_scale(value: object, what: str) -> float:
    """A gap or a noise level."""
    scale = as_positive(value, what)
    if not 1 / MAX_MAGNITUDE <= scale <= MAX_MAGNITUDE:
        raise InputError(f"{what} must lie between {1 / MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}, not {value}")
    return scale


def _is_finite(value: Real) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:  # a whole number that is too large for a float
        return False


def _shown(value: object) -> str:
    return f"the text {value!r}" if isinstance(value, str) else str(value)
