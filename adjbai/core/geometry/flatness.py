"""Finds and removes dimensions in which the arms vary only because of errors in their numbers.

Whitening would magnify such a dimension until it counted as much as a real one.
"""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints, as_positive
from adjbai.core.geometry.digits import rounding_of
from adjbai.core.geometry.frame import EPSILON, is_residue, pivot_columns

# A dimension is put down to rounding only if the real ones are this many times wider. If the widths fall
# gradually, as they do for the powers of one feature, all dimensions count as real.
_GAP = 100
# A wider dimension is real. In units of the last digit, this is ten standard deviations of a rounding error.
_MOST_UNITS = 3
_DEPENDENT = 1e-13  # exact columns count as dependent below this share of their largest singular value


class _Axes(NamedTuple):
    """The inexact columns are ``fitted + scaled * errors``, and ``scaled`` varies along ``real`` alone."""

    fitted: Floats  # the part that the exact columns determine
    scaled: Floats
    real: Floats  # orthonormal rows


def as_tolerance(tolerance: float | None) -> float | None:
    """None leaves it to the numbers' digits, and 0 takes the numbers as given."""
    if tolerance is None:
        return None
    return 0.0 if tolerance == 0 else as_positive(tolerance, "tolerance")


def flatten(arms: Floats, tolerance: float | None) -> Floats:
    """The arms without the dimensions of their span that errors explain; the same array if there are none."""
    if tolerance == 0:
        return arms
    if tolerance is None:
        errors = rounding_of(arms).units
    else:
        errors = tolerance * np.ptp(arms, axis=0) * ~is_residue(np.abs(arms).max(axis=0))
    axes = _real_axes(arms, errors, from_digits=tolerance is None)
    if axes is None:
        return arms
    flat = arms.copy()
    flat[:, errors > 0] = axes.fitted + axes.scaled @ axes.real.T @ axes.real * errors[errors > 0]
    return flat


def determining_columns(arms: Floats, units: Floats) -> Ints:
    """The columns of which all others are affine functions, up to errors of `units`."""
    with_constant = np.column_stack([arms, np.ones(len(arms))])
    axes = _real_axes(with_constant, np.append(units, 0), from_digits=True)
    if axes is None:
        return np.arange(len(units))
    return np.union1d(np.flatnonzero(units == 0), np.flatnonzero(units)[pivot_columns(axes.real)])


def _real_axes(arms: Floats, errors: Floats, from_digits: bool) -> _Axes | None:
    """The directions in which the arms vary by more than their errors, or None if all do."""
    inexact, sizes = errors > 0, np.abs(arms).max(axis=0)
    if not inexact.any():
        return None
    # Exact columns have no error to account for. An intercept, for one, absorbs any offset of the others.
    is_exact = ~inexact & (sizes > 0) & ~is_residue(sizes)
    exact, columns = arms[:, is_exact] / sizes[is_exact], arms[:, inexact]
    fitted = exact @ np.linalg.lstsq(exact, columns, rcond=_DEPENDENT)[0]
    scaled = (columns - fitted) / errors[inexact]
    _, spreads, axes = np.linalg.svd(np.linalg.qr(scaled, mode="r"), full_matrices=False)
    widths = np.abs(axes @ scaled.T).max(axis=1)
    explained = np.abs(axes).sum(axis=1)
    is_real = widths > (np.minimum(explained, _MOST_UNITS) if from_digits else explained)
    is_flat_already = widths < 8 * EPSILON * np.linalg.norm(sizes[inexact] / errors[inexact])
    if (is_real | is_flat_already).all():
        return None
    if from_digits and spreads[is_real].min(initial=np.inf) < _GAP * spreads[~is_real].max():
        return None
    return _Axes(fitted, scaled, axes[is_real])
