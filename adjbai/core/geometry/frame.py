"""Coordinates for geometry: copies merged, flat directions dropped, the rest whitened.

This is also where rounding is defined. A number is uncertain by one unit in the last place of its column's
largest entry (none for whole numbers) plus ten of its column's range, which covers a few floating-point
operations or a file with 15 digits. `tolerance` adds its own share of the range.

The points come in an order that their values decide, so nothing computed from them depends on row order.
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
    rows: Ints  # (n,) each point's first copy
    given: Floats  # (n, rank) their own numbers, in columns that determine the others
    points: Floats  # (n, rank) the same, centred, whitened and within the unit ball
    noise: float  # distances between points up to this are rounding, or within the tolerance
    noise_shape: Floats  # (rank, rank) along a unit vector u, only ‖noise_shape · u‖ of `noise` applies
    digit_noise: float  # like `noise`, if each column is also off by a unit in its last saved digit
    digit_shape: Floats
    precision: float  # a bound on the error of distances computed from `points`
    thickness: float  # the spread in the narrowest direction, in units of the columns' ranges


def frame_of(arms: Floats, tolerance: float = 0.0, digit_units: Floats | None = None) -> Frame:
    varying, columns, error, half_ranges = _varying_columns(arms)
    distinct, representative = _merge_copies(columns, np.minimum(error, 1e-9))
    columns = columns.take(distinct, axis=1)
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

    noise, noise_shape = _noise(whitening, error + tolerance)
    digit_error = 0 if digit_units is None else (digit_units[varying] / half_ranges / 2)[kept]
    digit_noise, digit_shape = _noise(whitening, error + digit_error)
    # The last places count too, because they span the step from a double to the decimal that it stands for.
    arithmetic = np.abs(whitening) @ (error - ROUNDINGS * EPSILON + EPSILON * (rank + 6) / 2)
    return Frame(
        representative,
        rows=representative[distinct],
        given=arms.take(distinct, axis=0).take(varying[kept], axis=1),
        points=np.ascontiguousarray(points.T) / radius,
        noise=noise,
        noise_shape=noise_shape,
        digit_noise=digit_noise,
        digit_shape=digit_shape,
        precision=float(np.linalg.norm(arithmetic)) + EPSILON * (rank + 6),
        thickness=float(1 / (_largest_stretch(whitening) * radius * np.sqrt(len(distinct)))),
    )


def is_residue(sizes: Floats) -> Bools:
    """Which columns, by their largest entries, are what a rotation there and back leaves of zeros.

    Smaller still is a choice of units.
    """
    return (sizes < 32 * EPSILON * min(1, sizes.max())) & (sizes > 1e-20 * sizes.max())


def _noise(whitening: Floats, error: Floats) -> tuple[float, Floats]:
    """How far these errors of the columns can move a whitened point, and how that varies with direction."""
    wobble = np.ascontiguousarray((whitening * error).T)
    worst_wobble = _largest_stretch(wobble)
    return worst_wobble * len(error) ** 0.5, wobble / worst_wobble


def _largest_stretch(matrix: Floats) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(matrix @ matrix.T)[-1]))


def _varying_columns(arms: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """Which columns vary, those as rows with a range of 1, their uncertainty, and half their own range."""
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
    return varying, columns, last_place[varying] / half_range / 2 + ROUNDINGS * EPSILON, half_range


def _merge_copies(columns: Floats, error: Floats) -> tuple[Ints, Ints]:
    """One row for each distinct arm, and each arm's first copy. Copies agree within `error` in every column.

    The values alone decide which of some near copies stands for them, and the order of the distinct arms.
    """
    mix = np.random.default_rng(0).uniform(1, 2, len(columns))
    keys = (mix[:, None] * columns).sum(axis=0)  # a matrix product may round a row by its position
    order = np.argsort(keys)
    # Copies have nearly the same key, so they fall in one run of close keys.
    reach = float(2 * mix @ error)
    crowded, _ = _runs(keys[order], reach)
    pending = order[crowded]
    order[crowded] = pending = pending[np.lexsort([*columns[:, pending], keys[pending]])]
    leader = np.arange(len(keys))
    while len(pending):
        crowded, opens_run = _runs(keys[pending], reach)
        pending, opens_run = pending[crowded], opens_run[crowded]
        first = pending[opens_run][np.cumsum(opens_run) - 1]
        same = (np.abs(columns[:, pending] - columns[:, first]) <= error[:, None]).all(axis=0)
        leader[pending[same]] = first[same]
        pending = pending[~same]
    first_row = np.arange(len(keys))
    copies = np.flatnonzero(leader != first_row)
    if not len(copies):
        return order, leader
    np.minimum.at(first_row, leader[copies], copies)
    return order[leader[order] == order], first_row[leader]


def _runs(keys: Floats, reach: float) -> tuple[Bools, Bools]:
    """Which of these ascending keys have another within reach, and which have none just below."""
    apart = np.diff(keys, prepend=-np.inf, append=np.inf) > reach
    return ~(apart[:-1] & apart[1:]), apart[:-1]


def _independent_columns(columns: Floats) -> Ints:
    """As many columns as the arms have dimensions, given centred columns in units of their uncertainty."""
    _, spread, axes = np.linalg.svd(np.linalg.qr(columns.T, mode="r"), full_matrices=False)
    scores = axes @ columns
    # The narrow axes are off by a few roundings, which lets the wide ones leak into them.
    wide = spread > 1e-6 * spread[0]
    scores[~wide] -= (scores[~wide] @ scores[wide].T / spread[wide] ** 2) @ scores[wide]
    axes = axes[np.ptp(scores, axis=1) > 2 * np.abs(axes).sum(axis=1)][: columns.shape[1] - 1]
    return np.arange(len(columns)) if len(axes) == len(columns) else pivot_columns(axes)


def pivot_columns(axes: Floats) -> Ints:
    """One column for each of these orthonormal rows, such that they are far from dependent."""
    chosen = []
    for _ in range(len(axes)):  # Gram–Schmidt with pivoting
        lengths = np.linalg.norm(axes, axis=0)
        chosen.append(lengths.argmax())
        pivot = axes[:, chosen[-1]] / lengths.max()
        axes = axes - np.outer(pivot, pivot @ axes)
    return np.sort(np.array(chosen, dtype=np.int64))
