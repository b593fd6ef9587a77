"""Coordinates for geometry: copies merged, flat directions dropped, the rest whitened.

This is also where rounding is defined. A number is uncertain by one unit in the last place of its column's
largest entry (none for whole numbers) plus ten of its column's range, which covers a few floating-point
operations or a file with 15 digits. `tolerance` adds its own share of the range.
"""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import InputError

EPSILON = float(np.finfo(np.float64).eps)
ROUNDINGS = 10


@dataclass(frozen=True)
class Frame:
    representative: Ints  # (K,) the row of each arm's first copy
    rows: Ints  # (n,) the first copies, ascending
    given: Floats  # (n, rank) their own numbers, in columns that determine the others
    points: Floats  # (n, rank) the same, centred, whitened and within the unit ball
    noise: float  # distances between points up to this are rounding, or within the tolerance
    noise_shape: Floats  # (rank, rank) along a unit vector u, only ‖noise_shape · u‖ of `noise` applies
    precision: float  # a bound on the error of distances computed from `points`
    thickness: float  # the spread in the narrowest direction, in units of the columns' ranges


def frame_of(arms: Floats, tolerance: float = 0.0) -> Frame:
    varying, columns, error = _varying_columns(arms)
    representative = _first_copies(columns, np.minimum(error, 1e-9))
    rows = np.flatnonzero(representative == np.arange(len(arms)))
    columns = columns.take(rows, axis=1)
    columns -= columns.mean(axis=1, keepdims=True)

    kept = _independent_columns(columns / (error + tolerance)[:, None])
    if not len(kept):
        raise InputError("the arms differ by no more than rounding error or the tolerance")
    columns, error, rank = columns[kept], error[kept], len(kept)
    whitening = np.linalg.inv(np.linalg.qr(columns.T, mode="r")).T
    whitening *= np.sign(np.diag(whitening))[:, None]  # no mirror image: left turns stay left turns
    points = whitening @ columns
    radius = np.sqrt(np.einsum("ck,ck->k", points, points).max())
    whitening /= radius

    wobble = np.ascontiguousarray((whitening * (error + tolerance)).T)
    worst_wobble = _largest_stretch(wobble)
    # The last places count too, because they span the step from a double to the decimal that it stands for.
    arithmetic = np.abs(whitening) @ (error - ROUNDINGS * EPSILON + EPSILON * (rank + 6) / 2)
    return Frame(
        representative,
        rows,
        given=arms.take(rows, axis=0).take(varying[kept], axis=1),
        points=np.ascontiguousarray(points.T) / radius,
        noise=worst_wobble * rank**0.5,
        noise_shape=wobble / worst_wobble,
        precision=float(np.linalg.norm(arithmetic)) + EPSILON * (rank + 6),
        thickness=float(1 / (_largest_stretch(whitening) * radius * np.sqrt(len(rows)))),
    )


def is_residue(sizes: Floats) -> Bools:
    """Which columns, by their largest entries, are what a rotation there and back leaves of zeros.

    Smaller still is a choice of units.
    """
    return (sizes < 32 * EPSILON * min(1, sizes.max())) & (sizes > 1e-20 * sizes.max())


def _largest_stretch(matrix: Floats) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(matrix @ matrix.T)[-1]))


def _varying_columns(arms: Floats) -> tuple[Ints, Floats, Floats]:
    """Which columns vary, those columns as rows with a range of 1, and their uncertainty."""
    columns = np.array(arms.T, order="C")
    low, high = columns.min(axis=1), columns.max(axis=1)
    size = np.maximum(-low, high)
    whole = (size <= 2**53) & (columns == np.rint(columns)).all(axis=1)
    last_place = np.where(whole, 0, EPSILON * size)
    varying = np.flatnonzero((high / 2 - low / 2 > 4 * last_place) & ~is_residue(size))
    if not len(varying):
        raise InputError("there is only one distinct arm, apart from rounding error; at least two are needed")
    half_range = (high / 2 - low / 2)[varying]
    columns = columns[varying]
    columns -= (high / 2 + low / 2)[varying, None]
    columns /= half_range[:, None]
    columns /= 2
    return varying, columns, last_place[varying] / half_range / 2 + ROUNDINGS * EPSILON


def _first_copies(columns: Floats, error: Floats) -> Ints:
    """For each arm, the first one that equals it within `error` in every column."""
    mix = np.random.default_rng(0).uniform(1, 2, len(columns))
    keys = mix @ columns
    representative = np.arange(len(keys))
    # Copies have nearly the same key, so they fall in one run of close keys.
    pending = np.argsort(keys)
    while len(pending):
        apart = np.diff(keys[pending], prepend=-np.inf, append=np.inf) > 2 * mix @ error
        crowded = ~(apart[:-1] & apart[1:])
        pending, opens_run = pending[crowded], apart[:-1][crowded]
        first = np.minimum.reduceat(pending, np.flatnonzero(opens_run))[np.cumsum(opens_run) - 1]
        same = (np.abs(columns[:, pending] - columns[:, first]) <= error[:, None]).all(axis=0)
        representative[pending[same]] = first[same]
        pending = pending[~same]
    return representative


def _independent_columns(columns: Floats) -> Ints:
    """As many columns as the arms have dimensions, given centred columns in units of their uncertainty."""
    _, spread, axes = np.linalg.svd(np.linalg.qr(columns.T, mode="r"), full_matrices=False)
    scores = axes @ columns
    # The narrow axes are off by a few roundings, which lets the wide ones leak into them.
    wide = spread > 1e-6 * spread[0]
    scores[~wide] -= (scores[~wide] @ scores[wide].T / spread[wide] ** 2) @ scores[wide]
    axes = axes[np.ptp(scores, axis=1) > 2 * np.abs(axes).sum(axis=1)][: columns.shape[1] - 1]
    if len(axes) == len(columns):
        return np.arange(len(columns))
    chosen = []
    for _ in range(len(axes)):  # Gram–Schmidt with pivoting
        lengths = np.linalg.norm(axes, axis=0)
        chosen.append(lengths.argmax())
        pivot = axes[:, chosen[-1]] / lengths.max()
        axes = axes - np.outer(pivot, pivot @ axes)
    return np.sort(np.array(chosen, dtype=np.int64))
