"""Certified designs in a fraction of a millisecond, for algorithms that need several in every trial.

A rough design tells which arms and directions matter, so one or two small interior point solves finish it.
The arms have orthonormal columns. Directions are the rows of ``ends`` or, if ``paired``, their differences.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.compiled_path import follow_path
from adjbai.core.design.multiplicative import approximate, review, scan
from adjbai.core.design.optimal import CERTIFIED_GAP, Design
from adjbai.core.design.solver import TARGET, shortlist
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import inverse_root, spanning_arms

_ROUNDS = 20
_NEARLY = 0.995  # what is this near to the worst joins it, which saves a round


def quick_bounds(arms: Floats, ends: Floats, limit: float) -> tuple[float, float]:
    """Bounds on the value for paired ends. They leave out ``limit`` unless it is within about 1% of it."""
    return approximate(arms, ends, True, 4 * _scans(arms), limit, CERTIFIED_GAP)[:2]


def quick_design(arms: Floats, ends: Floats, paired: bool) -> Design | None:
    """None in the rare case that it cannot be certified. The support is not reduced."""
    rank = arms.shape[1]
    room = 2 * matrix_entries(rank) + 12
    low, _, weights, directions, attention = approximate(arms, ends, paired, _scans(arms), np.nan, 0.02)
    spanning = spanning_arms(arms, rank, weights)
    directions, chosen = directions[_heavy(attention, 0.003, 3 * room)], np.zeros(len(arms), bool)
    chosen[_heavy(weights, 0.02, room)] = chosen[spanning] = True
    for _ in range(_ROUNDS):
        weights = np.zeros(len(arms))
        weights[chosen], duals, _ = follow_path(arms[chosen], directions, TARGET / 2, False)
        bound, value, gains, new, variances = review(arms, ends, paired, weights, directions, duals, _NEARLY)
        low = max(low, bound)
        if low >= value * (1 - CERTIFIED_GAP / 10):
            break
        # Both working sets stay within a few times the room, so a search that fails costs little.
        joining = shortlist(gains * ~chosen, gains[chosen].max() * _NEARLY, room // 2)
        if np.count_nonzero(chosen) + len(joining) > room:
            chosen.fill(False)
            chosen[_heavy(weights, 1e-3, 2 * room)] = True
        chosen[joining] = chosen[spanning] = True
        if len(directions) > 3 * room:
            directions = directions[_heavy(duals, 1e-6, 3 * room)]
        directions = np.concatenate([directions, new[shortlist(variances, 0, room)]])
    else:
        return None
    for dust in (1e-4, 1e-7):
        swept = weights * (weights > dust * weights.max())
        swept /= swept.sum()
        value = review(arms, ends, paired, swept, directions, duals, 1.0)[1]
        if paired:  # a G design is never near singular
            # The ridge shows what is outside A's range, but hides the variance between weighted near-copies.
            root, inside = np.zeros((rank, rank)), inverse_root(arms, swept)
            root[:, : inside.shape[1]] = inside
            value = scan(ends, paired, root, value)[1]
        if low >= value * (1 - CERTIFIED_GAP):
            return Design(swept, value, min(low, value))
    return None


def _scans(arms: Floats) -> int:
    """The larger the support can be, the more the interior point method costs beside the rough one."""
    count, rank = arms.shape
    return 2 + min(count, matrix_entries(rank)) // (2 * rank)


def _heavy(shares: Floats, least: float, room: int) -> Ints:
    """The places above ``least`` times a typical share or, if those are many, a systematic sample of them."""
    heavy = np.flatnonzero(shares > least * (shares @ shares))
    if len(heavy) <= room:
        return heavy
    ends = np.sqrt(shares[heavy]).cumsum()
    return np.unique(heavy[ends.searchsorted((np.arange(room) + 0.5) * (ends[-1] / room))])
