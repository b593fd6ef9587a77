"""The coordinates in which hulls are computed.

Copies of an arm are merged and flat directions are dropped. The rest are whitened, which means that a linear
map gives them equal spread. The points come in an order that their values decide, so nothing computed from
them depends on the order of the rows.

This module also defines floating-point error. A number is uncertain by one unit in the last place of its
column's largest entry (none for whole numbers), plus ROUNDINGS such units of its column's range. A
`tolerance` adds its own share of the range.
"""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import InputError

EPSILON = float(np.finfo(np.float64).eps)
ROUNDINGS = 10  # this covers a few floating-point operations, or a file saved with 15 digits
_MOST_COPY_DISTANCE = 1e-9  # as a share of a column's range; a large offset must not merge distinct arms
_NARROW = 1e-6  # an axis below this share of the widest is spoilt by the rounding error of the wide ones
# Relative to the other columns, rounding error leaves a zero column between these sizes.
_LEAST_RESIDUE, _MOST_RESIDUE = 1e-20, 32 * EPSILON


@dataclass(frozen=True)
class Frame:
    representative: Ints  # (K,) the row of each arm's first copy
    rows: Ints  # (n,) the row of each point's first copy
    given: Floats  # (n, rank) the points' numbers as given, in the columns that determine the others
    points: Floats  # (n, rank) the same, centred, whitened and within the unit ball
    noise: float  # distances up to this are explained by floating-point error or the tolerance
    noise_shape: Floats  # (rank, rank) along a unit vector u, only ‖noise_shape · u‖ of `noise` applies
    digit_noise: float  # like `noise`, if each column is also off by a unit in its last saved digit
    digit_shape: Floats  # like `noise_shape`, for `digit_noise`
    precision: float  # a bound on the error of distances computed from `points`
    thickness: float  # the spread in the narrowest direction, in units of the columns' ranges


def frame_of(arms: Floats, tolerance: float = 0.0, digit_units: Floats | None = None) -> Frame:
    varying, columns, error, half_ranges = _varying_columns(arms)
    distinct, representative = _merge_copies(columns, np.minimum(error, _MOST_COPY_DISTANCE))
    columns = columns.take(distinct, axis=1)
    columns -= columns.mean(axis=1, keepdims=True)

    kept = _independent_columns(columns / (error + tolerance)[:, None])
    if not len(kept):
        raise InputError("the arms differ by no more than rounding error or the tolerance")
    columns, error, rank = columns[kept], error[kept], len(kept)
    whitening = np.linalg.inv(np.linalg.qr(columns.T, mode="r")).T
    whitening *= np.sign(np.diag(whitening))[:, None]  # this avoids a mirror image
    points = whitening @ columns
    radius = np.sqrt(np.einsum("ck,ck->k", points, points).max())
    whitening /= radius

    noise, noise_shape = _noise(whitening, error + tolerance)
    digit_error = 0 if digit_units is None else (digit_units[varying] / half_ranges / 2)[kept]
    digit_noise, digit_shape = _noise(whitening, error + digit_error)
    # The error of the arithmetic includes a unit in the last place, since a double differs by up to that much
    # from the decimal that it stands for.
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
    """Which columns are zero but for floating-point error, given each column's largest entry.

    Rotating the arms there and back leaves such a residue. A column that is far smaller still is taken to be
    real, and measured in small units.
    """
    return (sizes < _MOST_RESIDUE * min(1, sizes.max())) & (sizes > _LEAST_RESIDUE * sizes.max())


def _noise(whitening: Floats, error: Floats) -> tuple[float, Floats]:
    """How far these errors of the columns can move a whitened point, and how that varies with direction."""
    moves = np.ascontiguousarray((whitening * error).T)
    largest_move = _largest_stretch(moves)
    return largest_move * len(error) ** 0.5, moves / largest_move


def _largest_stretch(matrix: Floats) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(matrix @ matrix.T)[-1]))


def _varying_columns(arms: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """Finds the columns that vary by more than floating-point error.

    Returns their positions, the columns as rows scaled to a range of 1, their uncertainty on that scale, and
    half of their original range.
    """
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
    """Returns one row for each distinct arm, and the row of each arm's first copy.

    Copies agree within `error` in every column. The values alone decide which of several near-copies stands
    for them all, and in which order the distinct arms come.
    """
    factors = np.random.default_rng(0).uniform(1, 2, len(columns))
    keys = (factors[:, None] * columns).sum(axis=0)  # a matrix product may round a row by its position
    order = np.argsort(keys)
    # A key is a random combination of an arm's numbers, so copies fall in one run of close keys.
    reach = float(2 * factors @ error)
    is_close, _ = _runs(keys[order], reach)
    pending = order[is_close]
    pending = pending[np.lexsort([*columns[:, pending], keys[pending]])]
    order[is_close] = pending
    # In each pass, the first arm of every run becomes the leader of its copies. The others wait for the next.
    leader = np.arange(len(keys))
    while len(pending):
        is_close, opens_run = _runs(keys[pending], reach)
        pending, opens_run = pending[is_close], opens_run[is_close]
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
    """Which of these ascending keys have another within `reach`, and which of them begin a run."""
    apart = np.diff(keys, prepend=-np.inf, append=np.inf) > reach
    return ~(apart[:-1] & apart[1:]), apart[:-1]


def _independent_columns(columns: Floats) -> Ints:
    """As many columns as the arms have dimensions, given centred columns in units of their uncertainty."""
    _, spread, axes = np.linalg.svd(np.linalg.qr(columns.T, mode="r"), full_matrices=False)
    scores = axes @ columns
    # Floating-point error mixes a little of the wide axes into the narrow ones, so it is projected out.
    wide = spread > _NARROW * spread[0]
    scores[~wide] -= (scores[~wide] @ scores[wide].T / spread[wide] ** 2) @ scores[wide]
    axes = axes[np.ptp(scores, axis=1) > 2 * np.abs(axes).sum(axis=1)][: columns.shape[1] - 1]
    return np.arange(len(columns)) if len(axes) == len(columns) else pivot_columns(axes)


def pivot_columns(axes: Floats) -> Ints:
    """Chooses as many columns as there are orthonormal rows, as far from dependent as it can."""
    chosen = []
    for _ in range(len(axes)):  # Gram–Schmidt with pivoting
        lengths = np.linalg.norm(axes, axis=0)
        chosen.append(lengths.argmax())
        pivot = axes[:, chosen[-1]] / lengths.max()
        axes = axes - np.outer(pivot, pivot @ axes)
    return np.sort(np.array(chosen, dtype=np.int64))
